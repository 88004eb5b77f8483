"""Measure the greedy policy on a second copy of any environment. Nothing here trains."""

import inspect
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from copy import deepcopy
from functools import partial
from typing import Any, NamedTuple

import gymnasium

from rm_learning.errors import InputError
from rm_learning.experiments import environments
from rm_learning.experiments.evaluation import (
    Evaluator,
    TrialEvaluator,
    evaluator_of,
    follow,
    greedy_action,
)
from rm_learning.experiments.evidence import PolicyEvidence
from rm_learning.experiments.settings import NO_EVAL_ENV, Settings
from rm_learning.machine import Label, Mask, Observation, Step
from rm_learning.methods.env_returns import require_env
from rm_learning.methods.loop import Loop
from rm_learning.methods.simulation import Env, LabelFunction, Labelling
from rm_learning.policies.contract import Policy, tell
from rm_learning.robot.protocol import Interface

LONGEST_EPISODE = 1000
"""Where an episode is cut, if neither the environment nor the run has a limit."""

_Allowed = Mapping[Observation, Mask]


class GivenFunctions(NamedTuple):
    """The functions that were given as themselves, and not by name in the settings."""

    labeler: LabelFunction | str | None = None
    eval_labeler: LabelFunction | None = None
    state: Callable[[Any], Any] | str | None = None
    reward: Callable[[float], float] | str | None = None


class _Episode(NamedTuple):
    start: tuple[Observation, Label, Mask | None]
    steps: list[Step]

    def is_like(self, policy: Policy, allowed: _Allowed) -> bool:
        """Whether `policy` would have taken each of these actions."""
        agent, (observation, label, mask) = policy.agent(), self.start
        agent.reset(observation, label)
        for step in self.steps:
            if greedy_action(agent, mask, allowed.get(observation)) != step.action:
                return False
            observation, mask = step.observation, step.mask
            tell(agent, observation, step.label, step.confidences)
        return True


class EnvEvaluator:
    """Plays the same seeds at each point of the curve.

    An episode in which the policy would still act the same is not played again, but at the end.
    """

    def __init__(self, loop: Loop, episodes: int) -> None:
        self._loop = loop
        self._episodes: list[_Episode | None] = [None] * episodes

    def success(
        self, policy: Policy, allowed: _Allowed, evidence: PolicyEvidence, last: bool
    ) -> float | None:
        """The share of episodes that succeed, as training's `evidence` understands success."""
        wins, judged = 0, False
        for number, episode in enumerate(self._episodes):
            if last or not (episode and episode.is_like(policy, allowed)):
                start = self._loop.reset(number)
                played = _Episode(start, list(follow(policy, self._loop, start, allowed)))
                self._episodes[number] = played
            else:
                played = episode
            end, rewards = played.steps[-1], [step.reward for step in played.steps]
            judged |= end.success is not None
            wins += end.success or (
                end.success is None and evidence.succeeded(rewards, end.terminated, None)
            )
        if not (wins or judged) and evidence.only_costs:
            return None
        return round(wins / len(self._episodes), 6)


AnyEvaluator = Evaluator | TrialEvaluator | EnvEvaluator


def open_evaluator(
    stack: ExitStack,
    env: Env,
    settings: Settings,
    interface: Interface,
    eval_env: Env | None = None,
    functions: GivenFunctions = GivenFunctions(),  # noqa: B008
) -> AnyEvaluator | None:
    """What scores a run in `env`: the `eval_env`, the world's own rules, or a copy made by id."""
    name = settings.eval_env
    if eval_env is None:
        if name == NO_EVAL_ENV:
            return None
        if not name and (own := evaluator_of(env, settings, interface)):
            return own
        if not name and (not settings.world or environments.is_factory(settings.world)):
            return None  # What a function returns may be the one real thing, such as a robot.
        stack.callback((eval_env := environments.make_env(name or settings.world)).close)
    if require_env(eval_env).unwrapped is env.unwrapped:
        raise InputError('eval_env is the environment being trained on: give a second one')
    labeler = environments.find_labeler(
        functions.eval_labeler or copied(functions.labeler or settings.labeler, env, eval_env),
        eval_env,
    )
    state = copied(functions.state, env, eval_env) if _reads(functions.state, env) else None
    state = state or functions.state  # It may number what it sees, so it is shared if it can be.
    if _reads(labeler, env):
        raise InputError(
            'the labeler reads the training environment, so it cannot label eval_env: give '
            '`eval_labeler` too, or let it read only its arguments'
        )
    if _reads(state, env):
        raise InputError('with eval_env, `state` must not read the training environment')
    limit = eval_env.spec and eval_env.spec.max_episode_steps
    apart = {
        'seed': settings.seed ^ 1 << 31,
        'episode_limit': settings.episode_limit or limit or LONGEST_EPISODE,
    }
    simulation, its = environments.open_simulation(
        eval_env, settings.model_copy(update=apart), state, functions.reward
    )
    if _form(its) != _form(interface):
        raise InputError(
            f'eval_env has actions {eval_env.action_space} and observations '
            f'{eval_env.observation_space!s:.80}, unlike the training environment: wrap both alike'
        )
    return EnvEvaluator(Loop(simulation, Labelling(labeler)), settings.eval_episodes)


def _form(interface: Interface) -> object:
    shapes = [block.shape for block in interface.blocks]
    return interface.actions, interface.box, len(interface.features), shapes


def copied(function: Any, env: Env, eval_env: Env) -> Any:
    """An object or method with a memory of its own, and with `eval_env` in place of `env`."""
    function = environments.find_function(function)
    with suppress(TypeError, RuntimeError):  # It holds something like a lock.
        return deepcopy(function, {id(env): eval_env, id(env.unwrapped): eval_env.unwrapped})
    return function


def _reads(function: object, env: Env) -> bool:
    """Whether a function plainly refers to `env`."""
    if inspect.isfunction(function):
        names = inspect.getclosurevars(function)
        held = [*names.nonlocals.values(), *names.globals.values(), *(function.__defaults__ or ())]
    elif isinstance(function, partial):
        held = [*function.args, *function.keywords.values()]
    else:
        owner = getattr(function, '__self__', function)
        held = [owner, *getattr(owner, '__dict__', {}).values()]
    world = env.unwrapped
    return any(isinstance(x, gymnasium.Env) and x.unwrapped is world for x in held)
