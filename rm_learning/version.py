"""The version of rm_learning."""

__version__ = '0.1.0'
