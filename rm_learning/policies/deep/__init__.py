"""Policies held in neural networks. This package is the only one that imports torch."""
