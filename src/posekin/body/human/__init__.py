"""The built-in human's body and movements."""
