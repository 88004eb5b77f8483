"""When to probe and when to be greedy.

A run is a series of *rounds*. A round is a probe, or none, and then greedy steps until the
episode ends or they go in circles. So a probe is followed up by the best way to a reward, which
tests the hypothesis from wherever the probe has led.
"""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field

from pydantic import Field

from rm_learning.machine import RewardMachine
from rm_learning.machine.interpretation import AT_THE_END
from rm_learning.policies.contract import Saved
from rm_learning.policies.exploration import distinguish, seek
from rm_learning.policies.exploration.cover import Cover
from rm_learning.policies.exploration.journal import Journal
from rm_learning.policies.exploration.navigator import Navigator
from rm_learning.policies.exploration.probes import PROBES, Probe, Visits, Wander
from rm_learning.policies.exploration.routes import BARRED, RouteQuery
from rm_learning.policies.exploration.schedule import Schedule
from rm_learning.policies.model.world_model import EVENT, SOURCE
from rm_learning.schema import Schema

_MOST_VISITS = 4
_FAILURE = 0.15  # What a greedy round that wins nothing tells, beside a prize won by luck.
_SPARE_PAIRS = 100  # So that a tiny world still gets some hundreds of steps.
_SEARCH_FOR_A_PRIZE = 5  # In allowances. Until then, merely saving costs is not worth the while.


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


