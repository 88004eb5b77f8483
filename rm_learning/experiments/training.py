"""Train on a Gymnasium environment, in this process."""

import os
import sys
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Literal

from gymnasium.vector import VectorEnv
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from rm_learning.errors import InputError
from rm_learning.experiments import environments
from rm_learning.experiments.eval_env import GivenFunctions, copied, open_evaluator
from rm_learning.experiments.reporting import curve_name, hypothesis_line
from rm_learning.experiments.run import Run
from rm_learning.experiments.run_folder import RunFolder
from rm_learning.experiments.session import Session, plan_run
from rm_learning.experiments.settings import NO_EVAL_ENV, Settings
from rm_learning.experiments.snapshot import first_snapshot
from rm_learning.experiments.stopping import stop_requests
from rm_learning.experiments.watching import Board, Callback, CurveObserver
from rm_learning.files import PathLike
from rm_learning.imports import require_arguments, require_extra
from rm_learning.machine import Guard, RewardMachine
from rm_learning.methods.driver import NEVER, Observer
from rm_learning.methods.env_returns import require_env
from rm_learning.methods.loop import Loop
from rm_learning.methods.registry import find_method
from rm_learning.methods.simulation import Env, LabelFunction, Labelling
from rm_learning.methods.vector_loop import Vector, VectorLoop, is_vector
from rm_learning.policies.contract import Hypothesis

_VIEW_CHANCES = 2000


class Interrupted(KeyboardInterrupt):
    """Ctrl-C or SIGTERM stopped training. `run` is the run so far, already saved."""

    def __init__(self, run: Run, signal_number: int) -> None:
        super().__init__(f'stopped at step {run.summary["steps"]:,}; saved in {run.folder}')
        self.run, self.signal_number = run, signal_number


def train(
    env: Env | VectorEnv | PathLike | None,
    labeler: LabelFunction | str | None = None,
    *,
    method: str | None = None,
    steps: int | None = None,
    seed: int | None = None,
    gamma: float | None = None,
    state: Callable[[Any], Any] | str | None = None,
    reward: Callable[[float], float] | str | None = None,
    machine: RewardMachine | PathLike | None = None,
    world_model: PathLike | None = None,
    experience: PathLike | None = None,
    never: Guard | str | None = None,
    eval_env: Env | PathLike | Literal[False] | None = None,
    eval_labeler: LabelFunction | None = None,
    callback: Callable[[Run], Any] | None = None,
    tensorboard: PathLike | bool | None = None,
    out: PathLike | Literal[False] | None = None,
    resume: bool = False,
    progress: bool | Literal['steps'] | None = None,
    render: bool = False,
    gif: PathLike | None = None,
    **settings: Any,
) -> Run:
    """Learn a machine and a policy, calling `env.step` exactly `steps` times.

    With `until_settled=True` it stops sooner, once the policy has settled.

    Args:
        env: A Gymnasium environment, or its name: a world, a task file, a Gymnasium id, or
            `module:function`. Box actions and vectors of environments need `jirp-deep`.
        labeler: `(observation, action, next_observation, info) -> propositions`. A world brings
            its own.
        method: `jirp` by default.
        steps: The length of the run; by default, enough for the world and method.
        seed: Seeds the learner and every episode; 0 by default.
        gamma: The discount factor; by default the world's own, or else the method's.
        state: Turns an observation into a discrete state, where it is not one already.
        reward: Maps each reward, as `'sign'` does for rewards that shrink with time.
        machine: A known machine to start from.
        world_model: An earlier run in this world, of any task, that shows how the world moves.
        experience: An earlier run, trace file or recorded bag of this same task.
        never: A guard, such as `'stairs | bumped'`, that no step should make true.
        eval_env: A second environment, or its name, in which to measure the greedy policy. By
            default one is made if `env` is an id; False for none.
        eval_labeler: The labeler of `eval_env`, where `labeler` reads the training environment.
        callback: Gets the run so far at each point of the curve. Returning False stops the run.
        tensorboard: A folder for TensorBoard's logs; True for one in the run folder.
        out: The run folder: by default a new one under `./runs`; False for none.
        resume: Carry on with the run in `out`, under its own settings; `steps` may extend it.
        progress: Whether to report on standard error; by default, if that is a terminal, and
            else only an ending without the task learnt. `'steps'` leaves the ending out.
        render: Open the live view.
        gif: Record the live view to this file.
        **settings: `episode_limit`, `eval_every`, `eval_episodes`, `until_settled` and the
            method's own options.

    Raises:
        InputError: Something given cannot be used.
        KeyboardInterrupt: After saving; its `run` attribute is the run so far.
    """
    named = env is None or isinstance(env, str | os.PathLike)
    functions = {'labeler': labeler, 'state': state, 'reward': reward}
    paths = {
        'world': env,
        'eval_env': NO_EVAL_ENV if eval_env is False else eval_env,
        'machine': machine,
        'world_model': world_model,
        'experience': experience,
    }
    given = {
        **settings,
        **{key: environments.name_of(function) for key, function in functions.items()},
        **{k: os.fspath(path) for k, path in paths.items() if isinstance(path, str | os.PathLike)},
        'method': method, 'steps': steps, 'seed': seed, 'gamma': gamma,
        'never': str(never) if isinstance(never, Guard) else never,
    }  # fmt: skip
    for key in 'experience', 'world_model':
        if paths[key] is not None and key not in given:
            raise InputError(f'`{key}` must be a path; `save_traces` writes traces to a file')
    if resume and out is False:
        raise InputError('resuming needs the run folder as `out`')
    if callback is not None:
        require_arguments(callback, 1, 'a callback takes one argument, the run so far')
    if tensorboard:
        require_extra('tensorboard', 'tensorboardX', 'logging to TensorBoard')
    if tensorboard is True and out is False:
        raise InputError('with no run folder, give `tensorboard` a folder of its own')
    with ExitStack() as stack:
        plan = plan_run(given, out or None, resume, claim=True)
        if plan.folder:
            stack.callback(plan.folder.release)
        if named:
            env = environments.make_env(plan.settings.world, frames=bool(render or gif))
            stack.callback(env.close)
        vector = _open_vector(env, plan.settings)
        env = vector.members[0] if vector else require_env(env)
        labeler_in_use = environments.find_labeler(labeler or plan.settings.labeler, env)
        loop: Loop | VectorLoop
        simulation, interface = environments.open_simulation(env, plan.settings, state, reward)
        loop = Loop(simulation, Labelling(labeler_in_use))
        if vector:
            loops = [
                Loop(
                    environments.open_simulation(member, plan.settings, state, reward)[0],
                    Labelling(copied(labeler_in_use, env, member)),
                )
                for member in vector.members
            ]
            loop = VectorLoop(vector, loops, plan.settings.seed)
        if machine is None and find_method(plan.settings.method).needs_machine:
            machine = getattr(env.unwrapped, 'machine', None)
        known = machine if isinstance(machine, RewardMachine) else None
        start = plan.stored or first_snapshot(plan.settings, known)
        second = None if eval_env is None or 'eval_env' in given else require_env(eval_env)
        evaluator = open_evaluator(
            stack, env, plan.settings, interface, second,
            GivenFunctions(labeler, eval_labeler, state, reward),
        )  # fmt: skip
        simulation.resume_at(start.history.steps - len(start.history.labels))
        session = Session(plan, interface, start, evaluator)
        observers = session.driver.observers
        if render or gif:
            observers.append(_Watcher(stack, session, env, render, gif))
        if out is not False:
            folder = plan.folder or RunFolder.new(session.settings)
            stack.callback(folder.release)
            folder.claim(resume)
            session.store_in(folder)
        loop.until, session.on_settled = session.steps, loop.stop
        reader = state if callable(state) else None
        watchers: list[CurveObserver] = []
        if tensorboard:
            logs = folder.path / 'tensorboard' if tensorboard is True else tensorboard
            watchers.append(Board(stack, session, logs))
        if callback is not None:
            watchers.append(Callback(session, callback, reader, loop.stop))
        observers += watchers
        with stop_requests(loop.stop) as signals:
            with ExitStack() as shown:
                if talks := sys.stderr.isatty() if progress is None else progress:
                    observers.append(_ProgressBar(shown, session))
                loop.run(session.driver)
            run = session.finish(reader)
        for watcher in watchers:
            watcher.stepped()  # For a closing point.
    if talks is True or (progress is None and not run.learnt):
        print(run.ending, file=sys.stderr)
    if signals:
        raise Interrupted(run, signals[0])
    return run


