import csv
import struct

import gymnasium
import pytest
from tensorboardX.proto.event_pb2 import Event

import rm_learning
from rm_learning import InputError
from toy_envs import Corridor, corridor_labeler

gymnasium.register('measured/Corridor-v0', Corridor)


def train(env=None, labeler=corridor_labeler, **settings):
    return rm_learning.train(env or Corridor(), labeler, **{'steps': 500, 'out': False} | settings)


def test_eval_env_gives_a_curve_and_changes_nothing_in_training():
    env, second = Corridor(), Corridor()
    run = train(env, eval_env=second, eval_every=2)
    assert env.steps == 500
    assert run.traces == train().traces
    assert not set(env.seeds) & set(second.seeds)
    successes = [point.success for point in run.curve]
    assert (successes[0], successes[-1]) == (0, 1)
    since = run.summary['steps_to_success']
    assert {point.success for point in run.curve if point.step >= since} == {1}
    assert [point.success for point in run.curve if point.step < since][-1] == 0


def test_each_point_is_what_the_agent_of_that_moment_scores():
    class Anywhere(Corridor):
        def start(self):
            return int(self.np_random.integers(5))

    def succeeds(run, seed):
        env, agent, over = Anywhere(), run.agent(), False
        agent.reset(env.reset(seed=seed)[0])
        while not over:
            cell, reward, terminated, truncated, _ = env.step(agent.act())
            agent.observe(cell, corridor_labeler(None, 0, cell, {}))
            over = terminated or truncated
        return reward

    second, runs = Anywhere(), []
    train(Anywhere(), steps=200, eval_env=second, eval_episodes=4, callback=runs.append)
    assert len(runs) == 20
    for run in runs:
        assert run.curve[-1].step == run.summary['steps']
        assert run.curve[-1].success == sum(succeeds(run, seed) for seed in second.seeds[:4]) / 4


def test_by_id_it_is_made_by_itself_but_never_from_a_function():
    assert train('measured/Corridor-v0').curve[-1].success == 1
    assert train('measured/Corridor-v0', eval_env=False).curve[-1].success is None
    assert train('toy_envs:Corridor').curve[-1].success is None
    assert train('toy_envs:Corridor', eval_env='toy_envs:Corridor').curve[-1].success == 1


def test_the_environments_verdict_counts_above_rewards():
    class Strict(Corridor):
        def step(self, action):
            return *super().step(action)[:4], {'is_success': False}

    assert train(eval_env=Strict()).curve[-1].success == 0


def test_a_labeler_never_reads_the_wrong_environment():
    class Labelled(Corridor):
        def events(self, *step):
            return corridor_labeler(None, 0, self.cell, {})

    env, second = Labelled(), Labelled()
    assert train(env, env.events, eval_env=second).curve[-1].success == 1
    with pytest.raises(InputError, match='give `eval_labeler`'):
        train(env, lambda *step: env.events(), eval_env=second)
    run = train(env, lambda *step: env.events(), eval_env=second, eval_labeler=second.events)
    assert run.curve[-1].success == 1
    with pytest.raises(InputError, match='give a second one'):
        train(env, eval_env=gymnasium.wrappers.TimeLimit(env, 9))
    with pytest.raises(InputError, match='wrap both alike'):
        train(eval_env='FrozenLake-v1')


def test_a_callback_stops_a_run_that_then_resumes_as_if_it_had_not(tmp_path):
    env, settings = Corridor(), {'out': tmp_path / 'run', 'eval_env': 'toy_envs:Corridor'}
    stopped = train(env, callback=lambda run: run.curve[-1].step < 100, **settings)
    assert env.steps == stopped.summary['steps'] == 100
    assert not stopped.summary['finished']
    assert train(resume=True, **settings).curve == train(eval_env=Corridor()).curve


def test_a_callback_that_raises_loses_nothing(tmp_path):
    with pytest.raises(ZeroDivisionError):
        train(out=tmp_path / 'run', callback=lambda run: 1 / (30 - run.curve[-1].step))
    assert rm_learning.load_run(tmp_path / 'run').summary['steps'] == 30


def test_tensorboard_gets_the_curve_and_the_machine(tmp_path):
    run = train(steps=505, eval_env=Corridor(), out=tmp_path / 'run', tensorboard=True)
    [log] = (run.folder / 'tensorboard').iterdir()
    data, logged = log.read_bytes(), {}
    while data:  # Each record has a length and two checksums.
        end = 12 + struct.unpack_from('<Q', data)[0]
        event, data = Event.FromString(data[12:end]), data[end + 4 :]
        for value in event.summary.value:
            logged.setdefault(value.tag, []).append((event.step, value))
    successes = [(step, value.simple_value) for step, value in logged['curve/success']]
    assert successes == [(point.step, point.success) for point in run.curve]
    assert b'key' in logged['machine/text_summary'][-1][1].tensor.string_val[0]
    assert logged['machine'][-1][1].image.width > 0


@pytest.mark.slow
def test_a_sweep_measures_steps_to_success(tmp_path):
    named = {'labeler': 'toy_envs:corridor_labeler', 'eval_env': 'toy_envs:Corridor'}
    out = tmp_path / 'sweep'
    rm_learning.sweep(['toy_envs:Corridor'], seeds=1, steps=500, out=out, workers=1, **named)
    wanted = train(eval_env=Corridor()).summary['steps_to_success']
    summary = rm_learning.plot(out)
    assert (summary.rows[0]['steps_to_success'], summary.picture.name) == (wanted, 'success.png')
    [row] = csv.DictReader((out / 'runs.csv').read_text().splitlines())
    assert int(row['steps_to_success']) == wanted
