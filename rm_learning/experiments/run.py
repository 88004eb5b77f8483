"""The result of training: the machine, the policy and the record of how they came about."""

from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

from rm_learning.errors import InputError, NoPlanError
from rm_learning.experiments.environments import find_function
from rm_learning.experiments.evaluation import Point, steps_to_optimal, steps_to_success
from rm_learning.experiments.resuming import Resumption
from rm_learning.experiments.run_folder import RunFolder
from rm_learning.experiments.settings import Settings
from rm_learning.experiments.snapshot import Snapshot, task_of
from rm_learning.experiments.trust import refuse_unnamed_code
from rm_learning.files import PathLike
from rm_learning.machine import Mask, Observation, RewardMachine, Trace, as_confidences, as_label
from rm_learning.machine.trace import as_mask
from rm_learning.methods.observations import freeze
from rm_learning.methods.registry import find_method
from rm_learning.policies.contract import Policy, choices, choose, tell
from rm_learning.policies.shield import Shield
from rm_learning.robot.protocol import Interface


class Run:
    """What `train` and `load_run` return.

    Attributes:
        machine: The learnt machine.
        curve, summary, traces: As in the run folder.
        learnt: Whether the task was learnt; None if the run cannot tell.
        ending: That in plain words, with the likely cause and the next step if it was not.
        settings: The resolved settings.
        folder: Where the run is stored, if anywhere.
    """

    def __init__(
        self,
        settings: Settings,
        interface: Interface,
        snapshot: Snapshot,
        folder: Path | None,
        state: Callable[[Any], Any] | None = None,
        policy: Callable[[], Policy] | None = None,
    ) -> None:
        self.settings, self.interface, self.folder = settings, interface, folder
        self.machine: RewardMachine = snapshot.hypothesis.machine
        self.curve: list[Point] = snapshot.log.curve
        self.learnt, self.ending = snapshot.log.learnt, snapshot.log.ending
        self._snapshot, self._state, self._policy = snapshot, state, policy

    @cached_property
    def traces(self) -> list[Trace]:
        """Every episode, the unfinished one included."""
        return self._snapshot.history.traces()

    @cached_property
    def summary(self) -> dict[str, Any]:
        """The run in figures, as in `summary.json`."""
        settings, history, log = self.settings, self._snapshot.history, self._snapshot.log
        last = self.curve[-1] if self.curve else None
        return {
            **settings.model_dump(include={'world', 'method', 'seed'}),
            'steps': history.steps,
            'finished': log.settled or history.steps >= (settings.steps or 0),
            'episodes': len(history.episodes) - log.recorded_episodes,
            'states': len(self.machine),
            'value': last and last.value,
            'success': last and last.success,
            'steps_to_optimal': steps_to_optimal(self.curve),
            'steps_to_success': steps_to_success(self.curve),
            **log.model_dump(exclude={'curve'}),
            'diagnoses': list(self._snapshot.hypothesis.diagnoses),
            'error_rates': {
                name: {'missed': missed, 'spurious': spurious}
                for name, (missed, spurious) in sorted(
                    self._snapshot.hypothesis.error_rates.items()
                )
            },
            'folder': self.folder and str(self.folder),
        }

    @cached_property
    def greedy(self) -> Policy:
        """The greedy policy, over the learner's own observations and actions."""
        if self._policy:
            return self._policy()
        snapshot, cache = self._snapshot, self._snapshot.cache
        refuse_unnamed_code(self.settings, ['method'])
        if not cache or cache.layout:
            return Resumption(self.settings, self.interface, snapshot).catch_up().actor.policy()
        method, options = self.settings.find_method()
        actor = method.actor(task_of(self.settings, self.interface), snapshot.history, options)
        actor.restore(cache.actor, cache.hypothesis)
        return actor.policy()

    def policy(self, observation: Any, machine_state: int) -> Any:
        """The greedy action in a state of `machine`. Refused if there is more to remember."""
        if not 0 <= machine_state < len(self.machine):
            raise InputError(f'the machine has no state {machine_state}')
        action = self.greedy.action_in(self.machine, machine_state, seen := self.read(observation))
        if (allowed := self.allowed(seen)) and not allowed[action]:
            action = choices(allowed)[0]
        return self.interface.for_env(action)

    def agent(self, strict: bool = False) -> 'RunAgent':
        """Follows the greedy policy, and keeps its own memory.

        Call `reset(observation)`, then `act()` and `observe(observation, label)` in turn. Where
        it is lost it takes the first allowed action, or, if `strict`, raises `NoPlanError`.
        """
        return RunAgent(self, strict)

    def allowed(self, observation: Observation, mask: Mask | None = None) -> Mask | None:
        """Those actions of `mask` that keep clear of `never`, at what `read` has returned."""
        return self._shield.within(observation, mask) if self.settings.never else mask

    @cached_property
    def _shield(self) -> Shield:
        return Shield(self.interface.actions, self.settings.forbidden, self.traces)

    def read(self, observation: Any) -> Observation:
        """An observation of the environment as the learner saw it."""
        if self._state is None and self.settings.state:
            try:
                refuse_unnamed_code(self.settings, ['state'])
                self._state = find_function(self.settings.state)
            except InputError as error:
                raise InputError(f'give load_run the state function: {error}') from error
        seen = self._state(observation) if self._state else observation
        return freeze(seen, packing=bool(self.interface.blocks))

    def __repr__(self) -> str:
        shown = ('world', 'method', 'steps', 'states', 'value', 'learnt', 'folder')
        return f'Run({", ".join(f"{key}={self.summary[key]!r}" for key in shown)})'


