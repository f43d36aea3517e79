"""Plain functions from arrays to arrays, which know nothing of poses."""
