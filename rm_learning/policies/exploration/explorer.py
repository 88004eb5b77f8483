"""When to probe and when to be greedy.

A run is a series of *rounds*. A round is a probe, or none, and then greedy steps until the
episode ends or they go in circles. So a probe is followed up by the best way to a reward, which
tests the hypothesis from wherever the probe has led.
"""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field

from pydantic import Field

from rm_learning.machine import RewardMachine
from rm_learning.policies.contract import Saved
from rm_learning.policies.exploration import rivals, sequences
from rm_learning.policies.exploration.navigator import Navigator
from rm_learning.policies.exploration.probes import PROBES, Frontier, Probe, Wander
from rm_learning.policies.exploration.schedule import Schedule
from rm_learning.policies.history import History
from rm_learning.schema import Schema

_LONGEST_WORD = 16
_MOST_VISITS = 4
_SPARE_PAIRS = 100  # So that a tiny world still gets some hundreds of steps.
_FRONTIER_PULL, _RECOUNT_PULL = 0.5, 2.0  # Towards the greedy route, per step away from it.
_NOISY, _VERY_NOISY = 0.002, 0.2


class ExplorationOptions(Schema):
    """Settings of `jirp`'s exploration."""

    exploration: float = Field(
        2.0,
        gt=0,
        description='Steps per state-action pair before the probing of a hypothesis fades.',
    )


@dataclass
class _Round:
    """`word` holds the events that have mattered to the hypothesis in its greedy steps."""

    kind: str
    fresh: bool  # Whether it began the episode.
    idle: bool
    word: list[int] = field(default_factory=list)
    paid: list[list[int]] = field(default_factory=list)  # Rows: state, event, length of the word.


@dataclass
class _Tests:
    """The tests that each new hypothesis gets at once.

    First comes its greedy policy, `now` and from the start of an episode. Then come `shortcuts`
    of the word that it was paid for, from the state `origin`, and disputes with the rivals.
    """

    now: bool = True
    from_start: bool = True
    origin: int | None = None
    shortcuts: list[list[int]] = field(default_factory=list)
    rivals_met: int = 0


