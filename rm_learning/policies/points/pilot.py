"""Steers probes and greedy steps by the chart, and has it drawn anew as experience grows."""

import math
from collections import Counter

import numpy as np

from rm_learning.compiled import Bools, Floats, Ints, random_stream
from rm_learning.machine import Label, Mask, RewardMachine
from rm_learning.machine.interpretation import Interpretation
from rm_learning.policies.contract import Saved, Task, choices
from rm_learning.policies.exploration.guide import HAZARD_TOLL, Guide
from rm_learning.policies.exploration.routes import BARRED, GOAL, RouteQuery
from rm_learning.policies.planning.planner import ENDS, by_event
from rm_learning.policies.points.chart import Chart
from rm_learning.policies.points.lattice import spread
from rm_learning.policies.points.log import START, PointLog
from rm_learning.policies.points.policy import PointPolicy
from rm_learning.policies.points.values import Aim, forbidden_events, plan
from rm_learning.policies.points.ways import WayQuery, find_way

_REDRAW, _REDRAW_SOON = (16, 1.06), (4, 1.005)  # The log must grow by this many, and this factor.
_REPLAN = 1.3
_BERTH = 3.0  # In strides: how far exploring keeps from where `never` was broken.
_COARSEST, _FINER = 4.0, 1.4  # The parts into which covering first cuts an axis, and their growth.
_FATAL_TOLL, _FORBIDDEN_TOLL, _REFUSAL_TOLL, _MISS_TOLL = 2.5 * HAZARD_TOLL, 1e4, 10.0, 12.0


