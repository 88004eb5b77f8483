import contextlib
import json
import os
import random
import resource
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import gymnasium
import pytest

from rm_learning import InputError, load_run, load_traces, train
from rm_learning.experiments.checkpoint import read_checkpoint, write_checkpoint
from rm_learning.experiments.run_folder import RunFolder

QUICK = {'method': 'qrm', 'steps': 500}


def contents(folder):
    return {p.name: p.read_bytes() for p in Path(folder).iterdir() if not p.name.startswith('.')}


def test_a_run_is_never_overwritten():
    train('vehicle', out='run', **QUICK)
    before = contents('run')
    with pytest.raises(InputError, match='already holds a run'):
        train('vehicle', out='run', **QUICK)
    with pytest.raises(InputError, match='cannot resume with seed 4: the run has 0'):
        train('vehicle', out='run', resume=True, seed=4)
    assert contents('run') == before
    assert train('vehicle', out='run', resume=True, steps=600).summary['steps'] == 600


def test_a_folder_of_other_files_is_left_alone():
    Path('thesis.tex').write_text('years of work')
    with pytest.raises(InputError, match='not empty and holds no run'):
        train('vehicle', out='.', resume=True, **QUICK)
    with pytest.raises(InputError, match='cannot write'):
        train('vehicle', out='thesis.tex/run', **QUICK)
    assert [path.name for path in Path().iterdir()] == ['thesis.tex']


def test_two_runs_cannot_share_a_folder():
    first = RunFolder('run')
    first.claim(resume=False)
    with pytest.raises(InputError, match='in use by another run'):
        train('vehicle', out='run', resume=True, **QUICK)


def test_resuming_without_a_folder_takes_the_worlds_latest_run():
    vehicle = train('vehicle', **QUICK)
    train('office-1', **QUICK)
    assert train('vehicle', resume=True, steps=700).folder == vehicle.folder


@pytest.mark.parametrize(
    ('name', 'damage', 'message'),
    [
        (
            'settings.json',
            lambda data: data.replace(b'"version": 1', b'"version": 9'),
            'version 9',
        ),
        ('traces.jsonl', lambda data: data[:50] + data[60:].replace(b'[', b'', 1), 'jsonl:1: '),
        ('settings.json', lambda data: data[:50], r'settings.json:\d+: not JSON'),
    ],
)
def test_damage_is_named_and_made_no_worse(name, damage, message):
    train('vehicle', out='run', **QUICK)
    Path('run', name).write_bytes(damage(Path('run', name).read_bytes()))
    before = contents('run')
    with pytest.raises(InputError, match=message):
        load_run('run')
    with pytest.raises(InputError, match=message):
        train('vehicle', out='run', resume=True)
    assert contents('run') == before


def test_a_run_whose_traces_are_gone_keeps_its_policy():
    train('vehicle', out='run', **QUICK)
    Path('run/traces.jsonl').rename('run/traces.jsonl.gz')
    before = contents('run')
    with pytest.raises(InputError, match=r'traces\.jsonl is missing'):
        train('vehicle', out='run', resume=True)
    assert contents('run') == before


def rewrite(change):
    def spoil(path):
        write_checkpoint(path, change(read_checkpoint(path)))

    return spoil


@pytest.mark.filterwarnings('ignore:.*checkpoint')
@pytest.mark.parametrize('method', ['jirp', 'lrm', 'hrl'])
@pytest.mark.parametrize(
    'spoil',
    [
        Path.unlink,
        lambda path: path.write_bytes(path.read_bytes()[:100]),
        rewrite(lambda saved: saved | {'layout': 'of other code', 'actor': None}),
        rewrite(lambda saved: saved | {'actor': {'renamed': 1}}),
    ],
    ids=['missing', 'damaged', 'other code', 'other keys'],
)
def test_without_its_checkpoint_a_run_acts_and_resumes_just_the_same(method, spoil):
    settings = {'method': method, 'eval_every': 300}
    first = train('vehicle', out='run', steps=700, **settings)
    spoil(Path('run/checkpoint.npz'))
    assert (load_run('run').greedy.actions(range(99)) == first.greedy.actions(range(99))).all()
    train('vehicle', out='run', resume=True, steps=1000)
    train('vehicle', out='whole', steps=1000, **settings)
    for name in ('machine.json', 'traces.jsonl', 'curve.csv'):
        assert contents('run')[name] == contents('whole')[name]


def test_traces_alone_are_enough_to_resume():
    first = train('vehicle', out='run', steps=600)
    for name in contents('run').keys() - {'settings.json', 'traces.jsonl'}:
        Path('run', name).unlink()
    resumed = train('vehicle', out='run', resume=True, steps=700)
    assert resumed.traces[: len(first.traces)] == first.traces
    assert sum(map(len, resumed.traces)) == 700


def test_steps_stored_after_the_checkpoint_are_learnt_from_and_not_written_over():
    train('vehicle', out='run', eval_every=100, **QUICK)
    later = train('vehicle', out='later', method='qrm', steps=900, eval_every=100)
    shutil.copy('later/traces.jsonl', 'run')
    resumed = train('vehicle', out='run', resume=True, steps=1000)
    assert resumed.traces[: len(later.traces)] == later.traces
    assert resumed.curve[:8] == later.curve[:8]


