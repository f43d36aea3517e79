"""Many files, on local cores or a Dask cluster."""
