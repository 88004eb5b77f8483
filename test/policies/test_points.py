"""What a chart makes of recorded points."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from rm_learning import InputError
from rm_learning.policies.points.chart import Chart
from rm_learning.policies.points.lattice import Axis, Lattice, spread
from rm_learning.policies.points.log import PointLog
from rm_learning.policies.points.walls import is_blocked

MOVES = np.array([(1, 0), (0, 1), (-1, 0), (0, -1)], float)
SEEDS = st.integers(0, 10**6)
FEW = settings(max_examples=10)


def chart_of(start, move, seed=0, label=lambda _: '', steps=600):
    """After random actions, where `move(point, action, random)` is the next point."""
    log, random, point = PointLog(len(MOVES)), np.random.default_rng(seed), np.array(start, float)
    log.add(tuple(point.tolist()), None)
    for action in random.integers(len(MOVES), size=steps).tolist():
        point = move(point, action, random)
        log.add(tuple(point.tolist()), None, (action, frozenset(label(point)), 0.0, False))
    return Chart.of(log.first(log.size), np.ones(len(point), bool))


def in_a_box(point, action, random):
    """Steps of about 1 within 5 of the origin. A wall at x = 0 reaches up to y = 0."""
    target = point + MOVES[action] + random.normal(0, 0.05, 2)
    stopped = np.abs(target).max() > 5 or (point[0] * target[0] < 0 and point[1] < 0)
    return point if stopped else target


def shift_of(chart, action, point):
    """In the observation's own units."""
    lattice = chart.lattice
    cells = chart.motion.shifts[action, lattice.node(*lattice.locate(point))]
    return cells * [axis.cell for axis in lattice.axes]


@given(st.tuples(st.floats(0, 4), st.floats(0, 6)))
def test_corners_interpolate_a_point_and_the_heaviest_is_nearest(point):
    lattice = Lattice([Axis((0,), nodes=5), Axis((1,), nodes=7)], np.zeros((1, 0)))
    nodes, weights = map(np.array, zip(*lattice.corners(0, point), strict=True))
    assert weights @ lattice.cells[nodes, 1:] == pytest.approx(point)
    assert weights[nodes == lattice.node(0, point)].sum() == pytest.approx(weights.max())


@given(arrays(bool, (1, 5, 6)).filter(np.any))
def test_spread_is_the_taxi_distance_to_the_nearest_mark(marks):
    cells = np.argwhere(np.ones_like(marks))
    distances = np.abs(cells[:, None] - np.argwhere(marks)).sum(axis=2).min(axis=1)
    assert spread(marks, [0, 1], np.inf).ravel().tolist() == distances.tolist()


@FEW
@given(SEEDS, st.floats(-3, 4), st.floats(-100, 100))
def test_moves_are_learnt_in_any_units(seed, power, offset):
    scale, low = 10**power, offset * 10**power

    def move(point, action, random):
        return low + scale * in_a_box((point - low) / scale, action, random)

    chart = chart_of([low + scale] * 2, move, seed)
    for action, meant in enumerate(MOVES):
        assert shift_of(chart, action, [low + scale] * 2) / scale == pytest.approx(meant, abs=0.1)


@FEW
@given(SEEDS)
def test_a_wall_of_no_thickness_is_found_and_so_is_the_way_round(seed):
    chart = chart_of([1, 1], in_a_box, seed, steps=3000)

    def blocked(*point):
        start = np.array(chart.lattice.locate(point)[1])
        shift = chart.motion.shifts[0, chart.lattice.node(0, start)]
        return is_blocked(chart.grid, chart.walls.closed(), 0, start, shift, np.empty(2))

    assert blocked(-0.5, -3)
    assert not blocked(-0.5, 3)
    assert not blocked(2, -3)


@FEW
@given(SEEDS)
def test_a_slip_is_no_wall(seed):
    def move(point, action, random):
        return point + MOVES[random.integers(4) if random.random() < 0.2 else action] * 0.37

    assert not chart_of([0, 0], move, seed).walls.closed().any()


@FEW
@given(SEEDS, arrays(float, (4, 2), elements=st.floats(-1, 1)))
def test_a_goal_leads_to_its_place_from_anywhere(seed, nudges):
    goals = 5 * MOVES + nudges
    chart = chart_of([0, 0], lambda _, a, random: random.normal(goals[a], 0.05), seed, steps=80)
    assert shift_of(chart, 1, [2.0, -1.0]) == pytest.approx(goals[1] - [2, -1], abs=0.3)
    assert not chart.walls.closed().any()


@pytest.mark.parametrize(('low', 'period'), [(-math.pi, math.tau), (0, math.tau), (-180, 360)])
def test_an_angle_comes_round(low, period):
    def move(point, action, random):
        turned = point[1] + MOVES[action, 1] * period / 10 * random.uniform(0.9, 1.1)
        return np.array([point[0] + MOVES[action, 0] * 0.7, (turned - low) % period + low])

    line, angle = chart_of([0, 0], move).lattice.axes
    assert (line.wraps, angle.wraps) == (False, True)
    assert angle.cell * angle.nodes == pytest.approx(period)


def test_a_narrow_label_makes_its_axis_finer():
    def cells(width):
        chart = chart_of([1, 1], in_a_box, 0, lambda p: 'a' * bool(0 < p[0] - 1 < width), 2000)
        return [axis.cell for axis in chart.lattice.axes]

    assert cells(0.4)[0] < cells(4)[0]


def test_too_many_kinds_and_uneven_observations_are_refused():
    log = PointLog(1)
    log.add((0.5, 'start'), None)
    for step in range(70):
        log.add((step / 7, f'room {step}'), None, (0, frozenset(), 0.0, False))
    with pytest.raises(InputError, match='jirp-deep'):
        Chart.of(log.first(log.size), np.array([True, False]))
    with pytest.raises(InputError, match='one length'):
        log.add((0.5,), None)
