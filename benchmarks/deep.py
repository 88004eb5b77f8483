"""Steps per CPU second of the deep methods, and of Stable-Baselines3's DQN beside ours."""

from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from typing import Any

import gymnasium

import rm_learning
from benchmarks.report import cpu_seconds, table

STEPS = 6000
START = 500
WARMUP = 30_000
PAIRS = [  # environment, hidden layers, units, minibatch, steps per update
    ('rm_sim:rm_sim/cookie-v0', 4, 64, 32, 1),
    ('rm_sim:rm_sim/craft-bow-v0', 5, 64, 32, 4),
    ('CartPole-v1', 2, 64, 32, 1),
    ('Acrobot-v1', 2, 256, 128, 4),
]
METHODS: list[tuple[str, str, dict[str, Any]]] = [
    ('ddqn', 'vehicle', {}),
    ('ddqn', 'symbol', {'memory': 'observations'}),
    ('ppo-lstm', 'cookie', {}),
    ('ppo-lstm', 'symbol', {}),
    ('jirp-dqrm', 'vehicle', {}),
    ('lrm-ddqn', 'symbol', {'warmup': WARMUP}),
    ('lrm-dqrm', 'cookie', {'warmup': WARMUP}),
    ('lrm-dqrm', 'symbol', {'warmup': WARMUP}),
]


def rate(run: Callable[[int], object], start: int = START) -> float:
    """Steps per CPU second once training has begun: a long run's time less a short one's."""
    run(start + 10)  # Pays for imports.
    short, long = (cpu_seconds(partial(run, start + 10 + more)) for more in (0, STEPS))
    return STEPS / (long - short)


def ours(name: str, layers: int, units: int, minibatch: int, every: int, steps: int) -> None:
    rm_learning.train(
        gymnasium.make(name), lambda *_: (), method='ddqn', steps=steps, out=False,
        eval_every=steps, memory='observations', window=1, random_steps=START, layers=layers,
        units=units, minibatch=minibatch, train_every=every,
    )  # fmt: skip


def peer(name: str, layers: int, units: int, minibatch: int, every: int, steps: int) -> None:
    from stable_baselines3 import DQN

    DQN(
        'MlpPolicy', gymnasium.make(name), learning_rate=5e-4, buffer_size=100_000,
        learning_starts=START, batch_size=minibatch, gamma=0.9, train_freq=every,
        target_update_interval=100 * every, exploration_initial_eps=0.1, exploration_final_eps=0.1,
        policy_kwargs={'net_arch': [units] * layers, 'optimizer_kwargs': {'fused': True}},
        seed=0, device='cpu',
    ).learn(steps)  # fmt: skip


def method_row(name: str, world: str, options: dict[str, Any]) -> list[object]:
    """The method with its default settings. JIRP starts from the true machine."""
    given, states = dict(options), []
    if name != 'ppo-lstm':
        given['random_steps'] = START
    if name == 'jirp-dqrm':
        given['machine'] = gymnasium.make(f'rm_sim:rm_sim/{world}-v0').get_wrapper_attr('machine')

    def run(steps: int) -> None:
        machine = rm_learning.train(
            world, method=name, steps=steps, out=False, eval_every=steps, **given
        ).machine
        states.append(len(machine))

    speed = rate(run, START + options.get('warmup', 0))
    shown = f'`{name}` on observations' if 'memory' in options else f'`{name}`'
    return [shown, world, states[-1], f'{speed:,.0f}']


def pair_row(name: str, layers: int, units: int, minibatch: int, every: int) -> list[object]:
    case = name, layers, units, minibatch, every
    mine, theirs = rate(partial(ours, *case)), rate(partial(peer, *case))
    speeds = f'{mine:,.0f}', f'{theirs:,.0f}', f'{mine / theirs:.1f}'
    return [name.rpartition('/')[2], f'{layers} x {units}', minibatch, every, *speeds]


def main() -> None:
    if not find_spec('sb3_contrib'):
        print('Not measured: this needs the deep extra.')
        return
    settings = 'environment', 'hidden layers', 'minibatch', 'steps per update'
    table([*settings, 'our steps/s', 'SB3 steps/s', 'ratio'], [pair_row(*case) for case in PAIRS])
    table(['method', 'world', 'states', 'steps/s'], [method_row(*case) for case in METHODS])


if __name__ == '__main__':
    main()
