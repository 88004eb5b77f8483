"""Read recordings, and label them."""
