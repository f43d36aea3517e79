"""Poses, keypoint names and layouts, and tracking."""
