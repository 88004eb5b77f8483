"""`lrm`: learn a memory from the first step on, and plan on counts."""

import numpy as np
from pydantic import Field

from rm_learning.compiled import Ints
from rm_learning.inference.lrm.flat_sample import FlatSample
from rm_learning.inference.lrm.objective import Problem
from rm_learning.inference.lrm.offline import DEFAULT_STATES
from rm_learning.inference.lrm.problems import likelihood_problem
from rm_learning.inference.lrm.search import MAX_STATES, TabuSearch, cost_of, renumbered
from rm_learning.inference.lrm.start import cautiously_rooted
from rm_learning.inference.lrm.windows import MAX_WINDOW_STATES, better_window
from rm_learning.inference.rewards.budget import Budget
from rm_learning.machine import Label, RewardMachine
from rm_learning.methods.contract import PLANNING_GAMMA, Inferrer, Method
from rm_learning.policies.contract import Hypothesis, Task
from rm_learning.policies.history import History
from rm_learning.policies.lrm.actor import MemoryActor, MemoryActorOptions
from rm_learning.schema import Schema

_LEAST_GAP, _LEAST_GROWTH = 200, 0.1
_STEPS_PER_WORK = 10_000
_SPARE_STATES = 4
_PATIENCE = 20
_MARGIN = 2.0  # A memory is worth keeping: another must be this many nats better.


class MemoryOptions(Schema):
    """Settings of the search for a memory."""

    max_states: int | None = Field(
        None,
        ge=1,
        le=MAX_STATES,
        description='Most states of a machine; by default 24, or 400 for the last few labels.',
    )
    search_work: float = Field(0.015, gt=0, description='Work of one search; 1 takes about 0.4 s.')


class LrmOptions(MemoryActorOptions, MemoryOptions):
    """Settings of `lrm`."""


class _Revision(Schema):
    revised: int = 0  # The step of the last search.
    changed: int = 0  # That of the last new machine or label.
    known: list[tuple[list[str], bool]] = Field([])  # Each label, with whether it paid.
    given: bool | None = None  # Whether the machine is still the user's.
    window: bool = False  # Whether it is a window of the last few labels.


class MemoryInferrer(Inferrer):
    """Searches on all experience, at gaps that grow with the run, so the time per step does not.

    The gaps double while nothing changes. A new label, or a label's first reward, cuts one short.
    """

    def __init__(self, task: Task, history: History, options: MemoryOptions) -> None:
        self._seed, self._history, self._options = task.seed, history, options
        self.adopt(Hypothesis())

    def adopt(self, hypothesis: Hypothesis) -> None:
        self._machine = hypothesis.machine
        self._last = last = _Revision.model_validate(hypothesis.details)
        revised, changed = last.revised, last.changed
        self._soonest = revised + max(_LEAST_GAP, int(_LEAST_GROWTH * revised))
        self._latest = max(self._soonest, revised + (revised - changed))
        self._known = {(frozenset(names), paid) for names, paid in last.known}

    def begin(self) -> None:
        pass

    def observe(self, label: Label, reward: float, terminated: bool, truncated: bool) -> bool:
        now = self._history.steps
        return now >= self._soonest and (
            now >= self._latest or (label, reward > 0) not in self._known
        )

    def revise(self) -> Hypothesis:
        now, machine, last = self._history.steps, self._machine, self._last
        steps = FlatSample(self._history.traces())
        known = [(sorted(label), paid) for label, paid in steps.sightings()]
        changed = last.changed if known == last.known else now
        given = len(machine) > 1 if last.given is None else last.given
        held = table = steps.table(machine)
        window = last.window
        if problem := likelihood_problem(steps):
            table = steps.table(RewardMachine()) if window else table
            found = self._search(problem, table, now - last.revised or len(steps))
            # A machine that the user gave has no need to earn its edges.
            bar = cost_of(problem.priced(0.0) if given else problem, table) - _MARGIN
            table = renumbered(found) if cost_of(problem, found) < bar else table
            if not given:
                table = cautiously_rooted(problem, steps, table, _MARGIN)
            most = self._options.max_states or MAX_WINDOW_STATES
            other = better_window(problem, steps, table, most)
            table, window = (table, False) if other is None else (other, True)
        if not np.array_equal(table, held):
            changed, given = now, False
        details = _Revision(revised=now, changed=changed, known=known, given=given, window=window)
        machine = machine if given else steps.machine(table)
        return Hypothesis(machine, details.model_dump(mode='json'))

    def _search(self, problem: Problem, table: Ints, new_steps: int) -> Ints:
        most = self._options.max_states or DEFAULT_STATES['lrm']
        states = max(len(table), min(most, len(table) + _SPARE_STATES))
        search = TabuSearch(problem, states, self._seed + self._history.steps, Budget())
        work = self._options.search_work * (1 + new_steps / _STEPS_PER_WORK)
        search.run(work + search.step_work(len(table)), table, _PATIENCE)
        return search.best


LRM = Method(
    LrmOptions, MemoryActor, MemoryInferrer, default_steps=50_000, default_gamma=PLANNING_GAMMA
)
