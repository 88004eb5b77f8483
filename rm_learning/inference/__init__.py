"""From traces to a machine: local search, state merging, SAT, and the LRM objective."""

from rm_learning.inference.dispatch import infer
from rm_learning.inference.result import InferenceResult
from rm_learning.inference.rewards.endings import mark_endings
from rm_learning.inference.scoring import score

__all__ = ['InferenceResult', 'infer', 'mark_endings', 'score']
