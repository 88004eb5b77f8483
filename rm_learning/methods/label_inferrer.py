"""`jirp`'s inference where observations seldom recur, and so cannot correct a label."""

from rm_learning.methods.jirp import EagerInferrer


class LabelInferrer(EagerInferrer):
    """Goes by labels, rewards and endings alone."""

    never_reads_moves = True
