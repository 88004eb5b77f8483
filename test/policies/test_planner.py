"""The world model and the planner, on worlds small enough to solve by hand or densely."""

import json
import random
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rm_learning.machine import Edge, Guard, Outcome, RewardMachine, as_label, from_table
from rm_learning.policies.model.world_model import TARGET, WorldModel
from rm_learning.policies.planning.planner import Planner

GAMMA = 0.9


GOAL = RewardMachine(1, [Edge(0, Guard.parse('goal'), 0, 1, True)])


def planner_for(machine=GOAL, actions=2):
    planner = Planner(WorldModel(actions), GAMMA)
    planner.adopt(machine)
    return planner


def teach(planner, source, action, target, event='', ended=False, times=1):
    model = planner.model
    for _ in range(times):
        places = model.number(source), model.number(target)
        number = model.event(*places, as_label(event), GOAL.propositions)
        planner.record(places[0], action, places[1], number, ended)


def q_values(planner, observation, state=0):
    planner.plan(10**9)
    return planner.q_values(state, planner.model.number(observation)).tolist()


def chance(model, source, action, target):
    tables = model.tables
    matching = (tables.outcomes[:, 0] == model.number(source)) & (
        tables.outcomes[:, TARGET] == model.number(target)
    )
    return tables.chances[1:, action][matching[1:]].sum()


@settings(max_examples=20)
@given(st.integers(0, 10**6))
def test_incremental_values_equal_those_of_dense_value_iteration(seed):
    rng = random.Random(seed)
    machine = from_table(
        [
            {
                as_label(name): Outcome(
                    rng.randrange(3), rng.choice([0, 1, -1]), rng.random() < 0.1
                )
                for name in ('a', 'b', '')
            }
            for _ in range(3)
        ]
    )
    planner = planner_for(machine)
    steps = {
        (rng.randrange(80), rng.randrange(2)): (rng.randrange(80), rng.choice(['a', 'b', '']))
        for _ in range(150)
    }
    for (source, action), (target, name) in steps.items():
        teach(planner, source, action, target, name)
        planner.plan(rng.randrange(20))
    q = np.full((3, 80, 2), planner.scale.worst)
    for _ in range(150):
        values = q.max(axis=2).tolist()
        for ((source, action), (target, name)), state in product(steps.items(), range(3)):
            following, reward, ends = machine.outcome(state, as_label(name))
            q[state, source, action] = reward + GAMMA * (not ends) * values[following][target]
    for source, _ in steps:
        assert q_values(planner, source, 1) == pytest.approx(q[1, source], abs=0.03)


def test_an_ending_that_a_label_explains_is_left_to_the_machine():
    edges = [Edge(0, Guard.parse('key'), 1), Edge(1, Guard.parse('door'), 1, 1, True)]
    planner = planner_for(RewardMachine(2, edges), actions=1)
    teach(planner, 'hall', 0, 'porch', 'door', ended=True, times=7)
    teach(planner, 'porch', 0, 'hall', 'key')
    assert q_values(planner, 'hall', 0) == pytest.approx([GAMMA**2])


def test_an_ending_that_no_label_explains_is_kept_in_the_model():
    planner = planner_for(actions=1)
    teach(planner, 'bridge', 0, 'bank', ended=None, times=3)
    teach(planner, 'bridge', 0, 'bank', ended=False, times=3)
    teach(planner, 'bridge', 0, 'bank', ended=True)
    teach(planner, 'bank', 0, 'home', 'goal', ended=True)
    assert q_values(planner, 'bridge') == pytest.approx([0.75 * GAMMA])


def test_a_reward_five_hundred_steps_away_still_guides():
    planner = planner_for()
    for cell in range(500):
        teach(planner, cell, 0, max(cell - 1, 0))
        teach(planner, cell, 1, cell + 1, 'goal' if cell == 499 else '')
    assert planner.plan(10) == 10
    assert planner.final_values().argmax(axis=2)[0, :500].all()


def test_the_greedy_policy_shuns_untried_actions_and_asking_for_it_changes_nothing():
    planner = planner_for(RewardMachine(1, [Edge(0, Guard.parse('true'), 0, -1)]))
    teach(planner, 'hall', 1, 'exit', ended=True)
    before = repr(planner.save())
    assert planner.final_values().argmax(axis=2)[0, 0] == 1
    assert repr(planner.save()) == before


def test_random_propositions_do_not_multiply_outcomes_unless_the_machine_reads_them():
    planner, rng = planner_for(actions=1), random.Random(0)
    for step in range(1280):
        noise = {name for name in 'abcdefghij' if rng.random() < 0.5}
        teach(planner, 'here', 0, 'there', noise | ({'goal'} if step % 4 == 0 else set()), True)
    assert len(planner.model.events) < 16
    assert q_values(planner, 'here') == pytest.approx([0.25])


@pytest.fixture
def ring():
    """Two hundred places, in which a step left or right goes the other way one time in five."""
    planner = planner_for()
    for place in range(200):
        for action, way in enumerate((-1, 1)):
            for turn in range(5):
                light = 'lit' if (place + turn) % 2 else ''
                teach(planner, place, action, (place + way * (1 if turn else -1)) % 200, light)
    return planner


def test_a_pair_tried_once_is_expected_to_slip_as_the_others_do(ring):
    teach(ring, 'new', 0, 'left')
    teach(ring, 'new', 1, 'right')
    assert chance(ring.model, 'new', 0, 'right') == pytest.approx(0.2, abs=0.02)
    assert ring.model.noise == pytest.approx(0.2, abs=0.01)


def test_a_pair_whose_counts_contradict_the_pool_keeps_its_own_chances(ring):
    teach(ring, 'rail', 1, 'right')
    teach(ring, 'rail', 0, 'left', times=128)
    assert chance(ring.model, 'rail', 0, 'left') > 0.999


def test_observations_of_any_shape_are_stored_as_json():
    planner = planner_for()
    event = {'b', 'a'}
    teach(planner, (1, ('x', 2.5)), 0, 'there', event)
    teach(planner, 'there', 1, 7, 'goal')
    saved = planner.save()
    for key in ('observations', 'events'):
        saved['model'][key] = json.loads(json.dumps(saved['model'][key]))
    copy = Planner(WorldModel(2), GAMMA)
    copy.restore(saved, GOAL)
    for each in (planner, copy):
        teach(each, (1, ('x', 2.5)), 0, 'there', event)
    assert repr(copy.save()) == repr(planner.save())
    assert q_values(copy, (1, ('x', 2.5))) == [GAMMA, 0]
