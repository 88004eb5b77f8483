"""The Gymnasium environment of any `Rules`."""

import secrets
import struct
from bisect import bisect
from collections.abc import Mapping
from functools import cache, cached_property
from hashlib import shake_128
from itertools import accumulate
from typing import Any

import gymnasium
import numpy as np

from rm_learning.compiled import Ints
from rm_learning.errors import InputError, suggest
from rm_learning.machine import Label, RewardMachine
from rm_sim.rules import Frame, Rules
from rm_sim.solution import Solution
from rm_sim.tables import ActionResults, tables_of
from rm_sim.witness import counterexample

# Draws are cut from a hash of the seed and a counter, a block at a time. Seeding a numpy
# generator would cost more than a whole short episode.
_BLOCK = struct.Struct('<42I')
_RANGE = 1 << 32

_Names = tuple[str, ...]
_Lottery = tuple[list[int], list[tuple[int, int, _Names, float, bool]]]


@cache
def _label(names: _Names) -> Label:
    return frozenset(names)


@cache
def _names(label: Label) -> _Names:
    return tuple(sorted(label))


class WorldEnv(gymnasium.Env[int, int]):
    """Steps through a world's rules, and offers their exact solutions as a `SolvedWorld`.

    Observation `n` stands for `observations[n]`, and `info['label']` names the propositions of the
    step. It never truncates: `gymnasium.make` adds the time limit.
    """

    metadata: dict[str, Any] = {'render_modes': ['rgb_array'], 'render_fps': 8}  # noqa: RUF012

    def __init__(self, rules: Rules[Any], render_mode: str | None = None) -> None:
        if render_mode not in (None, *(modes := self.metadata['render_modes'])):
            raise InputError(f'no render mode {render_mode!r}; {suggest(str(render_mode), modes)}')
        self.rules = rules
        self.render_mode = render_mode
        self._tables = tables = tables_of(rules)
        self.action_names = tuple(rules.action_names)
        self.default_steps, self.default_gamma = rules.default_steps, rules.default_gamma
        self.observations = tables.observations
        self.observation_space = gymnasium.spaces.Discrete(len(tables.observations))  # type: ignore[assignment]
        self.action_space = gymnasium.spaces.Discrete(tables.actions)  # type: ignore[assignment]
        self._starts = self._lottery(tables.starts)
        # Both are filled as steps need them. The spare row is for state -1, before any reset.
        self._lotteries: list[dict[int, _Lottery]] = [{} for _ in range(len(tables.states) + 1)]
        self._outcomes: list[dict[_Names, tuple[int, float, bool]]] = [
            {} for _ in range(len(rules.task))
        ]
        self._flicker = [(name, int(p * _RANGE)) for name, p in sorted(rules.flicker.items())]
        self._first_task_state = self._task_state = rules.task.initial
        self._state = -1
        self._seed, self._blocks = secrets.randbits(64), 0
        self._draws: list[int] = []
        self._generator: np.random.Generator | None = None

    def _lottery(self, row: ActionResults) -> _Lottery:
        """The draws at which one move gives way to the next, and the moves."""
        seen = self._tables.observation_of
        cuts = [int(total * _RANGE) for total in accumulate(move[0] for move in row[:-1])]
        return cuts, [(s, seen[s], _names(label), pay, ends) for _, s, label, pay, ends in row]

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[int, dict[str, Any]]:
        if seed is not None:
            self._np_random_seed, self._generator = seed, None
            self._seed, self._blocks, self._draws = seed, 0, []
        cuts, moves = self._starts
        self._state, observation, names, _, _ = moves[bisect(cuts, self._draw()) if cuts else 0]
        self._task_state = self._first_task_state
        return observation, {'initial_label': names} if names else {}

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        try:
            cuts, moves = self._lotteries[self._state][action]
        except (KeyError, TypeError):
            cuts, moves = self._first_try(action)
        move = moves[bisect(cuts, (self._draws or self._more_draws()).pop()) if cuts else 0]
        self._state, observation, names, reward, ends = move
        if self._flicker:
            lit = [name for name, cut in self._flicker if self._draw() < cut]
            names = _names(_label(names).union(lit))
        try:
            self._task_state, pay, over = self._outcomes[self._task_state][names]
        except KeyError:
            target, pay, over = self.rules.task.outcome(self._task_state, _label(names))
            self._outcomes[self._task_state][names] = target, pay, over
            self._task_state = target
        return observation, reward + pay, ends or over, False, {'label': names}

    def _first_try(self, action: int) -> _Lottery:
        if self._state < 0:
            raise gymnasium.error.ResetNeeded('call reset before step')
        if np.ndim(action) or action not in range(self._tables.actions):
            raise InputError(f'action {action!r} is not one of 0 to {self._tables.actions - 1}')
        row = self._tables.rows[self._state * self._tables.actions + int(action)]
        return self._lotteries[self._state].setdefault(int(action), self._lottery(row))

    def _draw(self) -> int:
        return (self._draws or self._more_draws()).pop()

    def _more_draws(self) -> list[int]:
        self._blocks += 1
        digest = shake_128(b'%d %d' % (self._seed, self._blocks)).digest(_BLOCK.size)
        self._draws = list(_BLOCK.unpack(digest))
        return self._draws

    @property
    def _np_random(self) -> np.random.Generator | None:
        """Gymnasium's generator, for wrappers that use it. It is seeded only when asked for."""
        if self._generator is None and self._np_random_seed is not None:
            self._generator = np.random.default_rng(self._np_random_seed)
        return self._generator

    @_np_random.setter
    def _np_random(self, generator: np.random.Generator | None) -> None:
        self._generator = generator

    def labeler(
        self, observation: int, action: int, next_observation: int, info: Mapping[str, Any]
    ) -> Label:
        """The propositions of a step, which any instance of the world may have taken."""
        return _label(tuple(info['label']))

    def render(self) -> Frame | None:
        if not self.render_mode:
            return None
        from rm_sim.drawing.worlds import draw_world

        own = self.rules.draw(state := self._tables.states[max(self._state, 0)])
        return draw_world(self.rules, state) if own is None else own

    @cached_property
    def _solution(self) -> Solution:
        return Solution(self._tables)

    @property
    def machine(self) -> RewardMachine:
        return self.rules.machine

    def optimum(self, gamma: float, epsilon: float = 0.0) -> float:
        return self._solution.optimum(gamma, epsilon)

    def evaluate(
        self, memory: RewardMachine, actions: Ints, gamma: float, epsilon: float = 0.0
    ) -> tuple[float, float]:
        return self._solution.evaluate(memory, actions, gamma, epsilon)

    def measure(self, episodes: list[list[float]], gamma: float) -> float:
        return self._solution.measure(episodes, gamma)

    def witness(self, machine: RewardMachine) -> tuple[Label, ...] | None:
        return counterexample(self._tables, machine)
