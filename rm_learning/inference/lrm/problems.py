"""The two objectives, each made from the steps of a sample."""

import math

import numpy as np

from rm_learning.compiled import Bools, Floats, Ints, Longs, kernel
from rm_learning.inference.encoding import numbered
from rm_learning.inference.lrm.flat_sample import FlatSample
from rm_learning.inference.lrm.objective import OUTCOME_COST, Objective, Problem
from rm_learning.inference.lrm.tree import build_tree

LIKELIHOOD_EDGE_COST = 4.0
"""The price of an edge in nats: about what it takes to name one among some dozens."""
REPEAT_SHARE = 0.25
SET_EDGE_COST = 15.0
"""Higher, because a set gains from a label's absence however rare that label is."""

_SHARPNESS = 0.5
"""The share of the doubt over whether a step goes anywhere that a memory must remove, to count.

A door is shut or open. A corridor whose cells look alike merely ends sooner on some visits.
"""
_REWARD_CLASSES = 16
_DISSENT_COUNT, _DISSENT_SHARE = 5, 0.3


def paper_problem(steps: FlatSample) -> Problem:
    """The paper's objective: the sum of `ln |N(u, l)|` along the compressed traces."""
    changes = steps.previous != steps.letters
    problem, *_ = _problem(steps, np.where(changes, steps.previous, -1), steps.letters)
    problem.objective.pinned[steps.previous[steps.starts[:-1]]] = True
    return problem


def likelihood_problem(steps: FlatSample, *, rewards_only: bool = False) -> Problem | None:
    """The evidence for each step's result, given the machine's state, observation and action.

    With the action given, there is nothing to gain from predicting the policy. The answer is None
    unless all traces have actions and observations, and most of those observations recur.
    """
    traces = steps.traces
    if not traces or not all(trace.observations and trace.actions for trace in traces):
        return None
    episodes = [trace.observations for trace in traces]
    known = list(dict.fromkeys(observation for episode in episodes for observation in episode))
    if 2 * len(known) > len(steps):
        return None
    places = numbered(episodes, known).astype(np.int64)
    position = np.arange(len(steps)) + np.repeat(np.arange(len(traces)), np.diff(steps.starts))
    sources, targets = places[position], places[position + 1]
    actions = [trace.actions for trace in traces]
    choices = sorted(set().union(*actions))
    contexts = sources * len(choices) + numbered(actions, choices)
    # A step that leaves its observation's usual label is known by the label alone, for the details
    # of a new scene may be past remembering.
    unchanged = _usual(targets, steps.letters, len(known))[sources] == steps.letters
    shown = np.where(unchanged, len(steps.alphabet) + targets, steps.letters)
    paid = _reward_classes(steps.rewards)
    results = (shown * _REWARD_CLASSES + paid) * 2 + steps.ended
    stayed = unchanged & (sources == targets) & ~steps.ended
    idle = stayed & (paid == np.bincount(paid).argmax())
    count = len(known) * len(choices)
    # Whether a step goes anywhere is one question, and where it goes is another.
    whether = np.where(stayed, 1 + paid, 0)
    doubtful = _doubtful(contexts, whether, idle, count)
    asked = np.array([np.where(stayed, -1, contexts), np.where(doubtful, count + contexts, -1)])
    answers = np.array([results, whether])
    (tree, objective, outcomes), totals, names = (
        _problem(steps, contexts, paid) if rewards_only else _problem(steps, asked, answers)
    )
    sizes, visits = np.diff(objective.bounds), np.bincount(objective.context, totals)
    shares = totals / visits[objective.context]
    counts = np.arange(visits.max(initial=0) + 1)
    entropy = np.bincount(objective.context, -totals * np.log(shares))
    objective = objective._replace(
        likelihood=True,
        edge_cost=LIKELIHOOD_EDGE_COST,
        repeat_share=REPEAT_SHARE,
        context_price=math.log(1 + len(sizes)) + _SHARPNESS * entropy * (names >= count),
        weight=np.minimum(-np.log(shares), np.log(sizes[objective.context])),
        pooled=entropy + OUTCOME_COST * (sizes - 1),
        n_log_n=counts * np.log(np.maximum(counts, 1)),
    )
    return Problem(tree, objective, outcomes)


