"""Footage, keypoint detectors, masks, image features and rendering."""
