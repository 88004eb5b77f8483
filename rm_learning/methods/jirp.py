"""`jirp`, the default method: infer as soon as a prediction fails, and plan on a world model."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from pydantic import Field

from rm_learning.inference import diagnoses, infer
from rm_learning.inference.dynamics import find_dynamics
from rm_learning.inference.rewards.budget import Budget
from rm_learning.inference.rewards.experience import Experience
from rm_learning.inference.rewards.labels_alone import labels_alone
from rm_learning.inference.rewards.readings import Assumptions, Reader
from rm_learning.inference.rewards.score import assess
from rm_learning.inference.rewards.selection import Explanation, Selection
from rm_learning.inference.settings import SearchSettings
from rm_learning.machine import Label, RewardMachine, Trace
from rm_learning.machine.formats.json_format import to_document
from rm_learning.machine.interpretation import (
    MAX_FLAGS,
    Interpretation,
    Move,
    move_standing_for,
    moves_of,
)
from rm_learning.methods.contract import PLANNING_GAMMA, Inferrer, Method
from rm_learning.methods.switching import SwitchingActor
from rm_learning.policies.contract import Hypothesis, Task
from rm_learning.policies.exploration.explorer import ExplorationOptions
from rm_learning.policies.history import History
from rm_learning.policies.points.suitability import reals_in
from rm_learning.schema import Schema

_SOON, _LATER = 0.1, 0.5  # The history's growth until the next revision: in doubt, and otherwise.
_LEAST_STEPS = 50
_PATIENCE = 0.01  # The growth for which a surprise waits, for each revision that changed nothing.
_STUCK = 4  # So many steps in a row that go nowhere are a surprise.
_NEW_MISFIT = 1.3  # By this factor the misfit must grow before the proposers are asked again.
_SPARE_STATES = 12
_CONFIRMING_PRIZES = 5
_CHANGE_NATS = 20.0

_Document = dict[str, Any]


class JirpOptions(ExplorationOptions):
    """Settings of `jirp`."""

    rivals: int = Field(2, ge=0, le=20, description='Other plausible machines to test.')
    effort: float = Field(0.05, gt=0, description='Work per inference; 1 is about a second.')


class _Details(Schema):
    """What one revision leaves for the next, and for the actor.

    Attributes:
        judge: The machine as it was inferred, if that pays on end marks.
        steps: The length of the history at the last revision.
        due: The length at which the next is due in any case.
        futile: How many revisions of late have changed nothing.
        searched: The misfit, in nats, after the last search.
        aside: The nats that its reading then left to the world.
        cost: The nats of the machine and its misfit.
        levels: How many values the task's rewards take.
        prizes: How many had been paid when the machine was adopted or last doubted.
        turn: The episode in which a well confirmed machine first failed, and its cost before.
        labels_only: Whether moves are left out, as they seldom recur and so correct no label.
    """

    interpretation: Interpretation = Interpretation()
    rivals: list[_Document] = Field([])
    assumptions: Assumptions = Assumptions()
    given: _Document | None = None
    judge: _Document | None = None
    steps: int = 0
    due: int = _LEAST_STEPS
    futile: int = 0
    searched: float = 0.0
    aside: float = 0.0
    cost: float = 0.0
    levels: int = 0
    prizes: int = 0
    turn: tuple[int, float] | None = None
    labels_only: bool = False


class EagerInferrer(Inferrer):
    """Revises on a wrong prediction, and each time the history has grown by a share.

    A surprise waits longer the more revisions have changed nothing, so noise costs only a
    logarithmic number of them.
    """

    never_reads_moves = False

    def __init__(self, task: Task, history: History, options: JirpOptions) -> None:
        self._task, self._history, self._options = task, history, options

    def adopt(self, hypothesis: Hypothesis) -> None:
        self._machine, self._details = hypothesis.machine, _Details(**hypothesis.details)
        self._outcome, self._world = self._machine.outcome, self._details.interpretation
        self._labels_only = self.never_reads_moves or self._details.labels_only
        self._revised, self._due = self._details.steps, self._details.due
        self._surprise: int | None = None  # The episode of the first since the last revision.
        self._steps, self._episode = 0, -1
        for trace in (*self._history.episodes, self._history.current()):
            self.begin()
            # Only the steps since the revision can surprise, unless a prize is still to come.
            old = max(0, self._revised - self._steps) if trace.actions else len(trace)
            if old > len(trace) or not trace.actions:
                self._steps += len(trace)
                continue
            old *= not self._world.delay
            steps = zip(moves_of(trace), trace.labels, trace.rewards, strict=False)
            labels = (self._world.label(move, label) for move, label, _ in islice(steps, old))
            self._state, self._steps = self._machine.state_after(labels), self._steps + old
            for number, step in enumerate(steps, old + 1):
                last = number == len(trace)
                self._follow(*step, trace.terminated and last, bool(trace.success) and last)
        self._episode = len(self._history.episodes)

    def begin(self) -> None:
        self._state, self._owed, self._stuck = self._machine.initial, 0, 0
        self._move: Move | None = None
        self._episode = min(self._episode + 1, len(self._history.episodes))

    def observe(self, label: Label, reward: float, terminated: bool, truncated: bool) -> bool:
        history = self._history
        move = history.observations[-2], history.actions[-1], history.observations[-1]
        self._follow(move, label, reward, terminated, bool(history.success))
        return self._steps >= self._due or (truncated and self._owed > 0)

    def _follow(self, move: Move, label: Label, reward: float, ended: bool, won: bool) -> None:
        world = self._world
        if self._labels_only:  # Then equal labels in a row are no sign of being stuck.
            move, self._move = move_standing_for(label), None
        self._state, paid, ends = self._outcome(self._state, label := world.label(move, label))
        self._steps += 1
        self._stuck, self._move = self._stuck + 1 if move == self._move else 1, move
        if world.delay:
            self._owed = world.delay + 1 if paid > 0 else self._owed
            arrived = won or world.surplus(move, reward) > 0
            wrong = not self._owed if arrived else self._owed == 1 or (ended and self._owed > 0)
            self._owed = 0 if arrived else max(0, self._owed - 1)
        else:
            wrong = bool(world.surplus(move, reward + (won and reward <= 0), paid))
            wrong = wrong or (ends != ended and bool(ends or label))
            wrong = wrong or self._stuck == _STUCK
        if wrong and self._steps > self._revised:
            self._surprise = self._episode if self._surprise is None else self._surprise
            wait = min(_LATER / 2, _PATIENCE * self._details.futile)
            self._due = min(self._due, int(self._revised * (1 + wait)))

    def revise(self) -> Hypothesis:
        history, known = self._history, self._details
        traces = history.traces()
        if labels_only := self._labels_only or reals_in(self._task, traces) > 0:
            traces = labels_alone(traces)
        over = history.terminated or history.last.truncated or not history.labels
        rewarded = [trace if trace.rewards else Trace(()) for trace in traces]
        reader = Reader(Experience(rewarded, unfinished=not over))
        given = self._given(traces)
        held = RewardMachine.from_document(known.judge) if known.judge else self._machine
        selection = Selection(reader, known.assumptions, held, given)
        steps, prizes = sum(map(len, traces)), _prizes(selection.best)
        update: dict[str, Any] = {'given': given and to_document(given), 'steps': steps}
        best, fit = selection.best, selection.best.fit
        grown = fit.misfit > _NEW_MISFIT * known.searched
        strayed = best.reading.nats > _NEW_MISFIT * known.aside and self._surprise is not None
        eased = best.task_cost < known.cost - 1  # Under a new reading, a shorter machine may do.
        eased = eased or len(best.reading.sample.values) < known.levels
        if grown or strayed or ((selection.overturned or eased) and not fit.penalty):
            turn = known.turn
            settled = not (turn and known.searched) or len(traces) > 2 * turn[0]
            if settled and prizes - known.prizes >= _CONFIRMING_PRIZES:
                turn = min(self._surprise or len(traces), len(traces) - 1), known.cost
                update['prizes'] = prizes
            best = self._search(selection, reader, steps, turn)
            update['turn'] = turn if turn and turn[0] > best.reading.assumptions.since else None
            update |= {'searched': best.fit.misfit, 'aside': best.reading.nats}
            update['rivals'] = self._rivals(best)
        machine = _restarting(best, traces)
        same = [edge[:3] for edge in machine.edges] == [edge[:3] for edge in self._machine.edges]
        if best.search and not same:
            update['prizes'] = _prizes(best)
        world = _interpretation(reader, best)
        calm = not world.unsure and (not world.usual or prizes > 0)
        update |= {
            'interpretation': world,
            'assumptions': best.reading.assumptions,
            'judge': to_document(best.fit.machine) if best.judges else None,
            'due': steps + max(_LEAST_STEPS, int(steps * (_LATER if calm else _SOON))),
            'futile': known.futile + (self._surprise is not None) if same else known.futile // 2,
            'searched': min(update.get('searched', known.searched), best.fit.misfit),
            'levels': len(best.reading.sample.values),
            'cost': best.task_cost,
            'labels_only': labels_only,
        }
        details = known.model_copy(update=update).model_dump(mode='json')
        obstacles = list(_obstacles(reader, best, world))
        said, rates = (*_assumptions(best, world), *obstacles), _error_rates(reader, best)
        return Hypothesis(machine, details, said, rates, ''.join(obstacles[-1:]))

    def _given(self, traces: Sequence[Trace]) -> RewardMachine | None:
        """The machine that the run began with, or else the one that its demonstrations show."""
        if self._details.steps:
            return (
                RewardMachine.from_document(self._details.given) if self._details.given else None
            )
        shown = [trace for trace in traces if trace.labels and not trace.rewards]
        machine = infer(shown).machine if shown and not self._machine.edges else self._machine
        return machine if machine.edges else None

    def _search(
        self, selection: Selection, reader: Reader, steps: int, turn: tuple[int, float] | None
    ) -> Explanation:
        """The best explanation: of one task, or of another since the episode of `turn`."""
        settings = SearchSettings(
            effort=self._options.effort, seed=self._task.seed + steps, prove=False,
            spare_states=_SPARE_STATES,
        )  # fmt: skip
        selection.search(settings, Budget())
        best = selection.best
        alike = best.reading.assumptions.rewards == self._details.assumptions.rewards
        if turn and alike and (spare := best.task_cost - turn[1] - _CHANGE_NATS) > 0:
            assumed = best.reading.assumptions._replace(since=turn[0])
            afresh = Selection(reader, assumed, RewardMachine())
            afresh.search(settings, Budget())
            alike = afresh.best.reading.assumptions.rewards == assumed.rewards
            if (
                alike
                and afresh.best.task_cost + max(0, afresh.best.fit.penalty - best.fit.penalty)
                < spare
            ):
                return afresh.best
        return best

    def _rivals(self, best: Explanation) -> list[_Document]:
        portfolio = best.search and best.search.portfolio
        if not portfolio or best.fit.penalty or best.judges:
            return []
        rivals, sample = portfolio.rivals(self._options.rivals), best.reading.sample
        coded = sample.decisive.any()  # Then the search's rewards stand for endings too.
        return [to_document(assess(rival, sample).machine if coded else rival) for rival in rivals]


def _prizes(explanation: Explanation) -> int:
    return int((explanation.reading.sample.rewards > 0).sum())


def _restarting(best: Explanation, traces: Sequence[Trace]) -> RewardMachine:
    """Prefer to start where a reward leads, if that fits too: few episodes show the start."""
    machine = best.machine
    if best.search and not best.fit.penalty:
        for state in dict.fromkeys(e.target for e in machine.edges if e.reward > 0 and not e.ends):
            other = RewardMachine(len(machine), machine.edges, state)
            if state != machine.initial and all(other.first_misfit(t) is None for t in traces):
                return other
    return machine


def _interpretation(reader: Reader, best: Explanation) -> Interpretation:
    sample = reader.labelled(best.reading.assumptions.trusted)
    flags, changes = find_dynamics(reader.experience, sample, best.paying.propositions)
    world = reader.interpretation(best.reading)
    return world.model_copy(update={'flags': flags, 'changes': changes})


def _error_rates(reader: Reader, best: Explanation) -> dict[str, tuple[float, float]]:
    """Of each proposition that is not random in itself."""
    rates = dict.fromkeys(reader.experience.sample.holding, (0.0, 0.0))
    for name, detector in reader.detectors.items():
        rates[name] = round(detector.missed, 3), round(detector.spurious, 4)
        if name in best.reading.assumptions.trusted or not detector.sites:
            del rates[name]
    return rates


def _assumptions(best: Explanation, world: Interpretation) -> Iterator[str]:
    yield from diagnoses.assumed(best)
    for flag in world.flags:
        until = f' until {flag.off} does' if flag.off else ''
        yield f'some moves change once {flag.on} holds{until}, so the policy remembers that'
    if world.changes:
        yield f'the world has changed, so {len(world.changes):,} of its moves are learnt anew'


def _obstacles(reader: Reader, best: Explanation, world: Interpretation) -> Iterator[str]:
    if not world.reach and (odd := diagnoses.odd_values(reader.experience.sample)):
        yield odd
    elif best.fit.penalty:
        yield (
            'some rewards or endings do not follow from the labels, so the machine pays means; if '
            'they are not random, a proposition may be missing'
        )
    if len(world.flags) == MAX_FLAGS:
        yield f'moves may depend on more than {MAX_FLAGS} facts of the past; try the method lrm'


JIRP = Method(
    JirpOptions,
    SwitchingActor,
    EagerInferrer,
    default_steps=5000,
    default_gamma=PLANNING_GAMMA,
    few_reals=True,
)
