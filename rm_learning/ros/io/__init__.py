"""Topics, goals and velocity commands."""
