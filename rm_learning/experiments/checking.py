"""Probe an environment and its labeler with random actions, and explain what is wrong."""

import os
import traceback
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from rm_learning.errors import InputError
from rm_learning.experiments import environments
from rm_learning.experiments.settings import resolve
from rm_learning.experiments.snapshot import task_of
from rm_learning.files import PathLike
from rm_learning.inference.rewards.sample import Sample
from rm_learning.machine import Trace, format_label
from rm_learning.methods.env_returns import require_env
from rm_learning.methods.loop import Loop
from rm_learning.methods.simulation import Env, LabelFunction, Labelling, Simulation
from rm_learning.policies.history import History
from rm_learning.policies.points.suitability import reals_in

MANY_REWARDS = 8
_REPEATED_EPISODES = 12


@dataclass(frozen=True)
class CheckReport:
    """`problems` stop learning or make it wrong; `notes` are worth knowing."""

    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        return not self.problems

    def __str__(self) -> str:
        lines = [f'problem: {problem}' for problem in self.problems]
        lines += [f'note: {note}' for note in self.notes]
        return '\n'.join(lines + ['No problem found.'] * self.ok)


def check(
    env: Env | PathLike,
    labeler: LabelFunction | str | None = None,
    *,
    method: str | None = None,
    state: Callable[[Any], Any] | str | None = None,
    reward: Callable[[float], float] | str | None = None,
    steps: int = 5000,
    seed: int = 0,
) -> CheckReport:
    """Try an environment with random actions, as `method` would see it.

    The result has `ok`, `problems` and `notes`.
    """
    settings = resolve({'seed': seed, 'steps': steps, 'method': method})
    with ExitStack() as stack:
        if isinstance(env, str | os.PathLike):
            env = environments.make_env(os.fspath(env))
            stack.callback(env.close)
        try:
            env = require_env(env)
            labelling = Labelling(environments.find_labeler(labeler, env))
            simulation, interface = environments.open_simulation(env, settings, state, reward)
            traces = _wander(simulation, labelling, steps, seed)
            repeats = all(
                _repeats(simulation, episode, trace)
                for episode, trace in enumerate(traces[:_REPEATED_EPISODES])
            )
        except InputError as error:
            return CheckReport([str(error)])
        except Exception as error:  # noqa: BLE001 - explaining the user's faults is the job here.
            return CheckReport([_blame(error)])
    unrepeatable = (
        'the environment is not repeatable: the same seed and actions gave other observations. '
        'Call super().reset(seed=seed) and draw from self.np_random'
    )
    problems = [unrepeatable] * (not repeats) + list(_problems(traces))
    reals = reals_in(task_of(settings, interface), traces)
    charted = reals and settings.find_method()[0].few_reals
    return CheckReport(problems, list(_notes(traces, tabular=not (interface.blocks or charted))))


def _wander(simulation: Simulation, labelling: Labelling, steps: int, seed: int) -> list[Trace]:
    history, loop = History(), Loop(simulation, labelling)
    random, box = np.random.default_rng(seed), simulation.box
    actions = random.integers(simulation.actions, size=steps).tolist()
    if box:
        actions = map(box.unscaled, random.uniform(-1, 1, (steps, len(box.low))))
    for action in actions:
        if not history.observations:
            history.begin(*loop.reset(len(history.episodes)))
        history.record(step := loop.take(action))
        if step.terminated or step.truncated:
            history.close()
    return history.traces()


def _repeats(simulation: Simulation, episode: int, trace: Trace) -> bool:
    before_last_step = Trace(
        trace.labels[:-1],
        (),
        False,
        trace.initial_label,
        trace.observations[:-1],
        trace.actions[:-1],
    )
    return simulation.rejoin(episode, before_last_step)


def _blame(error: Exception) -> str:
    place = traceback.extract_tb(error.__traceback__)[-1]
    return f'{place.name} ({place.filename}:{place.lineno}) raised {error!r}'


def _problems(traces: list[Trace]) -> Iterator[str]:
    if not any(label for trace in traces for label in trace.labels):
        yield 'the labeler never returned a proposition, so a machine has nothing to read'
    values = {reward for trace in traces for reward in trace.rewards}
    if len(values) > MANY_REWARDS:
        yield (
            f'rewards took {len(values)} different values, and a machine needs an edge for each. '
            "If they shrink with the step count, use reward='sign'; else map them to a few "
            'values with reward=function'
        )
    elif conflicts := Sample.of(traces).conflicts:
        first, second, step = conflicts[0]
        one, other = traces[first], traces[second]
        yield (
            f'episodes {first} and {second} have the same labels up to step {step} '
            f'({format_label(one.labels[step])}) but rewards {one.rewards[step]:g} and '
            f'{other.rewards[step]:g}: the labeler misses something that the reward depends on. '
            'If that is hidden from the observation too, use the method lrm'
        )


def _notes(traces: list[Trace], tabular: bool) -> Iterator[str]:
    steps = sum(map(len, traces))
    observations = len({observation for trace in traces for observation in trace.observations})
    fired = Counter(name for trace in traces for label in trace.labels for name in label)
    counts = ', '.join(f'{name} {count}' for name, count in sorted(fired.items())[:30])
    yield f'{steps:,} steps, {len(traces):,} episodes, {observations:,} states; fired: {counts}'
    if always := [name for name, count in fired.items() if count == steps]:
        yield f'always true, so of no use: {format_label(always)}'
    if tabular and observations > steps / 2:
        yield (
            'most observations were seen once: give a state function that keeps what matters, or '
            'use the method jirp-deep'
        )
    if not any(any(trace.rewards) for trace in traces):
        yield 'random actions met no reward, so rewards could not be checked'
    if len(traces) == 1:
        yield 'no episode ended. If a mistake cannot be undone, set episode_limit'
