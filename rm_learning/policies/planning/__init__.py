"""The actor of `jirp`, and planning on its world model."""
