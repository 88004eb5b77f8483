"""From a machine and experience to q-functions."""