class Pilot(Guide):
    """Call `adopt` first, and `arrive` after each new entry of the log.

    Attributes:
        real: For each part of an observation, whether it is a float.
        sought: The events at which the way ends.
        spot: The present kind and point, if they are on the chart.
    """

    def __init__(self, task: Task, log: PointLog) -> None:
        super().__init__(random_stream(task.seed))
        self._task, self.log = task, log
        self.real: Bools = np.zeros(0, np.bool_)
        self.chart: Chart | None = None
        self.spot: tuple[int, list[float]] | None = None
        self.sought: list[int] = []
        self.made: Counter[tuple[int, ...]] = Counter()
        self._way: list[list[float]] = []
        self._way_state = self._drawn = self._planned = 0
        self._levels = [0, 0]  # How fine the cover of places has become, and that of actions.
        self._policy: PointPolicy | None = None
        self._recent: list[tuple[int, int]] = []  # The node and event of each step since drawing.

    def adopt(self, machine: RewardMachine, world: Interpretation) -> None:
        self._machine, self._world, self._policy, self._planned = machine, world, None, 0
        self._edges = by_event(machine, self.labels)
        self.survey()

    @property
    def labels(self) -> list[Label]:
        return self.log.events.items_seen

    @property
    def machine(self) -> RewardMachine:
        return self._machine

    @property
    def edges(self) -> tuple[Ints, Floats]:
        return self._edges

    @property
    def places(self) -> int:
        """The size of the world, in cells that are one stride long."""
        if not self.chart:
            return 1
        lattice = self.chart.lattice
        return math.ceil(float(np.prod((lattice.counts / lattice.strides)[~lattice.heading])))

    def patience(self, legs: int) -> int:
        lattice = self.chart and self.chart.lattice
        return legs * (10 + (int(2 * (lattice.counts / lattice.strides).sum()) if lattice else 0))

    def random_action(self) -> int:
        return self.below(self.log.actions)

    def drop_route(self) -> None:
        self._way, self.sought = [], []

    def arrive(self) -> None:
        """Follow the log's last entry."""
        log, chart = self.log, self.chart
        if len(self._edges[0]) < len(log.events):
            self._edges = by_event(self._machine, self.labels)
            self.survey()
        self._note(log.size - 1)
        lost = not (chart and self.spot) or any(
            not 0.5 < value < axis.nodes - 1.5 and not axis.wraps
            for value, axis in zip(self.spot[1], chart.lattice.axes, strict=True)
        )
        news = chart and chart.events < len(log.events)
        steps, growth = _REDRAW_SOON if lost or news else _REDRAW
        if log.size >= max(self._drawn + steps, self._drawn * growth):
            self._levels[0] = max(0, self._levels[0] - 1)  # New ground may have opened.
            self.draw(log.size)

    def draw(self, size: int) -> None:
        """Chart the first entries of the log, and note the rest."""
        self.chart, self._drawn = Chart.of(self.log.first(size), self.real), size
        self._way, self._recent = [], []
        if self.chart:
            self.spot = self.chart.lattice.locate(self.log.entries.rows[size - 1].tolist())
        for entry in range(size, self.log.size):
            self._note(entry)

    def _note(self, entry: int) -> None:
        """Mark on the chart where a step has been, and what it has run into."""
        if not (chart := self.chart):
            return
        lattice, entries, before = chart.lattice, self.log.entries, self.spot
        self.spot = spot = lattice.locate(entries.rows[entry].tolist())
        if not spot:
            return
        node, action = lattice.node(*spot), entries.actions[entry]
        chart.visited[lattice.place_of[node]] = True
        if before and action != START:
            self._recent.append((node, int(entries.events[entry])))
            source, end = lattice.node(*before), np.array([spot[1]])
            expected = chart.motion.shifts[action, source]
            shift = lattice.between(np.array([before[1]]), end)
            chart.tries[action, source] += 1
            if chart.motion.fell_short(action, expected, shift)[0]:
                chart.refusals[action, source] += 1
                chart.walls.blame(np.array([before[0]]), end, expected - shift)
                self._way = []

    def follow(self, state: int = 0) -> int | None:
        if not (self._way and self.chart and self.spot) or state != self._way_state:
            return None
        action, kind, *point = self._way.pop()
        near = kind == self.spot[0]
        for meant, value, axis in zip(point, self.spot[1], self.chart.lattice.axes, strict=True):
            off = math.remainder(meant - value, axis.nodes) if axis.wraps else meant - value
            near &= abs(off) < axis.stride / 2
        self._way = self._way if near else []
        return int(action) if near else None

    def search(self, query: RouteQuery, state: int = 0) -> int | None:
        """Heads for the next event of a shortest sequence to the query's goals."""
        if not (chart := self.chart):
            return None
        ahead = _events_to_goal(query.targets, self._forbidden)[:, state]
        if ahead.min() == np.inf:
            return None
        goals, tolls = ahead == ahead.min(), query.tolls[:, state].astype(float)
        tolls += _MISS_TOLL * (query.targets[:, state] != state)
        tolls[ahead == np.inf] += _FATAL_TOLL
        chances = chart.region(goals).surely.copy()
        for node, event in self._recent:
            chances[:, node] = 1.0 if goals[event] else chances[:, node] / 4
        arrive = np.where(chances > 1e-3, _MISS_TOLL * (1 - chances), np.inf)
        unexplained = ~(self._edges[0] == ENDS).any(axis=1) & ~goals
        action = self._set_out(tolls * ~goals, unexplained, arrive, None, np.inf)
        self.sought, self._way_state = np.flatnonzero(goals).tolist(), state
        return action

    def towards_untried(self, level: int, lead: int) -> int | None:
        """At `level` 1, to a place far from those visited; above it, to an action far from tried.

        When none is left, far comes to mean less.
        """
        if (action := self.follow()) is not None or not (chart := self.chart):
            return action
        lattice, which = chart.lattice, int(level > 1)
        targets, tolls = self.hazards()
        costs = (tolls + _FATAL_TOLL * (targets == BARRED))[:, 0]
        unexplained = ~(self._edges[0] == ENDS).any(axis=1)
        finest = lattice.strides[~lattice.heading].min() if self.hopeful else 1
        while True:
            far = max(lattice.place_shape[1:]) / _COARSEST / _FINER ** self._levels[which]
            if far * _FINER <= finest:
                return None
            arrive, attempt = _untried(chart, far) if which else _unvisited(chart, far)
            if (action := self._set_out(costs, unexplained, arrive, attempt, far)) is not None:
                return action
            self._levels[which] += 1

    @property
    def _forbidden(self) -> Bools:
        return forbidden_events(self.labels, self._task.never)

    def _set_out(
        self, tolls: Floats, fatal: Bools, arrive: Floats, attempt: Floats | None, reach: float
    ) -> int | None:
        """Take a way, paying `tolls` for events. If walls have a `reach`, it never crosses one."""
        chart = self.chart
        self.drop_route()
        self._way_state = 0
        if not (chart and self.spot):
            return None
        lattice, closed = chart.lattice, chart.walls.closed(reach)
        entering = _FATAL_TOLL * chart.region(fatal, endings=True).possibly
        entering += chart.walls.beside(closed)[lattice.place_of] / 2
        tolls = np.where(self._forbidden, np.inf, np.maximum(tolls - tolls[0], 0))
        for toll in np.unique(tolls[tolls > 0]):
            entering += min(toll, _FORBIDDEN_TOLL) * chart.region(tolls == toll).possibly
        entering[entering > _FORBIDDEN_TOLL / 2] = np.inf
        if self._forbidden.any():  # Its far side may not have been seen.
            near = self._near_forbidden(chart)
            entering += _MISS_TOLL * near
            if reach < np.inf:
                barred = np.where(near, np.inf, 0)
                arrive, attempt = arrive + barred, None if attempt is None else attempt + barred
        query = WayQuery(
            _REFUSAL_TOLL * chart.refusals**2 / (chart.tries + 0.5),
            entering,
            arrive,
            np.full_like(arrive, np.inf) if attempt is None else attempt + entering,
            closed,
            np.inf if reach < np.inf else 2.0 * self.patience(1),
        )
        start = lattice.confined(np.array(self.spot[1]))
        way = find_way(chart.grid, chart.motion.shifts, chart.jumps, query, self.spot[0], start)
        self._way = way.tolist()
        return int(self._way.pop()[0]) if self._way else None

    def _near_forbidden(self, chart: Chart) -> Bools:
        """For each node, whether `never` has been broken within a few strides of it."""
        lattice, broken = chart.lattice, np.zeros_like(chart.visited)
        forbidden = self._forbidden
        nodes = [node for node, event in self._recent if forbidden[event]]
        nodes += chart.arrivals[forbidden[chart.steps.events]].tolist()
        broken[lattice.place_of[nodes]] = True
        reach = _BERTH * lattice.strides[~lattice.heading].mean()
        return np.asarray(chart.gaps(broken)[lattice.place_of] <= reach)

    def safest(self, action: int, allowed: Mask | None) -> int:
        """`action`, unless another allowed one is less likely to break `never`."""
        chart, open_ = self.chart, choices(allowed) if allowed else range(self.log.actions)
        if allowed and not allowed[action]:
            self._way, action = [], open_[self.below(len(open_))]
        if not (chart and self.spot and self._task.never):
            return action
        lattice, (kind, point) = chart.lattice, self.spot
        aims = point + chart.motion.shifts[:, lattice.node(kind, point)]
        risks = chart.region(self._forbidden).possibly
        risk = {each: risks[each, lattice.node(kind, aims[each].tolist())] for each in open_}
        safe = [each for each in open_ if risk[each] <= min(risk.values()) + 0.25]
        return action if action in safe else safe[self.below(len(safe))]

    def greedy(self, allowed: Mask | None, stuck: bool) -> int | None:
        """The best action, by a plan that is renewed sooner if it gets `stuck`."""
        log = self.log
        if self.chart and self._drawn > self._planned * (1 if stuck else _REPLAN):
            self._policy, self._planned = None, self._drawn
        if self._planned and not self._policy:
            self._policy = self.policy(self._planned)
        row = log.entries.rows[log.size - 1].tolist()
        return self._policy.choice(self.state, row, allowed, self.made) if self._policy else None

    def policy(self, size: int) -> PointPolicy | None:
        """The greedy policy, by the first entries of the log."""
        if not (chart := Chart.of(self.log.first(size), self.real)):
            return None
        labels = self.labels[: chart.events]
        aim = Aim(self._machine, self._world, labels, self._task.gamma, self._task.never)
        q = plan(chart, aim).astype(np.float32)
        return PointPolicy(self._machine, chart.lattice, self.log.texts, q, chart.motion.turns)

    def save(self) -> Saved:
        return {
            'counts': [self.state, self._way_state, self._drawn, self._planned, *self._levels],
            'way': [list(step) for step in self._way],
            'sought': list(self.sought),
            'made': [[*move, count] for move, count in self.made.items()],
            'real': self.real,
            'stream': self.stream.copy(),
        }

    def restore(self, saved: Saved) -> None:
        """After `adopt`."""
        self.state, self._way_state, drawn, self._planned, *self._levels = saved['counts']
        self.real, self.stream = saved['real'].copy(), saved['stream'].copy()
        if drawn:
            self.draw(drawn)
        self._way, self.sought = [list(step) for step in saved['way']], list(saved['sought'])
        self.made = Counter({tuple(row[:-1]): row[-1] for row in saved['made']})