@pytest.mark.parametrize('share', [0, 0.02, 0.5, 0.999])
def test_traces_cut_short_give_their_whole_episodes_and_say_what_is_lost(share):
    first = train('vehicle', out='run', **QUICK)
    data = Path('run/traces.jsonl').read_bytes()
    Path('run/traces.jsonl').write_bytes(kept := data[: int(share * len(data))])
    whole = first.traces[: kept.count(b'\n')]
    with pytest.warns(UserWarning, match=f'cut short: {len(whole)} episodes are whole'):
        assert load_run('run').traces == whole
    with pytest.warns(UserWarning, match='cut short|part of a line'):
        resumed = train('vehicle', out='run', resume=True)
    assert resumed.traces == first.traces == load_traces('run')
    assert contents('run').get('cut-1.txt', b'') == kept[kept.rfind(b'\n') + 1 :]


def test_a_table_policy_acts_without_its_learner_or_a_kernel():
    first = train('vehicle', out='run', steps=600)
    for name in contents('run').keys() - {'settings.json', 'machine.json', 'policy.npz'}:
        Path('run', name).unlink()
    program = (
        'import sys, rm_learning; run = rm_learning.load_run("run"); agent = run.agent(); '
        'agent.reset(3); print(agent.act(), "rm_learning.methods.jirp" in sys.modules)'
    )
    printed = subprocess.check_output([sys.executable, '-c', program], text=True)
    agent = first.agent()
    agent.reset(3)
    assert printed.split() == [str(agent.act()), 'False']


@pytest.mark.parametrize('key', ['world', 'labeler', 'state', 'reward', 'method'])
@pytest.mark.parametrize(
    'name',
    [
        'run/stranger.py:thing', 'stranger:Thing-v0', 'stranger:a/.yaml', 'os:getenv',
        'gymnasium:make', 'rm_learning:train', f'{random.__file__}:random',
    ],
    ids=lambda name: name[-18:],
)  # fmt: skip
def test_opening_a_run_imports_no_code_that_only_the_run_names(cli, key, name):
    train('vehicle', out='run', method='qrm', steps=50)
    for path in 'stranger.py', 'run/stranger.py':
        Path(path).write_text('open("imported", "w").close()')
    stored = json.loads(Path('run/settings.json').read_text())
    stored['settings'][key] = name
    Path('run/settings.json').write_text(json.dumps(stored))
    with pytest.raises(InputError, match=f'only if you name it too: give {key}='):
        train(None, out='run', resume=True)
    with contextlib.suppress(InputError):
        load_run('run').policy(0, 0)
    played = cli('play', 'run', '--steps=1', '--episodes=1')
    assert ('only if you name it too' in played.stderr) == (key != 'method')
    assert not Path('imported').exists()


class Endless(gymnasium.Env):
    """One episode, with many actions, that crashes after a given number of steps."""

    observation_space, action_space = gymnasium.spaces.Discrete(50), gymnasium.spaces.Discrete(999)

    def __init__(self, crash_at):
        self.crash_at, self.steps = crash_at, 0

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        self.steps += 1
        if self.steps == self.crash_at:
            raise OverflowError
        return self.steps % 50, 0.0, False, False, {}

    def labeler(self, observation, action, next_observation, info):
        return {'bell': 0.75} if next_observation == 7 else None


def test_an_endless_episode_is_stored_in_pieces_and_a_large_learner_seldom(monkeypatch):
    monkeypatch.setattr('rm_learning.experiments.session.CHECKPOINT_SECONDS', 0)
    monkeypatch.setattr('rm_learning.experiments.session.monotonic', lambda: 0.0)
    settings = {'method': 'q', 'steps': 500, 'eval_every': 100}
    with pytest.raises(OverflowError):
        train(Endless(crash_at=301), out='run', **settings)
    assert read_checkpoint(Path('run/checkpoint.npz'))['place'] == [0, 0, 0, 0]
    pieces = load_traces('run/episode.jsonl')
    assert len(pieces) > 3
    assert sum(map(len, pieces)) == load_run('run').summary['steps'] == 300
    resumed, whole = (train(Endless(0), out=out, resume=True, **settings) for out in ('run', 'b'))
    assert (resumed.traces, resumed.curve) == (whole.traces, whole.curve)
    assert resumed.traces[0].confidences[6] == {'bell': 0.75}


def test_a_full_disk_is_named_and_damages_nothing():
    train('vehicle', out='run', eval_every=100, **QUICK)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (40_000, limits[1]))
    try:
        with pytest.raises(InputError, match=r'cannot write run.traces\.jsonl'):
            train('vehicle', out='run', resume=True, steps=9000)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    resumed = train('vehicle', out='run', resume=True)
    assert resumed.traces == train('vehicle', method='qrm', steps=9000, out=False).traces


def test_kills_and_hash_seeds_change_nothing():
    command = [sys.executable, '-m', 'rm_learning', 'train', 'office-1', '--out=run', '--resume']
    chance, steps = random.Random(0), 0
    for attempt in range(2):
        environment = {**os.environ, 'PYTHONHASHSEED': str(attempt)}
        arguments = [*command, '--steps=99999999', '--set=eval_every=1000']
        with subprocess.Popen(arguments, env=environment, stderr=subprocess.DEVNULL) as process:
            while (
                not Path('run/machine.json').exists() or load_run('run').summary['steps'] <= steps
            ):
                assert process.poll() is None
                time.sleep(0.3)
            time.sleep(chance.random() / 4)
            process.send_signal(signal.SIGKILL)
        steps = load_run('run').summary['steps']
    train('office-1', out='run', resume=True, steps=steps + 500)
    train('office-1', out='whole', steps=steps + 500, eval_every=1000)
    for name in ('machine.json', 'traces.jsonl', 'curve.csv'):
        assert contents('run')[name] == contents('whole')[name]
