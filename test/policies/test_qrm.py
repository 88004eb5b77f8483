import numpy as np
import pytest

from rm_learning import Edge, Guard, RewardMachine
from rm_learning.compiled import random_stream
from rm_learning.policies.contract import Hypothesis, Task
from rm_learning.policies.history import History
from rm_learning.policies.tabular.qrm import (
    QrmActor,
    QrmOptions,
    epsilon_greedy,
    label_effects,
    qrm_update,
)

A, B = frozenset('a'), frozenset('b')
A_THEN_B = RewardMachine(2, [Edge(0, Guard.parse('a'), 1), Edge(1, Guard.parse('b'), 1, 1, True)])


def updated(label, state, reward, terminated, counterfactual=True):
    """One full-size step from row 0 to row 1, whose two states are worth 10 and 20."""
    q = np.array([[[0.0], [0.0]], [[10.0], [20.0]]])
    effects = label_effects(A_THEN_B, label, counterfactual)
    qrm_update(q, effects, 0, 0, 1, state, reward, terminated, 1.0, 0.5)
    return q[0, :, 0].tolist()


def test_every_state_bootstraps_from_its_own_successor():
    assert updated(A, 0, 3.0, False) == [3 + 10, 10]
    assert updated(A, 0, 3.0, False, counterfactual=False) == [13, 0]


def test_an_ending_holds_only_for_the_states_whose_edge_ends():
    assert updated(B, 1, 1.0, True) == [5, 1]
    assert updated(B, 0, 0.0, False) == [5, 1]


def test_an_ending_that_no_edge_explains_holds_for_all_states():
    assert updated(A, 0, 0.0, True) == [0, 0]


def test_ties_fall_at_random_and_epsilon_reaches_every_action():
    q, stream = np.array([[[1.0, 0.0, 1.0]]]), random_stream(0)
    assert {epsilon_greedy(q, 0, 0, 0.0, stream) for _ in range(50)} == {0, 2}
    assert {epsilon_greedy(q, 0, 0, 1.0, stream) for _ in range(50)} == {0, 1, 2}


@pytest.mark.parametrize(('transfer', 'values'), [(True, [0, 0, 1]), (False, [0, 0, 0])])
def test_only_equivalent_states_inherit_q_functions(transfer, values):
    options = QrmOptions(alpha=1, initial_value=0, transfer=transfer)
    actor = QrmActor(Task(1), History(), options)
    actor.adopt(Hypothesis(A_THEN_B))
    actor.begin('here', frozenset())
    actor.observe(0, 'there', B, 0.0, False)
    longer = [
        Edge(0, Guard.parse('c'), 1),
        Edge(1, Guard.parse('a'), 2),
        Edge(2, Guard.parse('b'), 2, 1, True),
    ]
    actor.adopt(Hypothesis(RewardMachine(3, longer)))
    assert actor.save()['q'][0, :, 0].tolist() == values


def test_truncation_bootstraps_and_termination_does_not():
    from rm_learning import train
    from rm_learning.experiments.checkpoint import read_checkpoint
    from toy_envs import Treadmill, array_labeler

    class Final(Treadmill):
        def step(self, action):
            return (*super().step(action)[:2], True, False, {})

    for env, value in (Treadmill(), 10), (Final(), 1):
        run = train(env, array_labeler, method='jirp-paper', steps=3000, episode_limit=5)
        q = read_checkpoint(run.folder / 'checkpoint.npz')['actor']['q']
        assert q.max() == pytest.approx(value, 0.001)