class Explorer:
    """Chooses actions. The actor moves the navigator, then calls `begin` or `observe`."""

    def __init__(
        self, navigator: Navigator, history: History, options: ExplorationOptions
    ) -> None:
        self._navigator, self._history, self._exploration = navigator, history, options.exploration
        self._model, self._planner = navigator.model, navigator.planner
        self._openings = sequences.Openings()
        self._schedule, self._tests = Schedule(), _Tests()
        self._round: _Round | None = None
        self._probe: Probe | None = None
        self._start, self._level = 0, 2
        self._visits: dict[int, int] = {}
        self._designs: dict[str, Callable[[], Probe | None]] = {
            'shortcut': self._shortcut,
            'rival': self._rival,
            'frontier': lambda: self._frontier(1, _FRONTIER_PULL),
            'recount': self._recount,
            'tour': lambda: sequences.tour(navigator),
            'opening': lambda: None if history.labels else self._openings.probe(navigator),
            'mutant': self._mutant,
            'wander': lambda: Wander.of_any_length(navigator),
        }

    def adopt(self, machine: RewardMachine, others: Sequence[RewardMachine], new: bool) -> None:
        """Take on a hypothesis and its rivals; if it is `new`, it is all to be tested."""
        self._machine, self._rivals = machine, others
        if new:
            self._tests, self._round, self._probe = _Tests(), None, None
            self._schedule.renew()

    def begin(self) -> None:
        self._end_round()
        self._openings.begin(len(self._model.observations))
        self._start, self._schedule.charged = self._navigator.observation, False

    def act(self) -> int:
        if self._probe and (action := self._probing(self._probe)) is not None:
            return action
        if self._round and (action := self._greedy()) is not None:
            return action
        return self._start_round()

    def observe(self, before: int, event: int, reward: float, terminated: bool) -> None:
        """Follow a step from hypothesis state `before`."""
        navigator, model, now = self._navigator, self._model, self._round
        if event:
            self._openings.observe(event, terminated)
        if now is None:
            return
        allowance = self._exploration * (model.pairs + _SPARE_PAIRS) / (1 - model.noise) ** 3
        self._schedule.step(now.kind, now.idle, allowance, navigator.live[self._machine.initial])
        if not self._probe:
            self._follow_word(now, before, event, reward)
        elif self._probe.observe(event) or before != navigator.state:
            navigator.route = []

    def _probing(self, probe: Probe | None) -> int | None:
        action = probe.take_step(self._navigator) if probe else None
        self._probe = None if action is None else probe
        return action

    def _greedy(self) -> int | None:
        """The greedy action; None if it leads nowhere or keeps coming by here for nothing."""
        navigator = self._navigator
        place = navigator.observation * len(self._machine) + navigator.state
        self._visits[place] = visits = self._visits.get(place, 0) + 1
        navigator.plan()
        if visits > _MOST_VISITS:
            return None
        return navigator.greedy(navigator.state, navigator.observation)

    def _start_round(self) -> int:
        self._end_round()
        navigator, tests, fresh = self._navigator, self._tests, not self._history.labels
        action = self._greedy()
        idle = action is None
        untested = (tests.now or (fresh and tests.from_start)) and navigator.live[navigator.state]
        kind = 'greedy'
        if idle or not (untested or self._schedule.credit < 0):
            for kind in ('shortcut', 'rival', *self._schedule.order(idle)):
                navigator.route = []
                if (action := self._probing(self._designs[kind]())) is not None:
                    break
        self._round = _Round(kind, fresh, idle)
        self._schedule.start(kind, idle)
        return action or 0

    def _follow_word(self, now: _Round, before: int, event: int, reward: float) -> None:
        """Note a greedy step. Being paid twice on one edge closes a cycle, and the round."""
        state = self._navigator.state
        if event and len(now.word) <= _LONGEST_WORD and (state != before or reward > 0):
            now.word.append(event)
        if reward > 0:
            self._visits.clear()
            earlier = [length for *edge, length in now.paid if edge == [before, event]]
            now.paid.append([before, event, len(now.word)])
            if earlier:
                self._find_shortcuts(state, now.word[earlier[0] :])
                self._end_round()

    def _end_round(self) -> None:
        now, tests = self._round, self._tests
        if now and now.kind == 'greedy':
            tests.now, tests.from_start = False, tests.from_start and not now.fresh
            if now.fresh and now.paid:
                self._find_shortcuts(self._machine.initial, now.word[: now.paid[-1][2]])
        self._round = self._probe = None
        self._visits.clear()

    def _find_shortcuts(self, origin: int, word: list[int]) -> None:
        if self._tests.origin is None:
            recent, read = sequences.recent(self._history), self._machine.propositions
            self._tests.origin = origin
            self._tests.shortcuts = sequences.shortcuts(self._navigator, read, word, recent)

    def _shortcut(self) -> Probe | None:
        tests = self._tests
        if not tests.shortcuts or self._navigator.state != tests.origin:
            return None
        return sequences.spell(self._navigator, self._machine.propositions, tests.shortcuts.pop(0))

    def _rival(self) -> Probe | None:
        if self._tests.rivals_met >= len(self._rivals):
            return None
        machine = self._rivals[self._tests.rivals_met]
        self._tests.rivals_met += 1
        rival = rivals.tabulated(self._navigator, machine)
        return rivals.dispute(self._navigator, rival, machine.state_after(self._history.labels))

    def _mutant(self) -> Probe | None:
        navigator = self._navigator
        if not navigator.live[self._machine.initial]:
            return None
        rival = rivals.mutant(navigator, self._machine.initial, sequences.recent(self._history))
        return rival and rivals.dispute(navigator, rival, navigator.state)

    def _frontier(self, level: int, pull: float) -> Frontier:
        self._navigator.centre_on(self._machine.initial, self._start, pull)
        noise = self._model.noise
        lead = 0 if noise < _NOISY else level + 1 + (noise > _VERY_NOISY)
        return Frontier(sequences.patience(self._navigator, 1), level, lead)

    def _recount(self) -> Probe:
        """Try every pair `_level` times; when that is done, ask for half as many again."""
        probe = self._frontier(self._level, _RECOUNT_PULL)
        if probe.act(self._navigator) is None:
            probe.level = self._level = self._level * 3 // 2
        self._navigator.route = []
        return probe

    def save(self) -> Saved:
        probe, now = self._probe, self._round
        return {
            'openings': [[list(edge) for edge in self._openings.edges], self._openings.node],
            'schedule': asdict(self._schedule),
            'tests': asdict(self._tests),
            'round': now and asdict(now),
            'probe': probe and [type(probe).__name__, asdict(probe)],
            'start': self._start,
            'level': self._level,
            'visits': [list(pair) for pair in self._visits.items()],
        }

    def restore(self, saved: Saved) -> None:
        probe, now = saved['probe'], saved['round']
        self._openings = sequences.Openings(*saved['openings'])
        self._schedule, self._tests = Schedule(**saved['schedule']), _Tests(**saved['tests'])
        self._round = now and _Round(**now)
        self._probe = probe and PROBES[probe[0]](**probe[1])
        self._start, self._level = saved['start'], saved['level']
        self._visits = dict(saved['visits'])
