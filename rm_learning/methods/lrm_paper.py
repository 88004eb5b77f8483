"""LRM as published (Algorithm 1), with tables in place of networks."""

from pydantic import Field

from rm_learning.compiled import Ints
from rm_learning.inference.lrm.objective import Problem
from rm_learning.inference.lrm.problems import SET_EDGE_COST, paper_problem
from rm_learning.inference.lrm.search import MAX_STATES, Search, cost_of, renumbered, scout
from rm_learning.inference.lrm.steps import Steps
from rm_learning.inference.lrm.tabu import TOLERANCE
from rm_learning.inference.rewards.budget import Budget
from rm_learning.machine import Label
from rm_learning.methods.contract import Inferrer, Method
from rm_learning.policies.contract import Hypothesis, Task
from rm_learning.policies.history import History
from rm_learning.policies.lrm.partial_qrm import PartialQrmActor, PartialQrmOptions
from rm_learning.policies.lrm.predictions import Predictions
from rm_learning.schema import Schema


class SurpriseOptions(Schema):
    """Settings of the paper's inference loop."""

    warmup: int = Field(200_000, ge=1, description='Random steps before the first machine.')
    max_states: int = Field(10, ge=1, le=MAX_STATES, description='Most states of a machine.')
    search_work: float = Field(0.2, gt=0, description='Work of one search; 1 takes about 0.4 s.')


class LrmPaperOptions(PartialQrmOptions, SurpriseOptions):
    """Settings of `lrm-paper`."""


class SurpriseInferrer(Inferrer):
    """Learns after the warm-up, and again after each episode that held a surprise.

    The sample is the first `details['warmup']` episodes and those in `details['surprising']`.
    """

    def __init__(self, task: Task, history: History, options: SurpriseOptions) -> None:
        self._seed, self._history, self._options = task.seed, history, options
        self._recorded = sum(map(len, history.episodes)) + len(history.labels) - history.steps
        self.adopt(Hypothesis())

    def adopt(self, hypothesis: Hypothesis) -> None:
        self._details, self._predictions = hypothesis.details, Predictions(hypothesis)

    def begin(self) -> None:
        pass

    def observe(self, label: Label, reward: float, terminated: bool, truncated: bool) -> bool:
        if not self._predictions.generation:
            return self._warm()
        return (terminated or truncated) and self._predictions.surprises(self._history.current())

    def _warm(self) -> bool:
        return self._recorded + self._history.steps >= self._options.warmup

    def revise(self) -> Hypothesis:
        machine, generation = self._predictions.machine, self._predictions.generation
        if not self._warm():
            return Hypothesis(machine, self._details)
        traces = self._history.traces()
        warmup = self._details.get('warmup', len(traces))
        unchecked = range(max(warmup, self._details.get('checked', 0)), len(traces))
        new = [index for index in unchecked if self._predictions.surprises(traces[index])]
        surprising = sorted({*self._details.get('surprising', ()), *new})
        steps = Steps([*traces[:warmup], *(traces[index] for index in surprising)])
        problem, table = paper_problem(steps), steps.table(machine)
        found = self._search(problem, self._seed + len(steps))
        if not generation or cost_of(problem, found) < cost_of(problem, table) - TOLERANCE:
            table, generation = renumbered(found), generation + 1
        details = Predictions.details(generation, steps.alphabet, steps.successions(table))
        checked = len(self._history.episodes)
        details |= {'warmup': warmup, 'surprising': surprising, 'checked': checked}
        return Hypothesis(steps.machine(table), details)

    def _search(self, problem: Problem, seed: int) -> Ints:
        """A local minimum of the objective, near the best machine whose edges all gain much.

        The global minimum spends states on accidents of the sample, even states that the task
        needs. A policy that avoids those accidents is never surprised, and so never recovers.
        """
        states, work = self._options.max_states, self._options.search_work
        first = scout(problem, states, seed, Budget())
        first.run(work / 2)
        coarse = Search(problem.priced(SET_EDGE_COST), states, seed, Budget())
        coarse.run(work / 2, first.best)
        fine = Search(problem, states, seed, Budget())
        fine.run(work, coarse.best, patience=0)
        return fine.best


LRM_PAPER = Method(LrmPaperOptions, PartialQrmActor, SurpriseInferrer, default_steps=2_000_000)
