"""Infer a task from runs that only succeeded or failed."""
