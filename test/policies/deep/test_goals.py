"""Which skill a machine state calls for, and what comes before it."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from rm_learning import RewardMachine
from rm_learning.machine import Guard
from rm_learning.machine.shapes import LARGE, numbers_of
from rm_learning.methods.observations import freeze

pytest.importorskip('torch')

from rm_learning.policies.deep.skills.events import Events
from rm_learning.policies.deep.skills.goals import LOST, NO_GOAL, WON, Goals

pytestmark = pytest.mark.deep


def goals_after(episodes, formula, never=None):
    """Each episode is words, and a word's letters are the propositions of a label."""
    events = Events()
    for episode in episodes:
        before = held = 0
        for word in episode.split():
            after = events.number(frozenset(word.strip('.')))
            events.note(before, after, held)
            before, held = after, held | events.bits[after]
    machine = RewardMachine.from_formula(formula)
    return events, machine, Goals.of(events, machine, 0.0, never and Guard.parse(never))


def words(events, goals, goal, outcome):
    labels = zip(events.numbers.items_seen, goals.outcomes[goal], strict=True)
    return {''.join(sorted(label)) for label, each in labels if each == outcome}


def test_a_state_seeks_progress_and_shuns_what_spoils_or_is_forbidden():
    events, machine, goals = goals_after(['a . b . c . d'] * 9, 'F(a & X F b) & G !c', 'd')
    first, second = (goals.of_state[machine.state_after(past)] for past in ([], [frozenset('a')]))
    assert [words(events, goals, goal, WON) for goal in (first, second)] == [{'a'}, {'b'}]
    assert words(events, goals, first, LOST) == {'c', 'd'}


def test_a_rare_short_cut_does_not_hide_the_usual_way():
    events, machine, goals = goals_after(['a . b'] * 20 + ['ab'], 'F(a & F b)')
    assert words(events, goals, goals.of_state[machine.initial], WON) == {'a', 'ab'}


def test_a_state_whose_events_have_never_come_has_no_goal():
    _, machine, goals = goals_after(['a'], 'F b')
    assert goals.of_state[machine.initial] == NO_GOAL


def test_what_has_always_come_first_is_sought_first():
    events, machine, goals = goals_after(['k . x . d . g', 'k . d . g'], 'F g')
    key, door, goal = (events.propositions[name] for name in 'kdg')
    wanted = [goals.of_state[machine.initial]]
    helds = 0, 1 << key, 1 << key | 1 << door
    steps = [goals.first_steps(wanted, held, 0) for held in helds]
    assert steps == [[1 + key], [1 + door], [1 + goal]]


def test_a_lasting_fact_that_was_lost_is_sought_again():
    events, machine, goals = goals_after(['k kd', 'k . k kd d'], 'F d')
    key = events.propositions['k']
    assert goals.first_steps([goals.of_state[machine.initial]], 1 << key, 0) == [1 + key]


@given(
    st.sampled_from(['u1', 'i2', 'f4', '?']).flatmap(
        lambda kind: arrays(kind, st.sampled_from([(3,), (LARGE + 1,), (40, 30, 2)]))
    )
)
def test_packing_keeps_every_number_in_order(array):
    frozen = freeze({'a': 2, 'b': array.T, 'c': 'zlib: text'}, packing=True)
    np.testing.assert_array_equal(numbers_of(frozen), [2, *array.T.ravel()])
