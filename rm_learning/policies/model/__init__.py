"""What the world does, learnt from counts."""
