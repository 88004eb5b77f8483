"""Bring a learner to where a run stands: from its cache if that fits, and else from its traces."""

import hashlib
import inspect
import warnings
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import chain, islice
from pathlib import Path

from rm_learning.errors import InputError
from rm_learning.experiments.settings import Settings
from rm_learning.experiments.snapshot import Snapshot, load_recording, task_of
from rm_learning.machine import RewardMachine, Trace
from rm_learning.machine.step import start_of, steps_of
from rm_learning.methods.driver import Driver, Observer
from rm_learning.methods.registry import find_method
from rm_learning.policies.contract import Hypothesis
from rm_learning.policies.history import History
from rm_learning.robot.protocol import Interface


@cache
def layout_of(method: str) -> str:
    """Stands for the layout of a method's saved state: a hash of the source that could set it."""
    package = Path(__file__).parents[1]
    files = sorted(chain(package.glob('methods/*.py'), package.glob('policies/**/*.py')))
    found = find_method(method)
    homes = (inspect.getmodule(part) for part in (found.actor, found.inferrer or found.actor))
    files += [Path(name) for home in homes if (name := getattr(home, '__file__', None))]
    return hashlib.sha256(b''.join(f.read_bytes() for f in files if f.is_file())).hexdigest()


class Resumption:
    """Builds `driver` at the latest place that it can be restored to; `catch_up` does the rest.

    Steps that the learner has yet to see are replayed as if they were being taken. Unchanged code
    thus becomes exactly the learner that took them.
    """

    def __init__(
        self, settings: Settings, interface: Interface, start: Snapshot, acts: bool = True
    ) -> None:
        self._settings, self._start, self._interface = settings, start, interface
        self._traces = start.history.episodes.copy()
        self._traces += [start.history.current()] * bool(start.history.observations)
        method, options = settings.find_method()
        task, recorded = task_of(settings, interface), start.log.recorded_episodes
        _check_moves(self._traces, interface)

        def driver_of(history: History, hypothesis: Hypothesis) -> Driver:
            return Driver(
                method, task, options, history, hypothesis, acts=acts, live=interface.live
            )

        self.log, self.restored = start.log, False
        cache = start.cache
        if cache and cache.layout in (None, layout_of(settings.method)):
            try:
                if history := cache.place.within(self._traces):
                    self.driver = driver_of(history, cache.hypothesis)
                    if acts:
                        self.driver.actor.restore(cache.actor, cache.hypothesis)
                    self.log, self.restored = cache.log, True
            except (AttributeError, LookupError, TypeError, ValueError) as error:
                warnings.warn(f'the checkpoint does not fit the learner: {error!r}', stacklevel=2)
        if not self.restored:
            first = RewardMachine() if start.log.hypotheses else start.hypothesis.machine
            self.driver = driver_of(History(self._traces[:recorded]), Hypothesis(first))

    def catch_up(self, observer: Observer | None = None) -> Driver:
        """The driver, where the run stands. `observer` hears what the log does not hold yet."""
        driver, whole = self.driver, self._start.history
        history, observers = driver.history, [observer] if observer else []
        rebuilding = whole.steps > 0 and not self.restored
        driver.observers += [] if rebuilding else observers
        if not self.restored or self._settings.never:
            driver.guard(world_model := self._world_model(whole.steps > 0))
        if not self.restored:
            driver.prime(world_model)
        for number in range(len(history.episodes), len(self._traces)):
            trace, over = self._traces[number], number < len(whole.episodes)
            if trace.observations and not history.observations:
                driver.start(*start_of(trace))
            for step in islice(steps_of(trace, over), len(history.labels), None):
                if driver.acts:
                    driver.act()
                driver.step(step)
            if over:
                driver.close()
                history.episodes[number:] = [trace]
        history.steps = whole.steps  # It counts discarded steps too.
        if rebuilding:
            driver.observers += observers
            for each in observers:
                each.adopted(self._start.hypothesis, 0.0)
        return driver

    def _world_model(self, rebuilding: bool) -> Sequence[Trace]:
        try:
            recorded = load_recording(self._settings.world_model if self.driver.acts else None)
        except InputError as error:
            if not rebuilding:
                raise
            warnings.warn(f'carrying on without the world model: {error}', stacklevel=2)
            return ()
        _check_moves(recorded, self._interface)
        return recorded


def _check_moves(traces: Iterable[Trace], interface: Interface) -> None:
    actions, box = interface.actions, interface.box
    for trace in filter(None, traces):
        if not (trace.actions and trace.observations and trace.rewards):
            raise InputError(f'{trace.source}: a run needs observations, actions and rewards')
        if box:
            if any(type(each) is not tuple or len(each) != len(box.low) for each in trace.actions):
                raise InputError(f'{trace.source}: each action must be {len(box.low)} numbers')
        elif (
            type(trace.actions[0]) is tuple
            or not 0 <= min(trace.actions) <= max(trace.actions) < actions
        ):
            raise InputError(f'{trace.source}: its actions are not among these 0 to {actions - 1}')
        if any(mask and len(mask) != actions for mask in trace.masks):
            raise InputError(f'{trace.source}: its masks are not of {actions} actions')
