"""Joint hierarchies with rotations."""
