"""Run methods x worlds x settings x seeds, on the cores of this machine or a Dask cluster."""
