"""Worlds for rm_learning, as Gymnasium environments."""
