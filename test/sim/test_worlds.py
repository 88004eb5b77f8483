import copy
import json
import random
import subprocess
import sys
from collections import Counter

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import rm_sim
from rm_learning import InputError
from rm_learning.experiments.world_contract import SolvedWorld
from rm_sim.catalogue import built_in, make_world
from rm_sim.rules import Move, Rules
from rm_sim.tables import tables_of

every_world = pytest.mark.parametrize('name', rm_sim.EPISODE_STEPS)


def make(name, **options):
    return gymnasium.make(f'rm_sim/{name}-v0', **options)


def walk(env, seed, steps=300):
    actions = random.Random(0)
    env.reset(seed=seed)
    for _ in range(steps):
        yield (step := env.step(actions.randrange(4)))
        if step[2] or step[3]:
            env.reset()


@every_world
@pytest.mark.filterwarnings('error::UserWarning')
def test_a_world_passes_the_checker_and_keeps_the_contract(name):
    env = make(name, render_mode='rgb_array')
    check_env(env.unwrapped)
    assert isinstance(env.unwrapped, SolvedWorld)
    assert env.spec.max_episode_steps == env.unwrapped.rules.episode_steps
    assert len(env.unwrapped.action_names) == env.action_space.n


@every_world
def test_steps_are_plain_values_that_another_instance_labels_from_json(name):
    labeler = make(name).unwrapped.labeler
    for observation, reward, terminated, truncated, info in walk(make(name), 0):
        assert list(map(type, (observation, reward, terminated, truncated))) == [
            int,
            float,
            bool,
            bool,
        ]
        assert list(info) == ['label']
        assert labeler(0, 0, observation, json.loads(json.dumps(info))) == frozenset(info['label'])


def test_a_seed_fixes_all_later_episodes_and_a_copy_carries_on_alike():
    env = make('symbol')
    assert list(walk(env, 5)) == list(walk(make('symbol'), np.int64(5))) != list(walk(env, 6))
    twin = copy.deepcopy(env)
    assert [env.reset() + env.step(1) for _ in range(50)] == [
        twin.reset() + twin.step(1) for _ in range(50)
    ]


def test_consecutive_seeds_slip_as_often_as_the_rules_say():
    env, cells = make('craft-bow'), Counter()
    for seed in range(10_000):
        env.reset(seed=seed)
        cells[env.unwrapped.observations[env.step(0)[0]]] += 1
    assert cells == pytest.approx({(9, 12): 9000, (10, 11): 500, (10, 13): 500}, abs=80)


@pytest.mark.parametrize(
    ('name', 'states', 'observations'),
    [
        ('vehicle', 56, 56),
        ('office-1', 108, 108),
        ('craft-bow', 441, 441),
        ('cookie', 309, 102),
        ('symbol', 558, 310),
        ('keys', 623, 213),
    ],
)
def test_worlds_have_the_published_sizes(name, states, observations):
    assert len(tables_of(built_in(name)).states) == states
    assert make(name).observation_space.n == observations


@pytest.mark.parametrize(('stops', 'reward'), [(0, 0), (1, 1), (2, 0)])
def test_the_vehicle_is_paid_only_if_it_stops_once_before_a_priority_road(stops, reward):
    env = make('vehicle')
    env.reset()
    steps = [env.step(action) for action in [0, 2, 0, 0, *[3] * stops, 1, 0, 0, 0, 0]]
    assert steps[-1][1:] == (reward, bool(reward), False, {'label': ('B',)})


def test_a_plant_ends_the_episode_unpaid():
    env = make('icarte-coffee')
    env.reset()
    env.step(1)
    assert env.step(1)[1:] == (0, True, False, {'label': ('plant',)})


def test_only_worlds_with_a_first_label_report_one():
    assert make('keys').reset()[1] == {'initial_label': ('hall',)}
    assert make('vehicle').reset()[1] == {}


@pytest.mark.parametrize('action', [-1, 4, 0.5, 'up', None, np.array([1])])
def test_an_action_out_of_range_is_refused(action):
    env = make('vehicle')
    env.reset()
    with pytest.raises(InputError, match='not one of 0 to 3'):
        env.step(action)


def test_numpy_actions_count_as_their_values():
    env = make('icarte-mail')
    moved = [(env.reset(), env.step(action)) for action in (np.array(1), np.int64(1), 1)]
    assert moved[0] == moved[1] == moved[2]


def test_misuse_is_explained():
    with pytest.raises(gymnasium.error.ResetNeeded):
        make('vehicle').step(0)
    with pytest.raises(InputError, match='task=PATH'):
        make('grid')
    with pytest.raises(InputError, match='no render mode'):
        make('vehicle', render_mode='ansi')


class Endless(Rules):
    chance = 1

    def starts(self):
        return [Move(1, 0)]

    def moves(self, state, action):
        return [Move(self.chance, state + 1)]


def test_rules_that_cannot_be_tabulated_are_refused(monkeypatch):
    monkeypatch.setattr('rm_sim.tables.MAX_STATES', 100)
    with pytest.raises(InputError, match='limit of 100 states'):
        make_world(Endless())
    monkeypatch.setattr(Endless, 'chance', 0.9)
    with pytest.raises(InputError, match=r'\(0, 0\) add up to 0.9'):
        make_world(Endless())


def test_pygame_loads_only_for_a_picture_and_prints_nothing():
    script = (
        'import sys, gymnasium; env = gymnasium.make("rm_sim:rm_sim/keys-v0", '
        'render_mode="rgb_array"); env.reset(); env.step(0); print("pygame" in sys.modules); '
        'env.render()'
    )
    assert subprocess.check_output([sys.executable, '-c', script], text=True) == 'False\n'


@pytest.mark.parametrize('name', ['vehicle', 'office-1', 'craft-bow', 'keys'])
def test_the_picture_follows_the_agent(name):
    env = make(name, render_mode='rgb_array')
    env.reset(seed=0)
    before = env.render()
    env.step(0)
    assert 0 < (env.render() != before).any(axis=2).mean() < 0.02
    assert make(name).render() is None


def test_rooms_out_of_sight_are_dimmed():
    env = make('cookie', render_mode='rgb_array')
    env.reset(seed=0)
    hall, east = (8 * 28 + 14, 4 * 28 + 14), (6 * 28 + 14, 9 * 28 + 14)
    from_hall = env.render().sum(axis=2)
    for _ in range(8):
        env.step(1)
    from_east = env.render().sum(axis=2)
    assert from_hall[hall] > 1.5 * from_east[hall]
    assert from_east[east] > 1.5 * from_hall[east]


def test_human_mode_puts_the_picture_in_a_window():
    with make('vehicle', render_mode='human') as env:
        env.reset()
        import pygame

        assert pygame.display.get_surface().get_size() == (473, 473)


def test_the_perfect_machine_of_keys_knows_where_the_keys_are():
    env, actions = make('keys').unwrapped, random.Random(0)
    lying = {
        1: ['north', 'south'],
        2: ['north'] * 2,
        3: ['south'] * 2,
        4: ['south'],
        5: ['north'],
        6: [],
    }
    met = set()
    for seed in range(12):
        env.reset(seed=seed)
        state = env.machine.initial
        for _ in range(3000):
            observation, _, terminated, _, info = env.step(actions.randrange(4))
            state = env.machine.step(state, info['label'])[0]
            view = env.observations[observation]
            if (room := env.rules.room[view.cell]) in ('north', 'south'):
                assert len(view.things) == lying[state].count(room)
                met.add(state)
            if terminated:
                break
    assert met == set(lying)
