"""Curves and summary tables from tidy CSV files."""
