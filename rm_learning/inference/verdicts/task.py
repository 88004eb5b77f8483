"""From runs to a task: the plan that successes share, less habits, plus rules."""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from rm_learning.inference.verdicts.acceptor import Acceptor
from rm_learning.inference.verdicts.costs import VerdictCosts, naming_costs, plan_cost
from rm_learning.inference.verdicts.deadline import Deadline
from rm_learning.inference.verdicts.habits import Relaxation, relaxations
from rm_learning.inference.verdicts.plan_search import PATIENCE, PlanSearch
from rm_learning.inference.verdicts.plans import NOTHING, Plan, events_of
from rm_learning.inference.verdicts.rules import Found, add_rules, anything_else
from rm_learning.inference.verdicts.runs import Runs
from rm_learning.inference.verdicts.timetable import Timetable
from rm_learning.machine import EMPTY, RewardMachine

SEARCHED_RUNS = 600  # Of each verdict. Rules and wrong verdicts are found among all the runs.
SEARCHED_STEPS = 100_000
USUALLY_WRONG = 0.06


class LearntTask(NamedTuple):
    """A machine, and how it came about. `looser` are the plans that ask for one thing less."""

    machine: RewardMachine
    runs: Runs
    plan: Plan
    rules: Sequence[Found]
    looser: Sequence[Relaxation]
    wrong: int
    cost: float


def learn_task(runs: Runs, effort: float, seed: int, deadline: Deadline) -> LearntTask:
    """Needs at least one success."""
    searched = _subsample(runs, np.random.default_rng(seed))
    timetable, patience = Timetable(searched), round(PATIENCE * effort)

    def learnt(among: Runs, start: Plan, wary: bool) -> LearntTask:
        plan = PlanSearch(among, deadline, wary).best(start, patience)
        return _with_rules(plan, runs, list(relaxations(plan, searched, timetable)), deadline)

    task = learnt(searched, NOTHING, wary=False)
    if task.wrong > 1 + USUALLY_WRONG * len(runs.words):  # Failures can bend the plan.
        other = learnt(searched.only(np.flatnonzero(searched.success)), task.plan, wary=True)
        if other.wrong < task.wrong and other.cost < task.cost:
            return other
    return task


def _with_rules(
    plan: Plan, runs: Runs, looser: Sequence[Relaxation], deadline: Deadline
) -> LearntTask:
    steps = sorted(set(events_of(plan)))
    runs, others = _widened(runs, steps)
    acceptor, rules = add_rules(Acceptor.of(plan, runs), runs, steps, others, deadline)
    named = [*steps, *(event for rule in rules for event in rule.events)]
    names = EMPTY.union(*(runs.events[event].propositions for event in named))
    machine = acceptor.machine(runs.labels, names) if named else RewardMachine()
    wrong = int((acceptor.accepts(runs.words) != runs.success).sum())
    cost = plan_cost(plan, naming_costs(runs).tolist()) + sum(rule.cost for rule in rules)
    cost += float(VerdictCosts(len(runs.words))(wrong, len(runs.words)))
    return LearntTask(machine, runs, plan, rules, looser, wrong, cost)


def _subsample(runs: Runs, rng: np.random.Generator) -> Runs:
    lengths = np.array([len(word) for word in runs.words])
    chosen = []
    for verdict in True, False:
        some = rng.permutation(np.flatnonzero(runs.success == verdict))[:SEARCHED_RUNS]
        chosen.append(some[: max(30, np.searchsorted(lengths[some].cumsum(), SEARCHED_STEPS))])
    return runs.only(np.sort(np.concatenate(chosen)))


def _widened(runs: Runs, steps: Sequence[int]) -> tuple[Runs, dict[int, int]]:
    """Add letters for each event alone and for two steps at once, and the events "anything but".

    Those are for the events on which nearly all successes end.
    """
    labels = [term.required for event in runs.events for term in event.terms]
    labels += [labels[one] | labels[other] for one, other in combinations(steps, 2)]
    last = [
        word[-1] for word, good in zip(runs.words, runs.success, strict=True) if good and len(word)
    ]
    final = np.flatnonzero(runs.holds[:, last].sum(1) > 0.8 * len(last))[:4].tolist()
    others = {event: len(runs.events) + at for at, event in enumerate(final)}
    return runs.speaking_of([anything_else(runs, event) for event in final], labels), others
