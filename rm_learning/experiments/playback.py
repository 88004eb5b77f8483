"""Watch a finished run's greedy policy."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from rm_learning.errors import InputError
from rm_learning.experiments import environments
from rm_learning.experiments.evaluation import follow
from rm_learning.experiments.reporting import curve_name
from rm_learning.experiments.run import Run
from rm_learning.experiments.settings import Settings
from rm_learning.machine import Label
from rm_learning.methods.loop import Loop
from rm_learning.methods.simulation import Labelling
from rm_learning.view.dashboard import Dashboard
from rm_learning.view.outputs import FRAME_SECONDS, MAX_FRAMES, Recording, Window

_PAUSE_FRAMES = 5  # At the end of each episode.


class Episode(NamedTuple):
    """The labels and rewards of an episode, as far as it was played."""

    labels: list[Label]
    rewards: list[float]


def play(
    run: Run, settings: Settings, episodes: int, steps: int, gif: Path | None
) -> Iterator[Episode]:
    """Play episodes of at most `steps` steps in the world of `settings`, into a window or `gif`.

    Closing the window ends the play. With no display, the episodes are played unseen.
    """
    with ExitStack() as stack:
        env = stack.enter_context(environments.make_env(settings.world, frames=True))
        labelling = Labelling(environments.find_labeler(settings.labeler, env))
        # The policy reads what it was trained on, so its method need not be imported.
        readable = settings.model_copy(update={'method': 'jirp'}) if run.greedy.kind else settings
        simulation, interface = environments.open_simulation(env, readable)
        if interface.actions != run.interface.actions:
            raise InputError(
                f'{settings.world} has {interface.actions} actions, '
                f'but the run learnt with {run.interface.actions}'
            )
        stage = _Stage(run, f'{settings.method} plays {settings.world}', env, gif)
        stack.callback(stage.close)
        for number in range(episodes):
            episode = Episode([], [])
            simulation.reset(number)  # For the first picture; `follow` starts the same episode.
            watched = stage.show(number, episode)
            loop = Loop(simulation, labelling)
            for step in islice(follow(run.greedy, loop, loop.reset(number)), steps):
                episode.labels.append(step.label)
                episode.rewards.append(step.reward)
                if not (watched := stage.show(number, episode)):
                    break
            yield episode
            if not (watched and stage.show(number, episode, _PAUSE_FRAMES)):
                break


class _Stage:
    def __init__(self, run: Run, title: str, env: Any, gif: Path | None) -> None:
        self._run, self._env = run, env
        self._curve = [(point.step, point.score) for point in run.curve]
        self._dashboard = Dashboard(title, run.summary['steps'])
        self._recording = Recording(gif) if gif else None
        self._window = None
        try:
            self._window = None if gif else Window(title)
        except InputError as error:
            print(f'Playing without a picture: {error}.', file=sys.stderr)

    def show(self, number: int, episode: Episode, frames: int = 1) -> bool:
        """Show the episode as it stands. False once the window has been closed."""
        if not self._window and (not self._recording or self._recording.full):
            return True
        picture = self._dashboard.draw(
            environments.frame_of(self._env),
            self._run.machine,
            self._run.machine.state_after(episode.labels),
            f'episode {number + 1}, step {len(episode.labels)}, reward {sum(episode.rewards):g}',
            self._curve,
            f'in training: {curve_name(self._run.interface.solved)}',
        )
        if self._window:
            return self._window.show(picture) and self._window.wait(frames * FRAME_SECONDS)
        for _ in range(frames):
            if self._recording:
                self._recording.add(picture)
        return True

    def close(self) -> None:
        if self._window:
            self._window.close()
        if self._recording:
            self._recording.save()
            if self._recording.full:
                print(f'The GIF stops at the limit of {MAX_FRAMES} frames.', file=sys.stderr)
