"""The world model and the planner, on worlds small enough to solve by hand or densely."""

import json
import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rm_learning.machine import Outcome
from rm_learning.policies.planner import Planner
from rm_learning.policies.world_model import TARGET, WorldModel

GAMMA = 0.9


def pays_on_goal(state, event):
    return Outcome(state, 1.0, True) if event == 'goal' else Outcome(state)


def planner_for(rule=pays_on_goal, states=1, unknown=0.0, actions=2, pooled=False):
    planner = Planner(WorldModel(actions, pooled=pooled), GAMMA)
    planner.adopt(states, rule, unknown)
    return planner


def teach(planner, source, action, target, event='', ended=False, times=1):
    model = planner.model
    for _ in range(times):
        places = model.number(source), model.number(target)
        planner.record(places[0], action, places[1], model.events[event], ended)


def q_values(planner, observation, state=0):
    assert planner.plan(10**9)
    return planner.q_values(state, planner.model.number(observation)).tolist()


def chance(model, source, action, target):
    tables = model.tables
    matching = (tables.outcomes[:, 0] == model.number(source)) & (
        tables.outcomes[:, TARGET] == model.number(target)
    )
    return tables.chances[1:, action][matching[1:]].sum()


@settings(max_examples=25)
@given(st.integers(0, 10**6), st.sampled_from([0.0, -30.0, 10.0]))
def test_incremental_values_equal_those_of_dense_value_iteration(seed, unknown):
    rng = random.Random(seed)
    edges = {
        (state, event): Outcome(rng.randrange(3), rng.choice([0, 0, 1, -1]), rng.random() < 0.1)
        for state in range(3)
        for event in 'abc'
    }
    planner = planner_for(lambda *edge: edges[edge], 3, unknown)
    seen = {}
    for _ in range(150):
        source, action = rng.randrange(80), rng.randrange(2)
        if len(outcomes := seen.setdefault((source, action), [])) < 8:
            outcomes.append((rng.randrange(80), rng.choice('abc')))
            teach(planner, source, action, *outcomes[-1])
            planner.plan(rng.randrange(20))
    q = np.full((3, 80, 2), unknown)
    for _ in range(150):
        values = q.max(axis=2).tolist()
        for (source, action), outcomes in seen.items():
            for state in range(3):
                steps = [(*edges[state, event], target) for target, event in outcomes]
                q[state, source, action] = sum(
                    reward + GAMMA * (not ends) * values[following][target]
                    for following, reward, ends, target in steps
                ) / len(steps)
    for source, _ in seen:
        assert q_values(planner, source, 1) == pytest.approx(q[1, source], abs=1e-3)


def test_a_state_leaves_out_the_events_that_it_rules_out():
    def rule(state, event):
        return None if state and event != 'goal' else pays_on_goal(state, event)

    planner = planner_for(rule, states=2, unknown=-5)
    teach(planner, 'hall', 0, 'exit', 'goal')
    teach(planner, 'hall', 0, 'pit', 'fall', ended=True, times=3)
    teach(planner, 'hall', 1, 'pit', 'fall', ended=True)
    assert q_values(planner, 'hall', 0) == [0.25, 0]
    assert q_values(planner, 'hall', 1) == [1, -5]


def test_an_ending_that_a_label_explains_is_left_to_the_machine():
    def rule(state, event):
        if event == 'door':
            return Outcome(1, 1.0, True) if state else Outcome(0)
        return Outcome(1)

    planner = planner_for(rule, states=2, actions=1)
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
    assert not planner.plan(10)
    assert planner.greedy()[0, :500].all()


def test_the_greedy_policy_can_leave_optimism_out_and_changes_nothing():
    planner = planner_for(unknown=10)
    teach(planner, 'hall', 1, 'exit', 'goal')
    before = repr(planner.save())
    assert (planner.greedy()[0, 0], planner.greedy(unknown=0)[0, 0]) == (0, 1)
    assert repr(planner.save()) == before


def test_refreshing_asks_the_rule_again():
    prize = [1.0]
    planner = planner_for(lambda state, event: Outcome(0, prize[0]), actions=1)
    teach(planner, 'here', 0, 'here')
    assert q_values(planner, 'here') == pytest.approx([10], rel=1e-4)
    prize[0] = 2.0
    planner.refresh()
    assert q_values(planner, 'here') == pytest.approx([20], rel=1e-4)


@pytest.fixture
def ring():
    """Two hundred places, in which a step left or right goes the other way one time in five."""
    planner = planner_for(pooled=True)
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


def test_observations_and_events_of_any_shape_are_stored_as_json():
    planner = planner_for()
    event = (frozenset({'b', 'a'}), frozenset())
    teach(planner, (1, ('x', 2.5)), 0, 'there', event)
    teach(planner, 'there', 1, 7, 'goal')
    saved = planner.save()
    for key in ('observations', 'events'):
        saved['model'][key] = json.loads(json.dumps(saved['model'][key]))
    copy = Planner(WorldModel(2, pooled=False), GAMMA)
    copy.restore(saved, pays_on_goal)
    for each in (planner, copy):
        teach(each, (1, ('x', 2.5)), 0, 'there', event)
    assert repr(copy.save()) == repr(planner.save())
    assert q_values(copy, (1, ('x', 2.5))) == [GAMMA, 0]