def _usual(observations: Longs, letters: Ints, size: int) -> Longs:
    """The letter that most often comes with each observation, or -1."""
    width = int(letters.max()) + 1
    pairs, counts = np.unique(observations * width + letters, return_counts=True)
    pairs = pairs[np.argsort(counts, kind='stable')]
    usual = np.full(size, -1)
    usual[pairs // width] = pairs % width
    return usual


def _reward_classes(rewards: Floats) -> Longs:
    """A class for each distinct reward or, if there are many, for low, middling and high ones."""
    cuts = np.unique(rewards[rewards != 0])
    if len(cuts) >= _REWARD_CLASSES - 1:
        cuts = np.linspace(np.nanmin(rewards), np.nanmax(rewards), 4)[1:-1]
    return np.searchsorted(np.union1d(cuts, [0]), rewards).astype(np.int64)


def _doubtful(contexts: Longs, results: Longs, stayed: Bools, size: int) -> Bools:
    """Which steps are in a context with more to predict than a move that now and then fails."""
    tallies = np.zeros((size, 4), np.int64)
    _tally(contexts, results, stayed, tallies)
    return np.asarray(tallies[contexts, 3] > stayed)


@kernel
def _tally(contexts: Longs, results: Longs, stayed: Bools, tallies: Longs) -> None:
    """For each context: steps that moved, steps that stayed, the last move's result, a verdict.

    The verdict is 1 if its moves differ, and 2 if it ever stayed so often that stays count too.
    """
    for step in range(len(contexts)):
        context = contexts[step]
        moves, stays = tallies[context, 0], tallies[context, 1]
        if stayed[step]:
            stays += 1
        else:
            if moves and tallies[context, 2] != results[step]:
                tallies[context, 3] = max(1, tallies[context, 3])
            moves, tallies[context, 2] = moves + 1, results[step]
        if moves and stays >= max(_DISSENT_COUNT, _DISSENT_SHARE * (moves + stays)):
            tallies[context, 3] = 2
        tallies[context, 0], tallies[context, 1] = moves, stays


def _problem(
    steps: FlatSample, contexts: Longs | Ints, results: Longs | Ints
) -> tuple[Problem, Longs, Longs]:
    """The sets of outcomes in contexts that have several, each outcome's count, those contexts.

    The arrays have a row for each thing that a step shows. A negative context shows nothing.
    """
    told = contexts >= 0
    width = int(results.max(initial=0)) + 1
    keys, kinds, totals = np.unique(
        contexts[told].astype(np.int64) * width + results[told],
        return_inverse=True,
        return_counts=True,
    )
    names, owner, sizes = np.unique(keys // width, return_inverse=True, return_counts=True)
    uncertain, names, sizes = sizes[owner] > 1, names[sizes > 1], sizes[sizes > 1]
    outcomes = np.full(contexts.shape, -1, np.int32)
    outcomes[told] = np.where(uncertain, np.cumsum(uncertain) - 1, -1)[kinds]
    objective = Objective(
        likelihood=False,
        edge_cost=0.0,
        repeat_share=1.0,
        context_price=np.zeros(0),
        context=np.repeat(np.arange(len(sizes), dtype=np.int32), sizes),
        bounds=np.cumsum([0, *sizes], dtype=np.int32),
        weight=np.zeros(0),
        pooled=np.zeros(0),
        n_log_n=np.zeros(0),
        pinned=np.zeros(len(steps.alphabet), np.bool_),
    )
    outcomes = np.atleast_2d(outcomes)
    return Problem(build_tree(steps, outcomes), objective, outcomes), totals[uncertain], names
