"""Cameras, views of a library, kinematics and the built-in human."""
