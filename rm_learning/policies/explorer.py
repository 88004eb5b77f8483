"""When to probe and when to be greedy.

A run is a series of *rounds*. A round is a probe, or none, and then greedy steps until the
episode ends or they go in circles. So a probe is followed up by the best way to a reward, which
tests the hypothesis from wherever the probe has led.
"""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field

from pydantic import Field

from rm_learning.machine import RewardMachine
from rm_learning.policies import sequences
from rm_learning.policies.contract import Saved
from rm_learning.policies.history import History
from rm_learning.policies.navigator import Navigator
from rm_learning.policies.probes import PROBES, Frontier, Probe, Wander
from rm_learning.schema import Schema

_SHARES = {
    'frontier': 10.0,
    'doubt': 5.0,
    'tour': 1.0,
    'opening': 0.5,
    'variation': 0.5,
    'recount': 1.0,
    'wander': 0.05,
}
"""How the steps of exploration are divided among the kinds of round that have work to do."""

_BOUT = 0.5
_LONGEST_WORD = 16
_RECENT_EPISODES = 50
_RF = 0.5
_REMOTE = 2.0
_NOISY, _VERY_NOISY = 0.002, 0.2
_FB = 1.5


class ExplorationOptions(Schema):
    """Settings of `jirp`'s exploration."""

    exploration: float = Field(
        2.0,
        ge=0,
        description='Steps of full exploration after a new hypothesis, per state-action pair.',
    )


@dataclass
class _Round:
    """`word` holds the events that mattered to the hypothesis in its greedy steps."""

    kind: str
    fresh: bool  # Whether it began the episode.
    steps: int = 0
    word: list[int] = field(default_factory=list)
    paid: list[list[int]] = field(default_factory=list)  # Rows: state, event, length of the word.


@dataclass
class _Agenda:
    """What has been done, and remains to do, since the hypothesis was adopted."""

    steps: int = 0
    credit: float = 0.0
    greedy_due: bool = True
    tested: bool = False
    rivals_met: int = 0
    first_state: int = 0
    word: list[int] = field(default_factory=list)
    shortcuts: list[list[int]] = field(default_factory=list)


