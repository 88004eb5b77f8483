"""From messages to labels, steps and episodes."""
