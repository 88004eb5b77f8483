"""Run folders, evaluation, sweeps, plots and the live view."""
