"""Other tools' files: a module per format, and one table that picks among them."""
