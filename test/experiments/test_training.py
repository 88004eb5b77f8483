import json
import os
import signal
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.wrappers import TransformObservation

import rm_learning
from rm_learning import InputError, train
from toy_envs import Corridor, ResetsItself, Shrinking, Unseeded, corridor_labeler


def greedy_return(run, env, labeler=corridor_labeler):
    """The reward and length of one episode under `run.policy`."""
    (observation, _), state = env.reset(seed=0), run.machine.initial
    for step in range(1, 100):
        action, before = run.policy(observation, state), observation
        observation, reward, terminated, truncated, info = env.step(action)
        state, _ = run.machine.step(state, labeler(before, action, observation, info))
        if terminated or truncated:
            return reward, step
    return None


@pytest.mark.parametrize(('method', 'steps'), [('jirp', 600), ('jirp-paper', 8000)])
def test_it_learns_on_the_users_environment_in_exactly_the_steps_given(method, steps):
    env = Corridor()
    run = train(gymnasium.Wrapper(env), corridor_labeler, method=method, steps=steps, seed=5)
    assert env.steps == steps
    assert env.seeds[0] == 5
    assert greedy_return(run, Corridor()) == (1, 6)
    assert run.policy(99, 0) in (-1, 0, 1)


def test_a_run_folder_holds_what_the_docs_list():
    run = train('vehicle', steps=2000)
    assert run.folder.parent == Path('runs')
    names = {'machine.json', 'machine.svg', 'traces.jsonl', 'curve.csv', 'summary.json'}
    assert names | {'settings.json', 'checkpoint.npz'} <= {
        path.name for path in run.folder.iterdir()
    }
    loaded = rm_learning.load_run(run.folder)
    assert (loaded.machine, loaded.curve, loaded.summary) == (run.machine, run.curve, run.summary)
    assert rm_learning.load_traces(run.folder) == loaded.traces == run.traces
    assert json.loads((run.folder / 'summary.json').read_text())['value'] == 1
    assert train('vehicle', steps=10).folder != run.folder


def test_out_false_writes_nothing():
    assert 'folder=None' in repr(train('vehicle', steps=50, out=False))
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ('space', 'encode', 'state'),
    [
        (spaces.Tuple([spaces.Discrete(5), spaces.Discrete(2)]), lambda c: (np.int64(c), 1), None),
        (
            spaces.Dict(x=spaces.Discrete(5), on=spaces.MultiBinary(1)),
            lambda c: {'x': c, 'on': np.ones(1, np.int8)},
            None,
        ),
        (spaces.Box(0, 4, (2, 1), np.uint8), lambda c: np.full((2, 1), c, np.uint8), None),
        (spaces.Box(0, 5, (1,)), lambda c: np.float32([c + 0.5]), lambda o: int(o[0])),
    ],
)
def test_structured_observations_work_and_survive_storage(space, encode, state):
    def make():
        return TransformObservation(Corridor(), encode, space)

    def labeler(observation, action, next_observation, info):
        cell = [repr(encode(cell)) for cell in range(5)].index(repr(next_observation))
        return corridor_labeler(None, action, cell, info)

    run = train(make(), labeler, steps=600, state=state)
    assert greedy_return(rm_learning.load_run(run.folder, state), make(), labeler) == (1, 6)


def test_a_table_asks_for_a_state_function_where_observations_are_real():
    with pytest.raises(InputError, match='state function'):
        train('CartPole-v1', corridor_labeler, method='lrm')
    assert not Path('runs').exists()


def test_the_last_observation_of_an_episode_is_the_real_one():
    run = train(ResetsItself(), corridor_labeler, steps=500, out=False)
    assert {trace.observations[-1] for trace in run.traces if trace.terminated} == {4}


def test_a_reward_mapping_keeps_a_shrinking_reward_from_piling_up_states():
    run = train(Shrinking(), corridor_labeler, reward='sign', steps=600, out=False)
    assert len(run.machine) == 2


