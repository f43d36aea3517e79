"""Image features and the distances between them. `appearance` chooses among them."""
