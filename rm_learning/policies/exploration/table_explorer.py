"""The explorer for a world that is counted in a table."""

from dataclasses import asdict

from rm_learning.policies.contract import Saved
from rm_learning.policies.exploration.cover import Cover
from rm_learning.policies.exploration.explorer import ExplorationOptions, Explorer
from rm_learning.policies.exploration.journal import Journal
from rm_learning.policies.exploration.navigator import Navigator
from rm_learning.policies.exploration.probes import Probe
from rm_learning.policies.exploration.routes import BARRED, RouteQuery
from rm_learning.policies.model.world_model import EVENT, SOURCE

_MOST_VISITS = 4
_SPARE_PAIRS = 100  # So that a tiny world still gets some hundreds of steps.
_SEARCH_FOR_A_PRIZE = 5  # In allowances. Until then, merely saving costs is not worth the while.


class TableExplorer(Explorer):
    """Covers the world pair by pair, and is greedy on the planner's values."""

    def __init__(
        self, navigator: Navigator, journal: Journal, options: ExplorationOptions
    ) -> None:
        super().__init__(navigator, journal)
        self._navigator, self._model, self._cover = navigator, navigator.model, Cover()
        self._exploration = options.exploration

    def lose_track(self) -> None:
        super().lose_track()
        self._navigator.wanted[:], self._cover.start = False, 0

    def begin(self) -> None:
        super().begin()
        self._cover.start = self._navigator.observation

    def _frontier(self) -> Probe:
        return self._cover.frontier(self._navigator, self._journal)

    def _recount(self) -> Probe:
        return self._cover.recount(self._navigator)

    def _started(self, kind: str) -> None:
        self._cover.tours -= kind == 'tour'

    def _wait(self, to_the_end: bool) -> int:
        navigator, model = self._navigator, self._model.tables
        targets, tolls = navigator.hazards()
        targets[1:] = BARRED
        action = navigator.search(RouteQuery(targets, tolls, 1)) if to_the_end else None
        navigator.drop_route()
        calm = (model.outcomes[:, SOURCE] == navigator.observation) & (
            model.outcomes[:, EVENT] == 0
        )
        return int(model.chances[calm].sum(axis=0).argmax()) if action is None else action

    def _allowance(self) -> float:
        model = self._model
        return self._exploration * (model.pairs + _SPARE_PAIRS) / (1 - model.noise) ** 3

    def _greedy(self) -> int | None:
        navigator = self._navigator
        visits = self._visit(navigator.observation * len(navigator.live) + navigator.state)
        hopeful = navigator.hopeful or self._model.steps > _SEARCH_FOR_A_PRIZE * self._allowance()
        if visits > _MOST_VISITS or not hopeful:
            return None
        navigator.plan()
        return navigator.greedy(navigator.state, navigator.observation)

    def save(self) -> Saved:
        return {**super().save(), 'cover': asdict(self._cover)}

    def restore(self, saved: Saved) -> None:
        super().restore(saved)
        self._cover = Cover(**saved['cover'])
