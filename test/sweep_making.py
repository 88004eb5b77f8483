"""Files for sweeps to name: a task, and a method that misbehaves on request."""

import csv
from functools import partial
from pathlib import Path

import psutil

import rm_learning
from waiting import poll

wait_for = partial(poll, patience=120)

METHOD = """
import os, pathlib, time

import rm_learning
from rm_learning.policies.tabular.qas import QActor, TableOptions

import {name}_neighbour


class Options(TableOptions):
    fault: str = ''
    signs: str = ''


def actor(task, history, options):
    print('a method may print')
    assert os.environ['OMP_NUM_THREADS'] == '1'
    if task.seed == 1 and options.fault == 'raises':
        raise RuntimeError({name}_neighbour.MESSAGE)
    if task.seed == 1 and options.fault == 'dies':
        os._exit(7)
    if task.seed == 1 and options.signs:
        pathlib.Path(options.signs, f'{{os.getpid()}}.pid').touch()
        while pathlib.Path(options.signs, 'hold').exists():
            time.sleep(0.01)
    return QActor(task, history, options)


METHOD = rm_learning.Method(Options, actor)
"""


def write_method(folder, name):
    """Write the module `name`, which must differ between tests, since modules stay imported."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f'{name}.py').write_text(METHOD.format(name=name))
    (folder / f'{name}_neighbour.py').write_text("MESSAGE = '=1+1'\n")
    return f'{folder / name}.py:METHOD'


def write_task(folder):
    """A task whose map and machine are in other files, one of them named by an absolute path."""
    (folder / 'tasks').mkdir(parents=True)
    (folder / 'map.txt').write_text('#######\n#a.S.b#\n#######\n')
    edges = [(0, 'a', 1, 0, False), (1, 'b', 1, 1, True)]
    rm_learning.RewardMachine(
        2, [rm_learning.Edge(u, rm_learning.Guard.parse(g), *rest) for u, g, *rest in edges]
    ).save(folder / 'machine.json')
    (folder / 'tasks/task.yaml').write_text(
        f'map_file: ../map.txt\nlegend: {{a: a, b: b}}\nmachine: {folder / "machine.json"}\n'
        'episode_steps: 30\n'
    )
    return folder / 'tasks/task.yaml'


def results(folder):
    """All that a sweep folder reports, timings aside."""
    with Path(folder, 'runs.csv').open(newline='') as stream:
        runs = [
            {k: v for k, v in row.items() if 'seconds' not in k} for row in csv.DictReader(stream)
        ]
    machines = {file.name: file.read_bytes() for file in Path(folder, 'machines').glob('*')}
    return runs, Path(folder, 'curves.csv').read_bytes(), machines


def held_worker(signs):
    """The process that has started seed 1, and waits while `signs/hold` exists."""
    return psutil.Process(int(wait_for(lambda: next(signs.glob('*.pid'), None)).stem))


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
