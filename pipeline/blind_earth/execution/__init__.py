"""Running a model's tasks on Dask workers. It knows nothing of maps."""
