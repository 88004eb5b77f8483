"""A path loads that very file."""

import json
import sys
from pathlib import Path

import pytest

import rm_learning
from rm_learning import InputError
from toy_envs import Corridor


@pytest.fixture(autouse=True)
def _own_import_path(monkeypatch):
    monkeypatch.setattr(sys, 'path', list(sys.path))


def write(path, text):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(text)


def label_by(path):
    run = rm_learning.train(Corridor(), f'{path}:labeler', method='q', steps=1, out=False)
    return set(run.traces[0].labels[0])


@pytest.mark.parametrize('name', ['labels', 'json', 'gymnasium', 'rm_sim', 'my.labels', 'a b-c'])
def test_a_file_is_loaded_whatever_else_has_its_name(name):
    for folder in 'east', 'west':
        write(f'{folder}/{name}.py', f'import gymnasium\nlabeler = lambda *_: {folder!r}')
    assert [label_by(f'{f}/{name}.py') for f in ('east', 'west', 'east')] == [
        {'east'}, {'west'}, {'east'},
    ]  # fmt: skip
    assert sys.modules['json'] is json


def test_a_file_imports_its_own_neighbours_and_shares_them():
    for folder in 'east', 'west':
        write(f'{folder}/neighbour.py', f'NAMES = [{folder!r}]')
        write(
            f'{folder}/adds.py', 'from neighbour import *\nlabeler = lambda *_: NAMES.append("+")'
        )
        write(f'{folder}/reads.py', 'from neighbour import *\nlabeler = lambda *_: NAMES')
    for folder in 'east', 'west':
        label_by(f'{folder}/adds.py')
        assert label_by(f'{folder}/reads.py') == {folder, '+'}
    assert sys.modules['neighbour'].NAMES == ['east', '+']


def test_a_file_is_run_once_and_again_when_edited():
    for name in 'one', 'two':
        write('edited.py', f'open("loads", "a").write(".")\nlabeler = lambda *_: {name!r}')
        assert label_by('edited.py') == label_by('./edited.py') == {name}
    assert Path('loads').read_text() == '..'


@pytest.mark.parametrize(
    ('text', 'message'),
    [
        ('raise SystemExit(2)', 'cannot load faulty.py:labeler: SystemExit: 2'),
        ('def labeler(:', 'SyntaxError'),
        ('labeller = 1', "faulty.py has no 'labeler'; did you mean 'labeller'"),
    ],
)
def test_a_faulty_file_gets_a_message_every_time(text, message):
    write('faulty.py', text)
    for _ in range(2):
        with pytest.raises(InputError, match=message):
            label_by('faulty.py')


def test_a_fault_in_a_file_with_a_taken_name_is_placed(cli):
    write('random.py', 'def labeler(*step):\n    return {}["key"]')
    done = cli('train', 'FrozenLake-v1', '--labeler', 'random.py:labeler', '--method', 'q')
    assert "random.py:2: KeyError: 'key'" in done.stderr
