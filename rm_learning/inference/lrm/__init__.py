"""Learn a machine that serves as memory: LRM's objectives and their search."""

from rm_learning.inference.lrm.offline import infer_memory, memory_cost

__all__ = ['infer_memory', 'memory_cost']
