import gymnasium
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rm_learning
from rm_learning.methods.baselines import HRL, QAS, Q
from rm_learning.policies.contract import Hypothesis, MachinePolicy, Task
from rm_learning.policies.history import History
from rm_learning.policies.tabular import hrl, qas
from toy_envs import Corridor, Treadmill, corridor_labeler

LABELS = st.lists(st.frozensets(st.sampled_from('abc')), max_size=12)


def actor_after(method, *episodes, **options):
    actor = method.actor(Task(2), History(), method.options(**options))
    actor.adopt(Hypothesis())
    for labels in episodes:
        actor.begin(0, frozenset())
        for label in labels:
            actor.observe(actor.act(), 0, frozenset(label), 0.0, False)
    return actor


def corridor_time(run):
    env, agent = Corridor(), run.agent()
    agent.reset(env.reset()[0])
    while True:
        cell, reward, terminated, truncated, _ = env.step(agent.act())
        agent.observe(cell, corridor_labeler(None, None, cell, {}))
        if terminated or truncated:
            return env.age if reward else None


@pytest.mark.parametrize(
    ('method', 'options', 'time'),
    [('q', {}, None), ('qas', {}, 6), ('hrl', {'remember': True}, 6)],
)
def test_only_a_baseline_with_memory_fetches_the_key_first(method, options, time):
    run = rm_learning.train(
        Corridor(), corridor_labeler, method=method, steps=6000, out=False, **options
    )
    assert corridor_time(run) == time
    assert isinstance(run.greedy, MachinePolicy)


@pytest.mark.parametrize('method', [Q, QAS])
@pytest.mark.parametrize(('terminated', 'value'), [(False, 10), (True, 1)])
def test_a_cut_bootstraps_and_a_termination_does_not(method, terminated, value):
    actor = method.actor(Task(1), History(), method.options(alpha=1))
    for _ in range(200):
        actor.begin(0, frozenset())
        actor.observe(0, 0, frozenset(), 1.0, terminated)
    assert actor.save()['table']['q'].item() == pytest.approx(value)


@pytest.mark.parametrize(('terminated', 'value'), [(False, 10), (True, 1 + 0.9 + 0.81)])
def test_the_controller_is_paid_for_an_option_that_the_episode_cuts_short(terminated, value):
    actor = actor_after(HRL, ['a'], controller_alpha=1)
    for _ in range(200):
        actor.begin(0, frozenset())
        for step in range(3):
            actor.observe(0, 0, frozenset(), 1.0, terminated and step == 2)
    assert actor.save()['controller'][0].item() == pytest.approx(value)


def test_a_new_option_starts_with_what_all_earlier_steps_would_have_taught_it():
    saved = actor_after(HRL, ['', 'a', '', 'a', '', 'b'], alpha=1, epsilon=1).save()
    _, new, spare = saved['table']['q'][0]
    assert sorted(new == spare) == [False, True]
    assert new.max() == 1


@given(st.lists(LABELS, min_size=1, max_size=4))
def test_the_memory_of_qas_is_the_set_of_propositions_seen(episodes):
    machine = actor_after(QAS, *episodes).policy().machine
    prefixes = [labels[:end] for labels in episodes for end in range(len(labels) + 1)]
    pairs = {(machine.state_after(prefix), frozenset().union(*prefix)) for prefix in prefixes}
    assert len(pairs) == len(machine) == len({seen for _, seen in pairs})


@pytest.mark.parametrize(('method', 'module'), [(QAS, qas), (HRL, hrl)])
def test_memory_stops_growing_at_the_limit_of_a_machine(method, module, monkeypatch):
    monkeypatch.setattr(module, 'MAX_STATES', 3)
    random = np.random.default_rng(0)
    labels = [{name for name in 'abcde' if random.random() < 0.3} for _ in range(300)]
    actor = actor_after(method, labels)
    assert len(actor.policy().machine) <= 3
    assert len(actor.save()['sets' if method is QAS else 'contexts']) == 3


@pytest.mark.parametrize('method', ['q', 'qas', 'hrl'])
def test_a_baseline_runs_where_no_proposition_ever_holds(method):
    env = gymnasium.wrappers.TimeLimit(Treadmill(), 5)
    run = rm_learning.train(env, lambda *_: (), method=method, steps=22, out=False)
    assert len(run.greedy.machine) == 1
    assert len(run.traces) == 5
