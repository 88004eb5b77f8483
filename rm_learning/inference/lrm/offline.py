"""Infer a memory from recorded traces."""

import math
import time
from collections.abc import Sequence

import numpy as np

from rm_learning.errors import InputError, suggest
from rm_learning.inference.lrm.flat_sample import FlatSample
from rm_learning.inference.lrm.objective import Problem
from rm_learning.inference.lrm.problems import (
    SET_EDGE_COST,
    likelihood_problem,
    paper_problem,
)
from rm_learning.inference.lrm.search import (
    MAX_STATES,
    TabuSearch,
    cheap_edge_search,
    cost_of,
    renumbered,
)
from rm_learning.inference.result import InferenceResult, Misfit
from rm_learning.inference.rewards.budget import Budget, OutOfTimeError
from rm_learning.machine import RewardMachine, Trace
from rm_learning.machine.tabulation import tabulate

DEFAULT_STATES = {'lrm-paper': 10, 'lrm': 24}

_LEAST_WORK, _WORK_PER_NODE = 0.2, 1e-5
_SEARCH_SHARE = 0.9  # Of the time limit; the rest is for making the machine.
_PATIENCE = 3000


def infer_memory(
    traces: Sequence[Trace],
    *,
    method: str = 'lrm',
    max_states: int | None = None,
    time_limit: float | None = None,
    effort: float | None = None,
    seed: int = 0,
) -> InferenceResult:
    """The machine whose states best predict what comes next. Rewards are not needed.

    Args:
        traces: The sample.
        method: `lrm-paper` for the paper's objective, or `lrm` for one that resists overfitting.
        max_states: The most states allowed; by default 10 for `lrm-paper` and 24 for `lrm`.
        time_limit: Seconds to search for. With None the work is fixed, so a seed has one answer.
        effort: Scales that fixed work, and with a time limit ends the search if it is done first.
        seed: Seeds the search.

    Raises:
        InputError: There is no such method, or `max_states` is out of range.
    """
    started = time.monotonic()
    steps = FlatSample(traces)
    problem = _problem(steps, method)
    max_states = DEFAULT_STATES[method] if max_states is None else max_states
    work = (_LEAST_WORK + _WORK_PER_NODE * len(problem.tree.parent)) * (effort or 1)
    scouting = min(work, time_limit or work) / 2
    if time_limit is not None:
        # Preparing may have meant compiling, which must not use up the search's time.
        time_limit = _SEARCH_SHARE * max(time_limit / 2, time_limit - time.monotonic() + started)
        work = work if effort else math.inf
    budget = Budget(time_limit)
    search = full = TabuSearch(problem, max_states, seed, budget, thorough=True)
    interrupted = False
    try:
        if method == 'lrm':
            search = cheap_edge_search(problem, max_states, seed, budget)
            search.run(scouting)
        start, search = search.best, full
        search.run(work, start, _PATIENCE)
    except OutOfTimeError:
        pass
    except KeyboardInterrupt:
        interrupted = True
    table = renumbered(search.best)
    machine = steps.machine(table)
    misfits = _misfits(traces, steps, machine)
    return InferenceResult(
        machine,
        consistent=not misfits,
        misfits=misfits,
        cost=cost_of(problem, table),
        interrupted=interrupted,
    )


def memory_cost(machine: RewardMachine, traces: Sequence[Trace], method: str = 'lrm') -> float:
    """What `infer_memory` minimises. The machine reads each run of equal labels once."""
    if len(machine) > MAX_STATES:
        raise InputError(f'a memory has at most {MAX_STATES} states, found {len(machine)}')
    steps = FlatSample(traces)
    return cost_of(_problem(steps, method), steps.table(machine))


def _problem(steps: FlatSample, method: str) -> Problem:
    if method not in DEFAULT_STATES:
        raise InputError(f'unknown method {method!r}; {suggest(method, DEFAULT_STATES)}')
    if method == 'lrm-paper':
        return paper_problem(steps)
    return likelihood_problem(steps) or paper_problem(steps).priced(SET_EDGE_COST)


def _misfits(
    traces: Sequence[Trace], steps: FlatSample, machine: RewardMachine
) -> tuple[Misfit, ...]:
    """The first step of each episode whose reward is not the mean on its edge."""
    expected = tabulate(machine, steps.alphabet).rewards.ravel()[steps.cells(steps.table(machine))]
    wrong = np.flatnonzero(np.abs(expected - steps.rewards) > 0)
    episodes, first = np.unique(
        np.searchsorted(steps.starts, wrong, 'right') - 1, return_index=True
    )
    numbers = [number for number, trace in enumerate(traces) if trace.labels]
    return tuple(
        Misfit(numbers[episode], int(step - steps.starts[episode]))
        for episode, step in zip(episodes, wrong[first], strict=True)
    )
