"""A machine's files and pictures."""