def _open_vector(env: object, settings: Settings) -> Vector | None:
    if not (is_vector(env) and find_method(settings.method).takes_arrays):
        return None
    if settings.episode_limit:
        raise InputError('`episode_limit` cannot cut a vector of environments: use a TimeLimit')
    return Vector(env)


class _ProgressBar(Observer):
    """A bar if standard error is a terminal, and a line for each new machine."""

    def __init__(self, stack: ExitStack, session: Session) -> None:
        self._driver, console = session.driver, Console(stderr=True)
        columns = (*Progress.get_default_columns()[:2], MofNCompleteColumn())
        bar = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
        self._bar = stack.enter_context(bar)
        self._task = bar.add_task('learning', total=session.steps, completed=session.history.steps)

    def adopted(self, before: Hypothesis, seconds: float) -> None:
        if (machine := self._driver.hypothesis.machine) != before.machine:
            line = hypothesis_line(self._driver.history.steps, machine)
            self._bar.console.out(line, highlight=False)

    def stepped(self) -> int:
        self._bar.update(self._task, completed=self._driver.history.steps)
        return NEVER


class _Watcher(Observer):
    """Feeds the live view."""

    def __init__(
        self, stack: ExitStack, session: Session, env: Env, window: bool, gif: PathLike | None
    ) -> None:
        from rm_learning.view.live import LiveView

        self._session, self._env, settings = session, env, session.settings
        title = f'{settings.method} on {settings.world or type(env.unwrapped).__name__}'
        self._view = LiveView(title, window, Path(gif) if gif else None, session.steps)
        stack.callback(self._view.close)

    def stepped(self) -> int:
        session, history = self._session, self._session.history
        if self._view.due(history.steps):
            self._view.show(
                environments.frame_of(self._env),
                session.driver.hypothesis.machine,
                session.driver.machine_state(),
                history.steps,
                [(point.step, point.score) for point in session.log.curve],
                curve_name(session.interface.solved),
            )
        return min(session.steps, history.steps + max(1, session.steps // _VIEW_CHANCES))