def _events_to_goal(targets: Ints, forbidden: Bools) -> Floats:
    """By [event, state]: how many more events a goal needs after this one."""
    ahead = np.where(targets == GOAL, 0.0, np.inf)
    ahead[forbidden] = np.inf
    onward, states = (targets >= 0) & ~forbidden[:, None], np.maximum(targets, 0)
    while ((further := np.where(onward, 1 + ahead.min(axis=0)[states], ahead)) < ahead).any():
        ahead = further
    return ahead


def _unvisited(chart: Chart, far: float) -> tuple[Floats, Floats]:
    """Arriving far from all visits or at the chart's rim; and trying what moves nothing."""
    lattice = chart.lattice
    cells = lattice.cells[:, 1:]
    rim = ((cells == 0) | (cells == lattice.counts - 1))[:, ~lattice.wraps].any(axis=1)
    new = (chart.gaps(chart.visited) >= far)[lattice.place_of] | rim
    attempt = np.full_like(chart.tries, np.inf)
    for action in np.flatnonzero(chart.motion.still):
        tried = np.bincount(lattice.place_of, chart.tries[action]) > 0
        attempt[action, (chart.gaps(tried) >= far)[lattice.place_of]] = 0
    return np.tile(np.where(new, 0, np.inf), (chart.actions, 1)), attempt


def _untried(chart: Chart, far: float) -> tuple[Floats, Floats]:
    """Trying an action far from where it has been tried."""
    lattice, axes = chart.lattice, range(len(chart.lattice.axes))
    gaps = [spread(row.reshape(lattice.shape) > 0, axes, np.inf).ravel() for row in chart.tries]
    return np.full_like(chart.tries, np.inf), np.where(np.array(gaps) >= far, 0, np.inf)
