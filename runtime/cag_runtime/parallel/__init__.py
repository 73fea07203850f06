"""Running tasks on several cores, or on a Dask cluster."""
