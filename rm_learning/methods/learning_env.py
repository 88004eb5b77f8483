"""A wrapper under which any outside learner can train while the machine is being learnt."""

import warnings
from collections import Counter
from collections.abc import Sequence
from typing import Any

import gymnasium
from gymnasium import spaces

from rm_learning.errors import InputError
from rm_learning.machine import EMPTY, Label, RewardMachine, Step, Trace
from rm_learning.machine.formats.json_format import to_json
from rm_learning.machine.trace import as_verdict
from rm_learning.methods.driver import Driver
from rm_learning.methods.env_returns import Info, as_reward
from rm_learning.methods.product_env import ProductEnv
from rm_learning.methods.registry import find_method
from rm_learning.methods.simulation import Env, LabelFunction
from rm_learning.policies.contract import Hypothesis, Task
from rm_learning.policies.history import History

_LONG_EPISODE = 2048  # From here on, an episode is also learnt from each time its length doubles.
_RECENT_EPISODES = 50


class MachineLearner:
    """Infers a machine, as `jirp` does, from the episodes of one or more `LearningEnv`s.

    Attributes:
        machine: The present hypothesis. Its states keep their numbers as far as they can.
        max_states: The most states that it may have, which fixes the observation space.
    """

    def __init__(
        self, max_states: int = 16, machine: RewardMachine | None = None, seed: int = 0
    ) -> None:
        self.machine, self.max_states = machine or RewardMachine(), max_states
        if not len(self.machine) <= max_states:
            raise InputError(f'max_states must be at least {len(self.machine)}')
        method = find_method('jirp')
        self._driver = Driver(
            method, Task(1, seed=seed), method.options(), History(), Hypothesis(self.machine),
            acts=False,
        )  # fmt: skip

    def __reduce__(self) -> Any:
        raise InputError(
            'a MachineLearner cannot be copied to another process, where it would learn another '
            'machine: step the environments in one process, as DummyVecEnv and SyncVectorEnv do'
        )

    def learn(self, steps: Sequence[Step]) -> None:
        """Take in an episode's labels, rewards and ending, and revise the machine if need be."""
        driver, due = self._driver, False
        history, before = driver.history, driver.hypothesis.machine
        # Observations may be anything, so each is taken as new, and none corrects a label.
        driver.start(~history.steps, EMPTY)
        for step in steps:
            due |= driver.step(step._replace(observation=history.steps), wait=True)
        inferred = driver.revise().machine if due else before
        driver.close()
        if inferred == before:
            return
        if len(inferred) > self.max_states:
            warnings.warn(
                f'the rewards need a machine of more than max_states={self.max_states} states, so '
                'the last that fitted is kept: raise max_states, or check the labeler',
                stacklevel=2,
            )
        else:
            recent = history.episodes[-_RECENT_EPISODES:]
            self.machine = _renumbered(inferred, self.machine, recent)


def _renumbered(new: RewardMachine, old: RewardMachine, traces: Sequence[Trace]) -> RewardMachine:
    """`new`, each state taking the number of the old one that it most often coincides with."""
    together: Counter[tuple[int, int]] = Counter()
    for trace in traces:
        pair = new.initial, old.initial
        for label in trace.labels:
            together[pair] += 1
            pair = new.outcome(pair[0], label).target, old.outcome(pair[1], label).target
    numbers: dict[int, int] = {}
    free = list(range(len(new)))
    for state, number in [(new.initial, old.initial), *dict(together.most_common())]:
        if state not in numbers and number in free:
            numbers[state] = free.pop(free.index(number))
    numbers |= zip([state for state in range(len(new)) if state not in numbers], free, strict=True)
    edges = [e._replace(source=numbers[e.source], target=numbers[e.target]) for e in new.edges]
    return RewardMachine(len(new), edges, numbers[new.initial])


class LearningEnv(ProductEnv):
    """A `ProductEnv` whose machine is learnt from its own episodes, and changes between them.

    Actions and observations may be of any kind. Environments that run side by side must share
    one `learner`. A step's `info` also has `first_step`, and the `machine` as JSON text.
    """

    def __init__(
        self, env: Env, labeler: LabelFunction | None = None, learner: MachineLearner | None = None
    ) -> None:
        gymnasium.utils.RecordConstructorArgs.__init__(
            self, labeler=labeler, learner=learner, _disable_deepcopy=True
        )
        self.learner = learner or MachineLearner()
        self._steps: list[Step] = []
        self._text = to_json(self.learner.machine)
        super().__init__(env, self.learner.machine, labeler)
        assert isinstance(self.observation_space, spaces.Dict)
        self.observation_space['machine_state'] = spaces.Discrete(self.learner.max_states)

    def _note(self, label: Label, reward: Any, ends: bool, cut: bool, info: Info) -> Info:
        steps = self._steps
        verdict = as_verdict(info.get('is_success')) if ends or cut else None
        doubts = self._labelling.confidences
        steps.append(Step(0, None, label, as_reward(reward), ends, cut, doubts, verdict))
        if ends or cut:
            self._learn()
        elif len(steps) >= _LONG_EPISODE and len(steps).bit_count() == 1:
            self.learner.learn(steps)
            self._adopt()
            self.machine_state = self.machine.state_after(step.label for step in steps[:-1])
        return {'machine': self._text, 'first_step': len(steps) == 1}

    def _start(self, observation: Any, info: Info) -> dict[str, Any]:
        self._learn()
        self._adopt()
        return super()._start(observation, info)

    def _adopt(self) -> None:
        if self.machine is not self.learner.machine:
            self.machine, self._text = self.learner.machine, to_json(self.learner.machine)

    def _learn(self) -> None:
        if self._steps:
            self.learner.learn(self._steps)
            self._steps = []
