"""When to probe and when to be greedy.

A run is a series of *rounds*. A round is a probe, or none, and then greedy steps until the
episode ends or they go in circles. So a probe is followed up by the best way to a reward, which
tests the hypothesis from wherever the probe has led.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field

from pydantic import Field

from rm_learning.machine import RewardMachine
from rm_learning.machine.interpretation import AT_THE_END
from rm_learning.policies.contract import Saved
from rm_learning.policies.exploration import distinguish, seek
from rm_learning.policies.exploration.guide import Guide
from rm_learning.policies.exploration.journal import Journal
from rm_learning.policies.exploration.probes import PROBES, Probe, Visits, Wander
from rm_learning.policies.exploration.schedule import Schedule
from rm_learning.schema import Schema

_FAILURE = 0.15  # What a greedy round that wins nothing tells, beside a prize won by luck.


class ExplorationOptions(Schema):
    """Settings of `jirp`'s exploration."""

    exploration: float = Field(
        2.0,
        gt=0,
        description='Steps per state-action pair before the probing of a hypothesis fades.',
    )


@dataclass
class _Round:
    """`paid` holds the state and event of each of its greedy steps that won a prize."""

    kind: str
    fresh: bool  # Whether it began the episode, or followed a prize.
    idle: bool
    waited: int = 0
    paid: list[list[int]] = field(default_factory=list)


@dataclass
class _Tests:
    """The tests that each new hypothesis gets at once.

    First comes its greedy policy, `now` and from the start of an episode. Then come disputes with
    the rivals, and `shortcuts` while there may be any.
    """

    now: bool = True
    from_start: bool = True
    shortcuts: bool = True
    replays: int = 1
    rivals_met: int = 0


