"""Prizes are evened out only while their values do not recur."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rm_learning.inference.rewards.labels_alone import labels_alone
from rm_learning.machine import Trace

GOAL = frozenset({'goal'})


def last_rewards(prizes):
    traces = [Trace((frozenset(), GOAL), (0.0, prize), True) for prize in prizes]
    return [trace.rewards[-1] for trace in labels_alone(traces)]


def test_a_prize_that_never_recurs_counts_as_the_mean():
    assert last_rewards([0.2, 0.5, 0.0, 0.8]) == [0.5, 0.5, 0.0, 0.5]


@given(st.lists(st.floats(0, 10), max_size=8))
def test_prizes_keep_their_sum_and_those_that_recur_their_values(prizes):
    assert sum(last_rewards(prizes)) == pytest.approx(sum(prizes))
    assert last_rewards(2 * prizes) == 2 * prizes
