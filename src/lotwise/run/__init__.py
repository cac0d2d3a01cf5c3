"""Independent tasks: on this machine or on Dask, and kept in a run folder so that a run can resume."""
