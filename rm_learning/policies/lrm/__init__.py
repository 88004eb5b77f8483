"""LRM's tabular actors, which act on an observation and the state of a memory."""
