"""The mock robot's body, and the twin that scores policies for it."""

import math
from itertools import permutations

from hypothesis import given
from hypothesis import strategies as st

from rm_learning.labeling.robot_file import load_robot
from rm_learning.ros.graphs import config_folder
from rm_sim.robot.body import HALF_DEPTH, HALF_WIDTH, STATIONS, TASK, Body
from rm_sim.robot.twin import Twin

FILE, ACTIONS = load_robot(config_folder() / 'detectors' / 'mock_robot.yaml')


def drive(body, pose):
    body.go(pose)
    errand, path = body.errand, []
    while body.errand:
        body.advance(0.1)
        path.append((body.x, body.y))
    return errand.arrived, path


def test_the_twin_has_the_detector_files_actions_and_observations():
    assert {name: goal.at for name, goal in ACTIONS.goals.items()} == STATIONS
    assert ACTIONS.names == Twin.action_names
    assert [entry.proposition for entry in FILE.observation] == [f'at_{n}' for n in STATIONS]


def test_no_drive_between_two_stations_crosses_a_third():
    for start, goal in permutations(STATIONS.values(), 2):
        drive(body := Body(), (*start, 0.0))
        arrived, path = drive(body, (*goal, 0.0))
        others = set(STATIONS.values()) - {start, goal}
        assert arrived
        assert min(math.dist(point, other) for point in path for other in others) > 0.6


@given(st.lists(st.sampled_from(list(STATIONS)), max_size=8))
def test_the_dispatcher_pays_as_the_twin_does(names):
    body = Body()
    for name in names:
        drive(body, (*STATIONS[name], 0.0))
    assert sum(body.rewards) == sum(TASK.run([f'at_{name}'] for name in names))


def test_goals_abort_outside_the_room_or_by_chance():
    assert not drive(Body(), (9.0, 0.0, 0.0))[0]
    assert not drive(body := Body(failures=1), (*STATIONS['lab'], 0.0))[0]
    assert body.station is None


def test_a_command_is_held_and_walls_stop_the_base():
    body = Body()
    body.command(5, 0.01)
    body.command(math.nan, 0)
    body.advance(60)
    assert 2 < body.x < HALF_WIDTH
    assert abs(body.y) < HALF_DEPTH