class RunAgent:
    """Call `reset` at the start of each episode, then `act` and `observe` in turn.

    A `mask` is the environment's `info['action_mask']`, if it has one.
    """

    def __init__(self, run: Run, strict: bool) -> None:
        self._run, self._agent, self._strict = run, run.greedy.agent(), strict
        self._observation: Observation = None
        self._allowed = run.allowed(None)

    def reset(
        self, observation: Any, label: Iterable[str] | None = None, mask: Any = None
    ) -> None:
        self._agent.reset(self._arrive(observation, mask), as_label(label))

    def act(self) -> Any:
        allowed = self._allowed
        if self._strict and allowed and not any(allowed):
            raise NoPlanError(f'no action is allowed at {self._observation!r:.200}')
        if (action := choose(self._agent, allowed)) is None:
            if self._strict:
                raise NoPlanError(f'no way to finish is known from {self._observation!r:.200}')
            action = choices(allowed)[0] if allowed else 0
        return self._run.interface.for_env(action)

    def observe(self, observation: Any, label: Iterable[str] | None, mask: Any = None) -> None:
        """`label` is what the labeler returned: names, or a dict of confidences."""
        tell(self._agent, self._arrive(observation, mask), as_label(label), as_confidences(label))

    def _arrive(self, observation: Any, mask: Any) -> Observation:
        run = self._run
        self._observation = run.read(observation)
        self._allowed = run.allowed(self._observation, as_mask(mask, run.interface.actions))
        return self._observation


def load_run(
    folder: PathLike, state: Callable[[Any], Any] | str | None = None, method: str | None = None
) -> Run:
    """A stored run. It imports no code that it names: give its `state` function, if it has one.

    A `method` of your own is needed only if its policy is not a `TablePolicy`.
    """
    stored = RunFolder(folder)
    settings, interface = stored.read_settings()
    snapshot = stored.read_snapshot()
    if snapshot is None:
        raise InputError(f'{folder} was stopped before its first checkpoint: resume it')
    if method:
        find_method(method)
        settings = settings.model_copy(update={'method': method})
    policy = stored.read_policy(snapshot.cache)
    greedy = (lambda: policy) if policy else None
    return Run(settings, interface, snapshot, stored.path, find_function(state), greedy)
