"""From traces to a machine."""
