"""The point room keeps Gymnasium's contract, its walls and its task."""

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from rm_sim.points import PointRoom


@pytest.mark.parametrize('heading', [None, 'angle', 'cos-sin'])
@pytest.mark.parametrize('box_actions', [False, True])
def test_it_passes_gymnasiums_checker(heading, box_actions):
    room = PointRoom(heading=heading, box_actions=box_actions, random_starts=True, scale=640)
    check_env(room, skip_render_check=True)


def test_the_wall_is_crossed_only_at_its_door_and_the_third_place_pays():
    room, random, crossings, wins = (
        PointRoom(noise=0.3, limit=10**6),
        np.random.default_rng(0),
        0,
        0,
    )
    before, wanted = room.reset(seed=0)[0], ['a', 'b', 'c']
    for action in random.integers(4, size=20_000):
        pose, reward, ended, _, _ = room.step(action)
        assert pose in room.observation_space
        if (before[0] < 0.5) != (pose[0] < 0.5):
            share = (0.5 - before[0]) / (pose[0] - before[0])
            assert 0.4 < before[1] + share * (pose[1] - before[1]) < 0.6
            crossings += 1
        wanted = wanted[wanted[0] in room.labeler(before, action, pose, {}) :]
        assert reward == ended == (not wanted)
        before, wins = pose, wins + ended
        if ended:
            before, wanted = room.reset()[0], ['a', 'b', 'c']
    assert crossings
    assert wins
