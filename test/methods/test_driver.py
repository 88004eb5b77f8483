"""Starts, steps, endings and discards, without processes."""

import gymnasium
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rm_learning
from rm_learning import InputError, Trace
from rm_learning.machine import Step
from rm_learning.methods.baselines import QAS
from rm_learning.methods.driver import Driver, Observer
from rm_learning.policies.contract import Hypothesis, Task
from rm_learning.policies.history import History

STEPS = st.builds(
    Step,
    st.integers(0, 1),
    st.integers(0, 3),
    st.frozensets(st.sampled_from('ab')),
    st.just(1.0),
    duration=st.none(),
    mask=st.sampled_from([None, (True, False), (False, True)]),
)
EPISODES = st.lists(st.tuples(st.lists(STEPS, max_size=4), st.booleans()), max_size=5)


def live_driver():
    driver = Driver(QAS, Task(2), QAS.options(), History(), Hypothesis(), live=True)
    driver.prime()
    return driver


def play(driver, steps):
    driver.start(0, frozenset())
    for step in steps:
        driver.act()
        driver.step(step)
    driver.end()


@given(EPISODES)
def test_a_discarded_episode_leaves_nothing_behind(episodes):
    first, second = live_driver(), live_driver()
    for steps, discarded in episodes:
        play(first, steps)
        if discarded:
            first.discard()
        else:
            play(second, steps)
    for driver in first, second:
        play(driver, [])
    assert first.history.traces() == second.history.traces()
    assert repr(first.actor.save()) == repr(second.actor.save())


def test_observers_hear_each_ending_once_and_every_step_that_they_ask_for():
    class Notes(Observer):
        def stepped(self):
            heard.append(driver.history.steps)
            return (driver.history.steps // 333 + 1) * 333

        def ended(self):
            heard.append('end')

    driver, heard = live_driver(), []
    driver.observers.append(Notes())
    play(driver, [Step(0, 0, frozenset())] * 1000 + [Step(0, 0, frozenset(), terminated=True)])
    driver.follow('end', Step(0, 0, frozenset(), success=True))
    assert {333, 666, 999} <= set(heard)
    assert heard.count('end') == 1
    assert driver.history.current().success


class Judged(gymnasium.Wrapper):
    def step(self, action):
        *returned, info = self.env.step(action)
        return *returned, {**info, 'is_success': float(returned[1] > 0)}


def test_confidences_and_verdicts_reach_the_traces_and_their_file():
    def labeler(observation, action, next_observation, info):
        return {'noise': 0.25, 'never': 0} | dict.fromkeys(info['label'], 0.75)

    env = Judged(gymnasium.make('rm_sim:rm_sim/vehicle-v0'))
    run = rm_learning.train(env, labeler, method='q', steps=900, out='run')
    assert rm_learning.load_traces('run') == run.traces
    for trace in run.traces[:-1]:
        assert trace.success is (trace.rewards[-1] > 0)
        for label, confidences in zip(trace.labels, trace.confidences, strict=True):
            assert confidences == {'noise': 0.25} | dict.fromkeys(label, 0.75)
    agent = run.agent()
    agent.reset(0)
    agent.observe(1, {'noise': 0.25})
    assert env.action_space.contains(agent.act())


def test_a_label_holds_what_is_more_likely_than_not():
    trace = Trace.of([{'a': 0.5, 'b': 0.51, 'c': 1.0, 'd': True, 'e': 0}, ['f']], success=True)
    assert trace.labels == (frozenset('bcd'), frozenset('f'))
    assert (trace.confidences, trace.success) == (({'a': 0.5, 'b': 0.51}, {}), True)


@pytest.mark.parametrize('confidence', [93.0, -0.2, float('nan')])
def test_a_confidence_outside_0_to_1_is_refused(confidence):
    with pytest.raises(InputError, match="confidence of 'a' must be from 0 to 1"):
        Trace.of([{'a': confidence}])
