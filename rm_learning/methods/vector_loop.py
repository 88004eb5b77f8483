"""The loop for a vector of environments, Gymnasium's or Stable-Baselines3's.

Each environment has a practice of its own, and they share what is learnt. An episode reaches the
driver when it is over, since a history has one episode under way.
"""

from dataclasses import dataclass, field
from typing import Any, Protocol, runtime_checkable

import gymnasium
from gymnasium.vector import VectorEnv
from gymnasium.vector.utils import batch_space, concatenate, create_empty_array, iterate
from gymnasium.wrappers.vector import DictInfoToList

from rm_learning.errors import InputError
from rm_learning.machine import Action, Label, Mask, Observation, Step
from rm_learning.methods.driver import Driver
from rm_learning.methods.env_returns import Info, before_autoreset
from rm_learning.methods.loop import Loop

LONGEST_EPISODE = 10_000


class Practising(Protocol):
    """Chooses the actions of one environment."""

    def begin(self, observation: Observation, label: Label) -> None: ...

    def act(self, allowed: Mask | None) -> Action: ...

    def observe(self, step: Step) -> None: ...


@runtime_checkable
class PractisesSideBySide(Protocol):
    """An actor that can lead several episodes at once."""

    def practice(self, observation: Observation) -> Practising: ...


def is_vector(env: object) -> bool:
    return isinstance(env, VectorEnv) or hasattr(env, 'step_wait')


class Member(gymnasium.Env[Any, Any]):
    """One of a vector's environments, which returns what the vector has already got from it."""

    returned: Any

    def __init__(self, observations: gymnasium.Space[Any], actions: gymnasium.Space[Any]) -> None:
        self.observation_space, self.action_space = observations, actions

    def reset(self, **_: Any) -> tuple[Any, Info]:
        return self.returned[0], self.returned[-1]

    def step(self, action: Any) -> Any:
        return self.returned


class Vector:
    """Steps all the environments, and leaves what each returns in its member."""

    def __init__(self, env: Any) -> None:
        self._gymnasium = isinstance(env, VectorEnv)
        if self._gymnasium:
            if 'disabled' in str(env.metadata.get('autoreset_mode')).lower():
                raise InputError('a vector of environments must reset them itself')
            spaces = env.single_observation_space, env.single_action_space
        else:
            spaces = env.observation_space, env.action_space
        self._env = DictInfoToList(env) if self._gymnasium else env
        self._batch = batch_space(spaces[0], env.num_envs)
        self.members = [Member(*spaces) for _ in range(env.num_envs)]

    def reset(self, seed: int) -> None:
        env: Any = self._env
        if self._gymnasium:
            self._hand_out(*env.reset(seed=seed))
        else:
            env.seed(seed)
            self._hand_out(env.reset(), env.reset_infos)

    def step(self, actions: list[Any]) -> None:
        env: Any = self._env
        space = self.members[0].action_space
        empty: Any = create_empty_array(space, len(actions))
        batch = concatenate(space, actions, empty)
        if self._gymnasium:
            return self._hand_out(*env.step(batch))
        observations, rewards, overs, infos = env.step(batch)
        cuts = [bool(info.get('TimeLimit.truncated')) for info in infos]
        infos = [
            {**start, 'final_obs': info['terminal_observation'], 'final_info': info}
            if over
            else info
            for over, info, start in zip(overs, infos, env.reset_infos, strict=True)
        ]
        return self._hand_out(observations, rewards, overs > cuts, cuts, infos)

    def _hand_out(self, observations: Any, *others: Any) -> None:
        rows = zip(iterate(self._batch, observations), *others, strict=True)
        for member, row in zip(self.members, rows, strict=True):
            member.returned = row


@dataclass
class _Lane:
    """`start` is None while the environment has yet to reset itself."""

    member: Member
    loop: Loop
    practice: Practising
    start: tuple[Observation, Label, Mask | None] | None = None
    steps: list[Step] = field(default_factory=list)

    def begin(self) -> None:
        self.start, self.steps = self.loop.reset(0), []
        self.practice.begin(*self.start[:2])

    def act(self) -> Action:
        if not self.start:
            return 0  # The environment takes no notice of it.
        return self.practice.act(self.steps[-1].mask if self.steps else self.start[2])

    def hand_over(self, driver: Driver) -> None:
        """End the episode, and show it to the driver."""
        if self.start and self.steps:
            *steps, last = self.steps
            driver.start(*self.start)
            for step in *steps, last._replace(truncated=last.truncated or not last.terminated):
                driver.step(step)
        self.start, self.steps = None, []


class VectorLoop:
    """Runs until `until` steps have been taken, or up to a step of the vector more."""

    def __init__(self, vector: Vector, loops: list[Loop], seed: int) -> None:
        self._vector, self._loops = vector, loops
        self._seed, self.until = seed, 0

    def stop(self) -> None:
        self.until = 0

    def run(self, driver: Driver) -> None:
        actor, history, vector = driver.actor, driver.history, self._vector
        assert isinstance(actor, PractisesSideBySide)
        driver.close()
        vector.reset((self._seed + history.steps * 2654435761) % (1 << 31))
        lanes = [
            _Lane(member, loop, actor.practice(loop.reset(0)[0]))
            for member, loop in zip(vector.members, self._loops, strict=True)
        ]
        for lane in lanes:
            lane.begin()
        taken, longest = history.steps, 0
        while taken < self.until and longest < LONGEST_EPISODE:
            actions = [lane.act() for lane in lanes]
            pairs = list(zip(lanes, actions, strict=True))
            vector.step([lane.loop.simulation.for_env(action) for lane, action in pairs])
            for lane, action in pairs:
                if not lane.start:
                    lane.begin()
                    continue
                lane.steps.append(step := lane.loop.take(action))
                lane.practice.observe(step)
                taken += 1
                if step.terminated or step.truncated:
                    lane.hand_over(driver)
                    if before_autoreset(lane.member.returned[-1]):
                        lane.begin()
            longest = max(len(lane.steps) for lane in lanes)
        for lane in lanes:
            lane.hand_over(driver)
        if taken < self.until:
            raise InputError(
                f'in a vector of environments, episodes must end within {LONGEST_EPISODE:,} '
                'steps, since they are learnt from when they end: wrap each in a TimeLimit'
            )