class Explorer:
    """Chooses actions. The actor moves the navigator, then calls `begin` or `observe`."""

    def __init__(
        self, navigator: Navigator, journal: Journal, options: ExplorationOptions
    ) -> None:
        self._navigator, self._journal, self._exploration = navigator, journal, options.exploration
        self._model, self._schedule, self._tests = navigator.model, Schedule(), _Tests()
        self._cover, self._shortcuts = Cover(), distinguish.Shortcuts()
        self._round: _Round | None = None
        self._probe: Probe | None = None
        self._fresh = True  # Whether the last step began the episode or won a prize.
        self._delay = 0
        self._visits: dict[int, int] = {}
        self._designs: dict[str, Callable[[], Probe | None]] = {
            'frontier': lambda: self._cover.frontier(navigator, journal),
            'recount': lambda: self._cover.recount(navigator),
            'tour': lambda: seek.tour(navigator),
            'opening': lambda: seek.opening(navigator, journal) if self._at_start else None,
            'wander': lambda: Wander.of_any_length(navigator),
            'shortcut': self._shortcut,
            'rival': self._rival,
            'mutant': lambda: distinguish.mutant(navigator, journal),
        }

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
        self._navigator.route, self._navigator.wanted[:] = [], False
        self._cover.start, self._shortcuts = 0, distinguish.Shortcuts(self._shortcuts.lucky)

    def begin(self) -> None:
        self._end_round()
        self._cover.start, self._fresh = self._navigator.observation, True
        self._schedule.charged = False
        if self._shortcuts.lost:
            self._tests.shortcuts, self._tests.replays = True, 1

    def act(self, owed: bool) -> int:
        """The next action. If the hypothesis says that a prize is `owed`, it is to wait."""
        now = self._round
        if owed and not (now and now.kind == 'shortcut'):
            return self._wait()
        if self._probe and (action := self._probing(self._probe)) is not None:
            return action
        if now and now.kind == 'shortcut' and now.waited < self._delay:
            now.waited += 1
            return self._wait()
        if now and (action := self._greedy()) is not None:
            return action
        return self._start_round()

    def _wait(self) -> int:
        """An action that causes no event, so that a late prize has only one cause."""
        navigator, model = self._navigator, self._model.tables
        targets, tolls = navigator.hazards()
        targets[1:] = BARRED
        action = (
            navigator.search(RouteQuery(targets, tolls, 1)) if self._delay == AT_THE_END else None
        )
        navigator.route = []
        calm = (model.outcomes[:, SOURCE] == navigator.observation) & (
            model.outcomes[:, EVENT] == 0
        )
        return int(model.chances[calm].sum(axis=0).argmax()) if action is None else action

    def observe(self, before: int, event: int, prize: float) -> None:
        """Follow a step from hypothesis state `before`."""
        navigator, now, probe = self._navigator, self._round, self._probe
        self._fresh = prize > 0
        self._shortcuts.lucky += self._fresh
        if now is None:
            return
        self._schedule.step(now.kind, now.idle, self._allowance(), navigator.hopeful)
        if prize and now.kind == 'shortcut' and (probe or now.waited):
            left = len(probe.stages) if isinstance(probe, Visits) else 0
            if now.fresh and (left > self._shortcuts.rest or self._delay):
                self._shortcuts.word = self._shortcuts.tried[-1]
            self._end_round()
        elif probe:
            if probe.observe(event) or before != navigator.state:
                navigator.route = []
        elif prize:  # Being paid twice on one edge closes a cycle, and the round.
            self._visits.clear()
            now.paid.append([before, event])
            if now.paid.count([before, event]) > 1:
                self._end_round()

    def _allowance(self) -> float:
        model = self._model
        return self._exploration * (model.pairs + _SPARE_PAIRS) / (1 - model.noise) ** 3

    @property
    def _at_start(self) -> bool:
        return self._fresh and not self._journal.episodes[-1]

    def _probing(self, probe: Probe | None) -> int | None:
        action = probe.take_step(self._navigator) if probe else None
        self._probe = None if action is None else probe
        return action

    def _greedy(self) -> int | None:
        """The greedy action; None if it leads nowhere or keeps coming by here for nothing."""
        navigator = self._navigator
        place = navigator.observation * len(navigator.live) + navigator.state
        self._visits[place] = visits = self._visits.get(place, 0) + 1
        hopeful = navigator.hopeful or self._model.steps > _SEARCH_FOR_A_PRIZE * self._allowance()
        if visits > _MOST_VISITS or not hopeful:
            return None
        navigator.plan()
        return navigator.greedy(navigator.state, navigator.observation)

    def _start_round(self) -> int:
        self._end_round()
        navigator, tests, fresh = self._navigator, self._tests, self._fresh
        action = self._greedy()
        idle = action is None
        untested = (tests.now or (fresh and tests.from_start)) and navigator.live[navigator.state]
        due = not untested and self._schedule.credit >= 0
        if self._shortcuts.lost and tests.shortcuts:  # Then it must need most of the word.
            word = self._shortcuts.shortest(self._journal)
            due = not untested or 2 * len(distinguish.needed(navigator, word)) < len(word)
        kind = 'greedy'
        if idle or due:
            first = ('shortcut', 'rival') if self._shortcuts.lost else ('rival',)
            for kind in (*first, *self._schedule.order(idle)):
                navigator.route = []
                if (action := self._probing(self._designs[kind]())) is not None:
                    break
        self._round = _Round(kind, fresh, idle)
        self._cover.tours -= kind == 'tour'
        self._schedule.start(kind, idle)
        return action or 0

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
        navigator, shortcuts, probe = self._navigator, self._shortcuts, None
        if self._tests.shortcuts and self._fresh and (navigator.hopeful or shortcuts.lost):
            probe = shortcuts.probe(navigator, self._journal, self._delay > 0)
            self._tests.shortcuts = probe is not None
        elif self._tests.shortcuts and shortcuts.lost and self._tests.replays:
            self._tests.replays -= 1
            probe = distinguish.spell(navigator, shortcuts.shortest(self._journal), None)
        return probe

    def _rival(self) -> Probe | None:
        tests = self._tests
        if tests.rivals_met >= len(self._rivals):
            return None
        tests.rivals_met += 1
        return distinguish.dispute(
            self._navigator, self._journal, self._rivals[tests.rivals_met - 1]
        )

    def save(self) -> Saved:
        probe, now = self._probe, self._round
        parts = self._schedule, self._tests, self._cover, self._shortcuts
        return {
            'parts': [asdict(part) for part in parts],
            'round': now and asdict(now),
            'probe': probe and [type(probe).__name__, asdict(probe)],
            'fresh': self._fresh,
            'visits': [list(pair) for pair in self._visits.items()],
        }

    def restore(self, saved: Saved) -> None:
        probe, now, (schedule, tests, cover, cuts) = saved['probe'], saved['round'], saved['parts']
        self._schedule, self._tests = Schedule(**schedule), _Tests(**tests)
        self._cover, self._shortcuts = Cover(**cover), distinguish.Shortcuts(**cuts)
        self._round, self._probe = now and _Round(**now), probe and PROBES[probe[0]](**probe[1])
        self._fresh, self._visits = saved['fresh'], dict(saved['visits'])
