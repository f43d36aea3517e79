"""Plain tables of text."""
