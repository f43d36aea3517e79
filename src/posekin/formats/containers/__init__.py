"""General containers: HDF5, JSON, NumPy and pickles."""
