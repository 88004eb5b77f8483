"""The nodes. They only translate."""