class Explorer(ABC):
    """Chooses actions. The actor moves the guide, then calls `begin` or `observe`."""

    def __init__(self, guide: Guide, journal: Journal) -> None:
        self._guide, self._journal = guide, journal
        self._schedule, self._tests = Schedule(), _Tests()
        self._shortcuts = distinguish.Shortcuts()
        self._round: _Round | None = None
        self._probe: Probe | None = None
        self._fresh = True  # Whether the last step began the episode or won a prize.
        self._delay = 0
        self._visits: dict[int, int] = {}
        self._designs: dict[str, Callable[[], Probe | None]] = {
            'frontier': self._frontier,
            'recount': self._recount,
            'tour': lambda: seek.tour(guide),
            'opening': lambda: seek.opening(guide, journal) if self._at_start else None,
            'wander': lambda: Wander.of_any_length(guide),
            'shortcut': self._shortcut,
            'rival': self._rival,
            'mutant': lambda: distinguish.mutant(guide, journal),
        }

    @abstractmethod
    def _frontier(self) -> Probe | None:
        """A probe of what has never been tried."""

    @abstractmethod
    def _recount(self) -> Probe | None:
        """A probe of what has been tried least."""

    @abstractmethod
    def _wait(self, to_the_end: bool) -> int:
        """An action that causes no event, so that a late prize has only one cause."""

    @abstractmethod
    def _allowance(self) -> float:
        """The steps after which the probing of a hypothesis fades."""

    @abstractmethod
    def _greedy(self) -> int | None:
        """The greedy action; None if it leads nowhere or keeps coming by here for nothing."""

    def _started(self, kind: str) -> None:  # noqa: B027
        """Hear that a round of this kind has begun."""

    def _visit(self, place: int) -> int:
        """Count a greedy step at `place`. Give their number since the round or a prize."""
        self._visits[place] = visits = self._visits.get(place, 0) + 1
        return visits

    def adopt(self, others: Sequence[RewardMachine], delay: int) -> None:
        """Take on the hypothesis's rivals, and how late prizes may come."""
        if delay == AT_THE_END != self._delay:
            self._shortcuts.give_up()
        self._rivals, self._delay = others, delay

    def renew(self) -> None:
        """Test the hypothesis from the beginning. A shortcut that ignores it goes on."""
        self._tests = _Tests()
        self._schedule.renew()
        if not (self._round and self._round.kind == 'shortcut' and self._shortcuts.lost):
            self._round = self._probe = None

    def lose_track(self) -> None:
        """Drop whatever refers to the model's numbers, which have changed."""
        self._round = self._probe = None
        self._guide.drop_route()
        self._shortcuts = distinguish.Shortcuts(self._shortcuts.lucky)

    def begin(self) -> None:
        self._end_round()
        self._fresh = True
        self._schedule.charged = False
        if self._shortcuts.lost:
            self._tests.shortcuts, self._tests.replays = True, 1

    def act(self, owed: bool) -> int:
        """The next action. If the hypothesis says that a prize is `owed`, it is to wait."""
        now = self._round
        if owed and not (now and now.kind == 'shortcut'):
            return self._wait(self._delay == AT_THE_END)
        if self._probe and (action := self._probing(self._probe)) is not None:
            return action
        if now and now.kind == 'shortcut' and now.waited < self._delay:
            now.waited += 1
            return self._wait(self._delay == AT_THE_END)
        if now and (action := self._greedy()) is not None:
            return action
        return self._start_round()

    def observe(self, before: int, event: int, prize: float) -> None:
        """Follow a step from hypothesis state `before`."""
        guide, now, probe = self._guide, self._round, self._probe
        self._fresh = prize > 0
        self._shortcuts.lucky += self._fresh
        if now is None:
            return
        self._schedule.step(now.kind, now.idle, self._allowance(), guide.hopeful)
        if prize and now.kind == 'shortcut' and (probe or now.waited):
            left = len(probe.stages) if isinstance(probe, Visits) else 0
            if now.fresh and (left > self._shortcuts.rest or self._delay):
                self._shortcuts.word = self._shortcuts.tried[-1]
            self._end_round()
        elif probe:
            if probe.observe(event) or before != guide.state:
                guide.drop_route()
        elif prize:  # Being paid twice on one edge closes a cycle, and the round.
            self._visits.clear()
            now.paid.append([before, event])
            if now.paid.count([before, event]) > 1:
                self._end_round()

    @property
    def _at_start(self) -> bool:
        return self._fresh and not self._journal.episodes[-1]

    def _probing(self, probe: Probe | None) -> int | None:
        action = probe.take_step(self._guide) if probe else None
        self._probe = None if action is None else probe
        return action

    def _start_round(self) -> int:
        self._end_round()
        guide, tests, fresh = self._guide, self._tests, self._fresh
        action = self._greedy()
        idle = action is None
        untested = (tests.now or (fresh and tests.from_start)) and guide.live[guide.state]
        due = not untested and self._schedule.credit >= 0
        if self._shortcuts.lost and tests.shortcuts:  # Then it must need most of the word.
            word = self._shortcuts.shortest(self._journal)
            due = not untested or 2 * len(distinguish.needed(guide, word)) < len(word)
        kind = 'greedy'
        if idle or due:
            first = ('shortcut', 'rival') if self._shortcuts.lost else ('rival',)
            for kind in (*first, *self._schedule.order(idle)):
                guide.drop_route()
                if (action := self._probing(self._designs[kind]())) is not None:
                    break
        self._round = _Round(kind, fresh, idle)
        self._started(kind)
        self._schedule.start(kind, idle)
        return guide.random_action() if action is None else action

    def _end_round(self) -> None:
        now, tests = self._round, self._tests
        if now and now.kind == 'greedy':
            if now.paid and now.fresh:
                self._shortcuts.lucky = 0
            elif now.fresh and self._delay == AT_THE_END:  # Each guess costs a whole episode.
                self._shortcuts.give_up()
            elif self._shortcuts.lucky and not now.paid:
                self._shortcuts.lucky += _FAILURE
            tests.now, tests.from_start = False, tests.from_start and not now.fresh
        self._round = self._probe = None
        self._visits.clear()

    def _shortcut(self) -> Probe | None:
        """A shortcut from a fresh start. If lost elsewhere, the whole word, to get one."""
        guide, shortcuts, probe = self._guide, self._shortcuts, None
        if self._tests.shortcuts and self._fresh and (guide.hopeful or shortcuts.lost):
            probe = shortcuts.probe(guide, self._journal, self._delay > 0)
            self._tests.shortcuts = probe is not None
        elif self._tests.shortcuts and shortcuts.lost and self._tests.replays:
            self._tests.replays -= 1
            probe = distinguish.spell(guide, shortcuts.shortest(self._journal), None)
        return probe

    def _rival(self) -> Probe | None:
        tests = self._tests
        if tests.rivals_met >= len(self._rivals):
            return None
        tests.rivals_met += 1
        return distinguish.dispute(self._guide, self._journal, self._rivals[tests.rivals_met - 1])

    def save(self) -> Saved:
        probe, now = self._probe, self._round
        parts = self._schedule, self._tests, self._shortcuts
        return {
            'parts': [asdict(part) for part in parts],
            'round': now and asdict(now),
            'probe': probe and [type(probe).__name__, asdict(probe)],
            'fresh': self._fresh,
            'visits': [list(pair) for pair in self._visits.items()],
        }

    def restore(self, saved: Saved) -> None:
        probe, now, (schedule, tests, cuts) = saved['probe'], saved['round'], saved['parts']
        self._schedule, self._tests = Schedule(**schedule), _Tests(**tests)
        self._shortcuts = distinguish.Shortcuts(**cuts)
        self._round, self._probe = now and _Round(**now), probe and PROBES[probe[0]](**probe[1])
        self._fresh, self._visits = saved['fresh'], dict(saved['visits'])
