"""The Gymnasium environment of any `Rules`."""

import secrets
from bisect import bisect
from collections.abc import Mapping
from functools import cache, cached_property
from itertools import accumulate
from typing import Any

import gymnasium
import numpy as np

from rm_learning.compiled import Ints
from rm_learning.errors import InputError, suggest
from rm_learning.machine import Label, RewardMachine
from rm_sim.rules import Frame, Rules
from rm_sim.solution import Solution
from rm_sim.tables import Row, tabulate
from rm_sim.witness import mispayment, misprediction

# Chance comes from Knuth's 64-bit linear congruential generator, whose high bits decide. Seeding
# a numpy generator would cost more than a whole short episode.
_RANGE = 1 << 64
_MASK = _RANGE - 1
_MULTIPLIER = 6364136223846793005
_INCREMENT = 1442695040888963407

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
        self._tables = tables = tabulate(rules)
        self.action_names = tuple(rules.action_names)
        self.default_steps = rules.default_steps
        self.observations = tables.observations
        self.observation_space = gymnasium.spaces.Discrete(len(tables.observations))  # type: ignore[assignment]
        self.action_space = gymnasium.spaces.Discrete(tables.actions)  # type: ignore[assignment]
        self._actions = tables.actions
        self._starts = self._lottery(tables.starts)
        self._lotteries: list[_Lottery | None] = [None] * len(tables.rows)
        self._outcomes: list[dict[_Names, tuple[int, float, bool]]] = [
            {} for _ in range(len(rules.task))
        ]
        self._flicker = [(name, int(p * _RANGE)) for name, p in sorted(rules.flicker.items())]
        self._first_task_state = self._task_state = rules.task.initial
        self._state = -1
        self._bits = secrets.randbits(64)
        self._generator: np.random.Generator | None = None

    def _lottery(self, row: Row) -> _Lottery:
        """The draws at which one move gives way to the next, and the moves."""
        seen = self._tables.observation_of
        cuts = [int(total * _RANGE) for total in accumulate(move[0] for move in row[:-1])]
        return cuts, [(s, seen[s], _names(label), pay, ends) for _, s, label, pay, ends in row]

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[int, dict[str, Any]]:
        if seed is not None:
            self._np_random_seed, self._generator = seed, None
            bits = (int(seed) + 1) * _MULTIPLIER & _MASK  # Nearby seeds must not stay related.
            bits = (bits ^ bits >> 32) * _MULTIPLIER & _MASK
            self._bits = bits ^ bits >> 29
        cuts, moves = self._starts
        self._state, observation, names, _, _ = moves[bisect(cuts, self._draw()) if cuts else 0]
        self._task_state = self._first_task_state
        return observation, {'initial_label': names} if names else {}

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        state = self._state
        if state < 0:
            raise gymnasium.error.ResetNeeded('call reset before step')
        if not 0 <= action < self._actions:
            raise InputError(f'action {action!r} is not one of 0 to {self._actions - 1}')
        row = state * self._actions + int(action)
        if (lottery := self._lotteries[row]) is None:
            lottery = self._lotteries[row] = self._lottery(self._tables.rows[row])
        cuts, moves = lottery
        if cuts:  # `_draw` is written out, since a call takes a tenth of the step's time.
            self._bits = bits = (self._bits * _MULTIPLIER + _INCREMENT) & _MASK
            self._state, observation, names, reward, ends = moves[bisect(cuts, bits)]
        else:
            self._state, observation, names, reward, ends = moves[0]
        if self._flicker:
            lit = [name for name, cut in self._flicker if self._draw() < cut]
            names = _names(_label(names).union(lit))
        known = self._outcomes[self._task_state]
        if (outcome := known.get(names)) is None:
            target, pay, over = self.rules.task.outcome(self._task_state, _label(names))
            outcome = known[names] = target, pay, over
        self._task_state, pay, over = outcome
        return observation, reward + pay, ends or over, False, {'label': names}

    def _draw(self) -> int:
        self._bits = bits = (self._bits * _MULTIPLIER + _INCREMENT) & _MASK
        return bits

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
        state = self._tables.states[max(self._state, 0)]
        return self.rules.draw(state) if self.render_mode else None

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
        find = misprediction if self.rules.partially_observable else mispayment
        return find(self._tables, machine)
