"""`rm-learning play`."""

from itertools import groupby
from pathlib import Path
from typing import Annotated

import typer

from rm_learning.cli import options
from rm_learning.cli.output import JsonFlag, report
from rm_learning.errors import InputError

_EVENTS_SHOWN = 30


def play(
    folder: Annotated[Path, typer.Argument(metavar='RUN', help='A run folder.')],
    episodes: Annotated[int, typer.Option(min=1, help='Episodes to play.')] = 3,
    steps: Annotated[int, typer.Option(min=1, help='The most steps to play of each.')] = 200,
    seed: Annotated[int, typer.Option(min=0, help='Seeds the world.')] = 0,
    gif: Annotated[Path | None, typer.Option(help='Record a GIF instead of a window.')] = None,
    world: Annotated[
        str | None, typer.Option(help='The world, if it has moved or the run does not name it.')
    ] = None,
    labeler: options.Labeler = None,
    state: options.State = None,
    reward: options.Reward = None,
    method: Annotated[str | None, typer.Option(help='The method, if it is your own.')] = None,
    as_json: JsonFlag = False,
) -> None:
    """Watch a run's greedy policy."""
    from rm_learning.experiments import playback
    from rm_learning.experiments.run import load_run
    from rm_learning.experiments.trust import refuse_unnamed_code
    from rm_learning.machine import format_label

    run = load_run(folder, method=method)
    given = {'world': world, 'labeler': labeler, 'state': state, 'reward': reward}
    changes = {key: value for key, value in given.items() if value}
    refuse_unnamed_code(run.settings, [key for key in given if key not in changes])
    settings = run.settings.model_copy(update={**changes, 'seed': seed})
    if settings.world is None:
        raise InputError(f'{folder} does not name its world: give it with --world')
    lines: list[str] = []
    documents = []
    for labels, rewards in playback.play(run, settings, episodes, steps, gif):
        events = [format_label(label) for label, _ in groupby(labels) if label]
        shown = ' '.join(events[:_EVENTS_SHOWN]) + ' ...' * (len(events) > _EVENTS_SHOWN)
        lines.append(
            f'episode {len(lines) + 1}: reward {sum(rewards):g} in {len(rewards)} steps: '
            f'{shown or "no events"}'
        )
        documents.append({'labels': list(map(sorted, labels)), 'rewards': rewards})
    report('\n'.join(lines), {'episodes': documents}, as_json)
