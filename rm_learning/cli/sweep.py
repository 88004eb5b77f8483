"""`rm-learning sweep`."""

import os.path
import re
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rm_learning.cli import options
from rm_learning.cli.output import JsonFlag, report
from rm_learning.errors import InputError

if TYPE_CHECKING:
    from rm_learning.experiments.sweeps.sweeping import Sweep

_FAILURES_SHOWN = 10

Worlds = Annotated[list[str] | None, typer.Option('--world', '--worlds', help='Worlds, as a,b,c.')]
Methods = Annotated[
    list[str] | None,
    typer.Option('--method', '--methods', help='Methods, as a,b,c; module:NAME for your own.'),
]
SEEDS = typer.Option(
    help='How many (10 by default), or which: 3,5,8 or 10-19.', show_default=False
)
Workers = Annotated[int | None, typer.Option(help='Runs at a time; by default, one per core.')]
Scheduler = Annotated[str | None, typer.Option(help='Train on this Dask scheduler instead.')]


def sweep(
    file: Annotated[Path | None, typer.Argument(help='A sweep file; options override it.')] = None,
    worlds: Worlds = None,
    methods: Methods = None,
    seeds: Annotated[str | None, SEEDS] = None,
    steps: options.Steps = None,
    extra: Annotated[
        list[str] | None,
        typer.Option('--set', metavar='KEY=A,B', help='Any other setting, and its values.'),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(help='The sweep folder. An unfinished sweep carries on.')
    ] = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    as_json: JsonFlag = False,
) -> None:
    """Train methods x worlds x settings x seeds, on all cores or a Dask cluster."""
    from rm_learning.experiments.plots.plotting import plot
    from rm_learning.experiments.sweeps import sweeping

    if file and not file.suffix and not file.exists():
        raise InputError(f'{file}: no such sweep file; for a world, write --world {file}')
    settings: dict[str, Any] = defaultdict(list, {} if steps is None else {'steps': [steps]})
    for assignment in extra or ():
        [(key, values)] = options.assignments([assignment]).items()
        if key in (
            'worlds',
            'methods',
            'seeds',
            'file',
            'out',
            'workers',
            'scheduler',
            'progress',
        ):
            raise InputError(f'--set takes the settings of a run, and {key} is not one')
        settings[key] += listed([values])
    if seeds is not None:
        settings['seeds'] = parse_seeds(seeds)
    with exiting_on_signal():
        result = sweeping.sweep(
            listed(worlds) or None, listed(methods) or None, file=file, out=out, workers=workers,
            scheduler=scheduler, progress=True, **settings,
        )  # fmt: skip
    summary = plot(result, out=False)
    document = {'folder': str(result.folder), 'summary': summary.rows, 'failed': result.failed}
    report(f'{summary}\n\nSweep folder: {result.folder}', document, as_json)
    exit_on_failures([result])


def listed(texts: Sequence[str] | None) -> list[str]:
    """The values in texts such as `a,b`. A comma in the name of a file separates nothing."""
    return [
        part.strip()
        for text in texts or ()
        for part in ([text] if os.path.exists(text) else text.split(','))  # noqa: PTH110
        if part.strip()
    ]


def parse_seeds(text: str) -> int | Sequence[int]:
    """A count, a range such as `10-19`, or a list such as `3,5` or `3,`."""
    if span := re.fullmatch(r'\s*(\d{1,10})\s*(?:-\s*(\d{1,10})\s*)?', text):
        return range(int(span[1]), int(span[2]) + 1) if span[2] else int(span[1])
    if all(re.fullmatch(r'\d{1,10}', seed) for seed in listed([text])):
        return [int(seed) for seed in listed([text])]
    raise InputError(f'--seeds takes a count, a list (3,5,8) or a range (10-19), found {text!r}')


@contextmanager
def exiting_on_signal() -> Iterator[None]:
    """Say where an interrupted sweep stands, and exit as the shell expects."""
    from rm_learning.experiments.sweeps.sweeping import SweepInterrupted

    try:
        yield
    except SweepInterrupted as stopped:
        print(stopped, file=sys.stderr)
        raise typer.Exit(128 + stopped.signal_number) from None


def exit_on_failures(sweeps: Sequence['Sweep']) -> None:
    """List the failed runs, if there are any, and exit with status 1."""
    failed = [(each.folder, run) for each in sweeps for run in each.failed]
    if failed:
        lines = [
            f'  {folder / "failures" / run["run"]}.txt: {run["error"]}'
            for folder, run in failed[:_FAILURES_SHOWN]
        ]
        total = sum(len(each.runs) for each in sweeps)
        heading = f'{len(failed):,} of {total:,} runs failed; the same command tries them again'
        raise InputError('\n'.join([heading, *lines]))
