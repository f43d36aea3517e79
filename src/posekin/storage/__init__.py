"""Model files, the cache, and output that appears whole."""
