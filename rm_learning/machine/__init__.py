"""Immutable values (guards, reward machines, traces), their equivalence, files and pictures."""

from rm_learning.machine.automaton import Edge, Outcome
from rm_learning.machine.equivalence import equivalent_states, shortest_witness
from rm_learning.machine.guard import Guard, Term
from rm_learning.machine.reward_machine import RewardMachine
from rm_learning.machine.step import Step
from rm_learning.machine.synthesis import from_table
from rm_learning.machine.trace import (
    EMPTY,
    SURE,
    Action,
    Confidences,
    Label,
    Mask,
    Observation,
    Trace,
    as_confidences,
    as_label,
    format_label,
)
from rm_learning.machine.trace_files import load_traces, save_traces

__all__ = [
    'EMPTY',
    'SURE',
    'Action',
    'Confidences',
    'Edge',
    'Guard',
    'Label',
    'Mask',
    'Observation',
    'Outcome',
    'RewardMachine',
    'Step',
    'Term',
    'Trace',
    'as_confidences',
    'as_label',
    'equivalent_states',
    'format_label',
    'from_table',
    'load_traces',
    'save_traces',
    'shortest_witness',
]
