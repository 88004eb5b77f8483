"""From traces to a machine: local search, state merging, SAT, and the LRM objective."""

from rm_learning.inference.front import infer
from rm_learning.inference.result import InferenceResult

__all__ = ['InferenceResult', 'infer']
