"""Rendering, image features and their kernels."""
