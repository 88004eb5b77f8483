"""LRM as published (Algorithm 1), with tables in place of networks."""

from pydantic import Field

from rm_learning.compiled import Ints
from rm_learning.inference.lrm.flat_sample import FlatSample
from rm_learning.inference.lrm.objective import Problem
from rm_learning.inference.lrm.problems import SET_EDGE_COST, paper_problem
from rm_learning.inference.lrm.search import (
    MAX_STATES,
    TabuSearch,
    cheap_edge_search,
    cost_of,
    renumbered,
)
from rm_learning.inference.lrm.tabu import TOLERANCE
from rm_learning.inference.rewards.budget import Budget
from rm_learning.machine import Label
from rm_learning.methods.contract import Inferrer, Method
from rm_learning.policies.contract import Hypothesis, Task
from rm_learning.policies.history import History
from rm_learning.policies.lrm.partial_qrm import PartialQrmActor, PartialQrmOptions
from rm_learning.policies.lrm.predictions import PaperDetails, Predictions
from rm_learning.schema import Schema


class SurpriseOptions(Schema):
    """Settings of the paper's inference loop."""

    warmup: int = Field(200_000, ge=1, description='Random steps before the first machine.')
    max_states: int = Field(10, ge=1, le=MAX_STATES, description='Most states of a machine.')
    search_work: float = Field(0.2, gt=0, description='Work of one search; 1 takes about 0.4 s.')


class LrmPaperOptions(PartialQrmOptions, SurpriseOptions):
    """Settings of `lrm-paper`."""


class SurpriseInferrer(Inferrer):
    """Learns after the warm-up, and again after each episode that held a surprise."""

    def __init__(self, task: Task, history: History, options: SurpriseOptions) -> None:
        self._seed, self._history, self._options = task.seed, history, options
        self._recorded = sum(map(len, history.episodes)) + len(history.labels) - history.steps
        self.adopt(Hypothesis())

    def adopt(self, hypothesis: Hypothesis) -> None:
        self._hypothesis, self._predictions = hypothesis, Predictions(hypothesis)

    def begin(self) -> None:
        pass

    def observe(self, label: Label, reward: float, terminated: bool, truncated: bool) -> bool:
        if not self._predictions.generation:
            return self._warm()
        return (terminated or truncated) and self._predictions.surprises(self._history.current())

    def _warm(self) -> bool:
        return self._recorded + self._history.steps >= self._options.warmup

    def revise(self) -> Hypothesis:
        machine, last = self._predictions.machine, self._predictions.details
        if not self._warm():
            return self._hypothesis
        traces = self._history.traces()
        generation, warmup = last.generation, last.warmup or len(traces)
        unchecked = range(max(warmup, last.checked), len(traces))
        new = [index for index in unchecked if self._predictions.surprises(traces[index])]
        surprising = sorted({*last.surprising, *new})
        steps = FlatSample([*traces[:warmup], *(traces[index] for index in surprising)])
        problem, table = paper_problem(steps), steps.table(machine)
        found = self._search(problem, self._seed + len(steps))
        if not generation or cost_of(problem, found) < cost_of(problem, table) - TOLERANCE:
            table, generation = renumbered(found), generation + 1
        details = PaperDetails(
            generation=generation, labels=list(map(sorted, steps.alphabet)),
            successions=steps.successions(table), warmup=warmup, surprising=surprising,
            checked=len(self._history.episodes),
        )  # fmt: skip
        return Hypothesis(steps.machine(table), details.model_dump(mode='json'))

    def _search(self, problem: Problem, seed: int) -> Ints:
        """A local minimum of the objective, near the best machine whose edges all gain much.

        The global minimum spends states on accidents of the sample, even states that the task
        needs. A policy that avoids those accidents is never surprised, and so never recovers.
        """
        states, work = self._options.max_states, self._options.search_work
        first = cheap_edge_search(problem, states, seed, Budget())
        first.run(work / 2)
        coarse = TabuSearch(problem.priced(SET_EDGE_COST), states, seed, Budget())
        coarse.run(work / 2, first.best)
        fine = TabuSearch(problem, states, seed, Budget())
        fine.run(work, coarse.best, patience=0)
        return fine.best


LRM_PAPER = Method(LrmPaperOptions, PartialQrmActor, SurpriseInferrer, default_steps=2_000_000)
