import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rm_learning import InputError
from rm_learning.policies.deep.inputs import MAX_LABELS, Encoder, LabelWindow, ObservationWindow


def dense(inputs, width):
    return np.bincount(inputs.columns, inputs.values, width).tolist()


def after(memory, steps):
    inputs = memory.reset(*steps[0])
    for step in steps[1:]:
        inputs = memory.observe(*step)
    assert len(inputs.columns) == len(inputs.values) == memory.slots
    return dense(inputs, memory.width)


def test_integers_are_one_hot_reals_stay_and_text_is_left_out():
    encoder = Encoder([3, 0, 2])
    assert dense(encoder((2, ('go left', (-0.5, 0)))), 7) == [1, 0, 0, 1, -0.5, 1, 0]


@given(st.integers(-50, 50), st.integers(1, 9))
def test_consecutive_integers_get_their_own_columns_wherever_they_start(start, size):
    encoder = Encoder([size])
    columns = {encoder(number).columns[1] for number in range(start, start + size)}
    assert columns == set(range(1, size + 1))


@pytest.mark.parametrize(
    'observation', [(1,), (1, 2, 3), (1, math.nan), (1, math.inf), (1, 1e300), (math.inf, 1), None]
)
def test_an_observation_that_would_poison_the_networks_is_refused(observation):
    with pytest.raises(InputError, match='should be 2 finite numbers'):
        Encoder([3, 0])(observation)


@pytest.mark.parametrize(('features', 'message'), [([], 'Box'), ([10**9], 'limit of 100,000')])
def test_unknown_or_huge_observation_spaces_are_refused(features, message):
    with pytest.raises(InputError, match=message):
        Encoder(features)


def test_the_observation_window_holds_the_newest_first_and_nothing_from_before_the_start():
    memory = ObservationWindow(Encoder([0]), 3)
    assert after(memory, [(x, None) for x in (2.0, 3.0, 4.0, 5.0)]) == [1, 5, 1, 4, 1, 3]
    assert after(memory, [(7.0, None)]) == [1, 7, 0, 0, 0, 0]


def test_the_label_window_skips_empty_labels_and_repeats():
    memory = LabelWindow(Encoder([1]), 2, [])

    def seen(*labels):
        return after(memory, [(0, frozenset(label)) for label in labels])

    assert seen('c', 'a', '', 'a', 'b', 'b', '') == seen('a', 'b')
    assert seen('b', 'a') != seen('a', 'b') != seen('b')


def test_labels_past_the_limit_share_the_last_column():
    known = []
    memory = LabelWindow(Encoder([1]), 1, known)
    columns = [memory.observe(0, frozenset([str(n)])).columns[-1] for n in range(100)]
    assert len(set(columns)) == len(known) == MAX_LABELS
    assert max(columns) == columns[-1] == memory.width - 1
