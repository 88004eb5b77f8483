"""Small jobs that reach every family of kernels. Run as a program, it prints one job's answer."""

import random
import sys
from functools import partial

import rm_learning
from rm_learning import Trace


def trained(world, method, steps, **options):
    run = rm_learning.train(
        world, method=method, steps=steps, seed=2, eval_every=steps, out=False, **options
    )
    return f'{run.machine}\n{run.curve}\n{[trace.actions for trace in run.traces]}'


def inferred(**options):
    """Reward for c, after a and b in either order."""
    chance, traces = random.Random(0), []
    for _ in range(14):
        labels, seen, rewards = chance.choices(['a', 'b', 'c', 'ad', ''], k=9), set(), []
        for label in labels:
            rewards.append(label == 'c' and seen >= {'a', 'b'})
            seen = set() if rewards[-1] else seen | set(label)
        traces.append(Trace.of(map(set, labels), rewards))
    return str(rm_learning.infer(traces, **options).machine)


def judged():
    """A success needs a, then b, and no x."""
    runs = ['ab', 'cab', 'acb', 'abc'] * 3 + ['axb', 'xab', 'ba'] * 3
    traces = [Trace.of(run, success='x' not in run and run != 'ba') for run in runs]
    machine = rm_learning.infer(traces, time_limit=600).machine
    assert 'never x' in machine.sentences
    return str(machine)


JOBS = {
    'verdicts': judged,
    'jirp': partial(trained, 'vehicle', 'jirp', 700, effort=0.005),
    'jirp-with-slip': partial(trained, 'office-2', 'jirp', 500, effort=0.002),
    'qrm': partial(trained, 'vehicle', 'qrm', 2000),
    'lrm': partial(trained, 'symbol', 'lrm', 700, search_work=0.003, patience=20),
    'lrm-paper': partial(
        trained, 'symbol', 'lrm-paper', 900, warmup=700, random_steps=50, search_work=0.005
    ),
    'local': partial(inferred, search='local', effort=0.03, rivals=2),
    'merge': partial(inferred, search='merge', effort=0.02),
    'strict': partial(inferred, strict=True, effort=0.02),
}

if __name__ == '__main__':
    print(JOBS[sys.argv[1]](), end='')