class Explorer:
    """Chooses actions. The actor moves the navigator, then calls `begin` or `observe`."""

    def __init__(self, navigator: Navigator, history: History, options: ExplorationOptions):
        self._navigator, self._history, self._options = navigator, history, options
        self._model, self._planner = navigator.model, navigator.planner
        self._openings = sequences.Openings()
        self._spent = dict.fromkeys(_SHARES, 0.0)
        self._agenda = _Agenda()
        self._round: _Round | None = None
        self._probe: Probe | None = None
        self._charged = False
        self._start = 0
        self._visits: dict[int, int] = {}

    def adopt(self, machine: RewardMachine, rivals: Sequence[RewardMachine], new: bool) -> None:
        """Take on a hypothesis; if it is `new`, all that was tested is open again."""
        self._machine, self._rivals = machine, rivals
        if new:
            self._agenda = _Agenda()
            self._round = self._probe = None

    def begin(self) -> None:
        self._end_round()
        self._agenda.greedy_due = not self._agenda.tested
        self._openings.begin(len(self._model.observations))
        self._start = self._navigator.observation

    def act(self) -> int:
        if self._round and self._probe and (action := self._probing()) is not None:
            return action
        if self._round and (action := self._greedy()) is not None:
            return action
        return self._start_round()

    def observe(self, before: int, event: int, reward: float, terminated: bool) -> None:
        """Follow a step from hypothesis state `before`."""
        navigator, agenda, now = self._navigator, self._agenda, self._round
        if event:
            self._openings.observe(event, terminated)
        agenda.steps += 1
        agenda.credit = min(1.0, agenda.credit + self._share() - self._charged)
        if now is None:
            return
        now.steps += 1
        if now.kind in self._spent:
            self._spent[now.kind] += 1 / _SHARES[now.kind]
        if self._probe:
            if self._probe.observe(event) or before != navigator.state:
                navigator.route = []
            return
        if event and len(now.word) <= _LONGEST_WORD and self._matters(before, event):
            now.word.append(event)
        if reward > 0:
            self._visits.clear()
            earlier = [length for *edge, length in now.paid if edge == [before, event]]
            now.paid.append([before, event, len(now.word)])
            if earlier:
                if now.kind == 'greedy' and not agenda.word:
                    self._keep_word(navigator.state, now.word[earlier[0] :])
                self._end_round()

    def _matters(self, state: int, event: int) -> bool:
        plan = self._planner.tables
        return bool(plan.targets[event, state] != state or plan.rewards[event, state] > 0)

    def _share(self) -> float:
        """The share of steps that may go to probing. Its sum grows for ever, but slowly."""
        full = self._options.exploration * (self._pairs() + 100)
        if self._agenda.steps <= full:
            return 1.0
        share = full / self._agenda.steps
        return share if self._navigator.live[self._machine.initial] else share**0.5

    def _pairs(self) -> int:
        return len(self._model.observations) * len(self._model.tables.slips)

    def _probing(self) -> int | None:
        probe = self._probe
        action = probe.act(self._navigator) if probe and probe.steps > 0 else None
        if probe and action is not None:
            probe.steps -= 1
        else:
            self._probe = None
        return action

    def _greedy(self) -> int | None:
        """The greedy action; None if it leads nowhere or has come by here twice for nothing."""
        navigator = self._navigator
        place = navigator.observation * len(self._machine) + navigator.state
        self._visits[place] = visits = self._visits.get(place, 0) + 1
        navigator.plan()
        return navigator.greedy(navigator.state, navigator.observation) if visits <= 4 else None

    def _end_round(self) -> None:
        now, agenda = self._round, self._agenda
        if now and now.kind == 'greedy' and now.steps:
            agenda.greedy_due, agenda.tested = False, agenda.tested or now.fresh
            if now.fresh and now.paid and not agenda.word:
                self._keep_word(self._machine.initial, now.word[: now.paid[-1][2]])
        self._round = self._probe = None
        self._visits.clear()

    def _keep_word(self, first_state: int, word: list[int]) -> None:
        agenda, labels, read = (
            self._agenda,
            self._model.events.items_seen,
            self._machine.propositions,
        )
        recent = [*self._history.episodes[-_RECENT_EPISODES:], self._history.current()]
        agenda.first_state, agenda.word = first_state, word
        agenda.shortcuts = [
            edit
            for edit in sequences.shortcuts(word)
            if not sequences.went_unpaid([labels[event] & read for event in edit], recent)
        ]

    def _start_round(self) -> int:
        self._end_round()
        navigator, agenda = self._navigator, self._agenda
        fresh = not self._history.labels
        self._charged = self._charged and not fresh
        for kind in self._kinds(fresh):
            self._round, navigator.route = _Round(kind, fresh), []
            if kind == 'greedy':
                action = self._greedy()
            else:
                self._probe = self._design(kind)
                action = self._probing()
            if action is not None:
                if agenda.credit >= 0 or kind == 'greedy':
                    self._charged = kind != 'greedy'
                if kind in self._spent:
                    floor = self._spent[kind] - 1
                    self._spent = {k: max(floor, spent) for k, spent in self._spent.items()}
                return action
        raise AssertionError('wandering is always possible')

    def _kinds(self, fresh: bool) -> list[str]:
        """The kinds of round to try, in order."""
        agenda = self._agenda
        by_share = sorted(self._spent, key=self._spent.__getitem__)
        by_share = [kind for kind in by_share if fresh or kind != 'opening']
        live = self._navigator.live[self._machine.initial]
        first = ['greedy'] if agenda.credit < 0 or (agenda.greedy_due and live) else []
        if fresh and not live:
            first.append('opening')
        return [*first, 'shortcut', 'rival', *by_share]

    def _design(self, kind: str) -> Probe | None:
        design: Callable[[], Probe | None] = getattr(self, f'_{kind}')
        return design()

    def _centre(self, weight: float) -> None:
        self._navigator.plan()
        self._navigator.centre_on(self._machine.initial, self._start, weight)

    def _frontier(self) -> Probe:
        self._centre(_RF)
        return Frontier(sequences.patience(self._navigator, _FB), 1, 0)

    def _doubt(self, level: int = 1) -> Probe:
        self._centre(_REMOTE * bool(self._agenda.word))
        noise = self._model.noise
        lead = 0 if noise < _NOISY else 2 if noise < _VERY_NOISY else 3
        return Frontier(sequences.patience(self._navigator, _BOUT), level, lead)

    def _recount(self) -> Probe | None:
        return self._doubt(2 + self._model.steps // (8 * self._pairs()))

    def _tour(self) -> Probe | None:
        return sequences.tour(self._navigator)

    def _wander(self) -> Probe:
        steps = 2
        while self._navigator.below(3):
            steps *= 2 if steps < 16 else 1.25
        return Wander(int(steps))

    def _opening(self) -> Probe | None:
        navigator, rewards = self._navigator, self._planner.tables.rewards
        events = range(1, len(rewards))
        paying = [event for event in events if rewards[event].max() > 0]
        if not events:
            return None
        goal = self._openings.least_tested(paying if paying and navigator.below(4) else events)
        return self._openings.towards(navigator, goal)

    def _shortcut(self) -> Probe | None:
        agenda = self._agenda
        if not agenda.shortcuts or self._navigator.state != agenda.first_state:
            return None
        word = agenda.shortcuts.pop(0)
        return sequences.spell(self._navigator, self._machine.propositions, word)

    def _variation(self) -> Probe | None:
        agenda = self._agenda
        if not agenda.word or self._navigator.state != agenda.first_state:
            return None
        word = sequences.variation(self._navigator, agenda.word)
        return sequences.spell(self._navigator, self._machine.propositions, word)

    def _rival(self) -> Probe | None:
        agenda = self._agenda
        if agenda.rivals_met >= len(self._rivals):
            return None
        agenda.rivals_met += 1
        rival = self._rivals[agenda.rivals_met - 1]
        return sequences.dispute(self._navigator, rival, self._history.labels)

    def save(self) -> Saved:
        probe, now = self._probe, self._round
        return {
            'openings': [[list(edge) for edge in self._openings.edges], self._openings.node],
            'spent': [self._spent[kind] for kind in _SHARES],
            'agenda': asdict(self._agenda),
            'round': now and asdict(now),
            'probe': probe and [type(probe).__name__, asdict(probe)],
            'charged': self._charged,
            'start': self._start,
            'visits': [list(pair) for pair in self._visits.items()],
        }

    def restore(self, saved: Saved) -> None:
        probe, now = saved['probe'], saved['round']
        self._openings = sequences.Openings(*saved['openings'])
        self._spent = dict(zip(_SHARES, saved['spent'], strict=True))
        self._agenda = _Agenda(**saved['agenda'])
        self._round = now and _Round(**now)
        self._probe = probe and PROBES[probe[0]](**probe[1])
        self._charged = saved['charged']
        self._start = saved['start']
        self._visits = dict(saved['visits'])
