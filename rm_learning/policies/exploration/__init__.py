"""Where to go in order to learn."""
