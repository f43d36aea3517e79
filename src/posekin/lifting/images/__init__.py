"""Pose from masks and pictures."""