def test_a_known_machine_and_an_earlier_runs_world_speed_learning_up():
    first = train('office-1', steps=4000, out='first')
    true = gymnasium.make('rm_sim:rm_sim/office-2-v0').unwrapped.machine
    warm = train('office-2', machine=true, world_model='first', steps=20, out=False)
    assert warm.curve[-1].value > 0.9
    again = train('office-1', experience='first', steps=10, out='again')
    assert again.curve[-1].value > 0.9
    assert again.summary['steps'] == 10
    assert rm_learning.load_run('again').traces[: len(first.traces)] == first.traces


@pytest.mark.parametrize(
    ('arguments', 'message'),
    [
        ({'env': 'vehicel'}, "did you mean 'vehicle'"),
        ({'env': 'Taxxi-v4'}, "did you mean 'Taxi-v"),
        ({'env': 'nowhere:thing-v0'}, 'cannot make'),
        ({'env': None}, 'name a world'),
        ({'env': 3}, 'expected a gymnasium.Env'),
        ({'env': 'Pendulum-v1', 'labeler': corridor_labeler}, 'must be Discrete'),
        ({'env': Corridor()}, 'no labeler of its own'),
        ({'env': Corridor(), 'labeler': lambda *_: 3}, 'proposition names'),
        ({'env': Corridor(), 'labeler': corridor_labeler, 'method': 'qrm'}, 'true machine'),
        ({'env': Corridor(), 'labeler': corridor_labeler, 'state': lambda _: object()}, 'apart'),
        ({'labeler': 'toy_envs:coridor_labeler'}, "did you mean 'corridor_labeler'"),
        ({'labeler': 'missing.py:labeler'}, 'no such file'),
        ({'labeler': 'no_such_module:labeler'}, 'cannot load'),
        ({'labeler': 'labeler'}, 'module:name'),
        ({'labeler': 'math:pi'}, 'not a function'),
        ({'reward': lambda _: float('nan')}, 'finite'),
        ({'method': 'jrip'}, "did you mean 'jirp'"),
        ({'method': 'math:pi'}, 'not an rm_learning.Method'),
        ({'method': 'qrm', 'epsilom': 1}, "did you mean 'epsilon'"),
        ({'steps': 0}, 'steps: should be greater than or equal to 1, found 0'),
        ({'gamma': 1}, 'gamma'),
        ({'resume': True, 'out': False}, 'needs the run folder'),
        ({'resume': True, 'out': None}, 'no run of vehicle'),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(InputError, match=message):
        train(**{'env': 'vehicle', 'steps': 20, 'out': False, **arguments})


def test_a_labeler_that_names_values_is_stopped():
    names = iter(range(10**6))
    with pytest.raises(InputError, match='limit of 1,024 propositions'):
        train('vehicle', lambda *_: {f'p{next(names)}'}, method='q', steps=2000, out=False)


@pytest.mark.parametrize('number', [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_and_the_run_resumes_exactly(number):
    def interrupting(*step):
        if env.steps == 123:
            os.kill(os.getpid(), number)
        return corridor_labeler(*step)

    env = Corridor()
    with pytest.raises(KeyboardInterrupt) as stopped:
        train(env, interrupting, steps=400, out='broken')
    assert stopped.value.run.summary['steps'] == 123
    env.steps = 0
    resumed = train(Corridor(), interrupting, out='broken', resume=True)
    whole = train(Corridor(), corridor_labeler, steps=400, out=False)
    assert (resumed.traces, resumed.curve) == (whole.traces, whole.curve)


def test_an_unrepeatable_environment_resumes_in_a_new_episode():
    for steps in range(3, 60, 3):
        run = train(Unseeded(), corridor_labeler, steps=steps, out='run', resume=True)
    assert sum(map(len, run.traces)) == 57
    for trace in run.traces:
        moves = zip(trace.observations, trace.actions, trace.observations[1:], strict=False)
        assert all(after == min(4, max(0, cell + action - 1)) for cell, action, after in moves)


def test_a_gif_is_recorded_with_no_display_and_changes_nothing():
    from PIL import Image

    run = train('vehicle', steps=60, gif='view.gif', out=False)
    assert Image.open('view.gif').n_frames > 5
    assert run.traces == train('vehicle', steps=60, out=False).traces
