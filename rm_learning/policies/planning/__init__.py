"""The actor of `jirp`: a world model, planning on it, and directed exploration."""
