"""`rm-learning reproduce`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from rm_learning.cli import sweep
from rm_learning.cli.output import JsonFlag, report


def reproduce(
    paper: Annotated[str, typer.Argument(help='jirp or lrm.')],
    seeds: Annotated[str, sweep.SEEDS] = '10',
    steps: Annotated[int | None, typer.Option(help='Cut every run at this many steps.')] = None,
    only: Annotated[
        list[str] | None, typer.Option(help='Only these of figure-3, batch, transfer, search.')
    ] = None,
    worlds: sweep.Worlds = None,
    methods: Annotated[
        list[str] | None, typer.Option('--method', help='Add a method, such as module:NAME.')
    ] = None,
    deep: Annotated[bool, typer.Option('--deep', help='Add the deep methods.')] = False,
    estimate: Annotated[
        bool, typer.Option('--estimate', help='Say how long it would take, and stop.')
    ] = False,
    out: Annotated[
        Path | None, typer.Option(help='The folder. An unfinished reproduction carries on.')
    ] = None,
    workers: sweep.Workers = None,
    scheduler: sweep.Scheduler = None,
    as_json: JsonFlag = False,
) -> None:
    """Run a paper's experiments, and draw its figures."""
    from rm_learning.experiments.reproduction import Reproduction

    chosen = Reproduction(
        paper, sweep.parse_seeds(seeds), steps, sweep.listed(only), sweep.listed(worlds),
        sweep.listed(methods), deep,
    )  # fmt: skip
    if estimate:
        report(chosen.estimate(), {'estimate': chosen.estimate()}, as_json)
        return
    print(chosen.estimate(), file=sys.stderr)
    folder = (out or chosen.default_folder()).expanduser()
    with sweep.exiting_on_signal():
        outcomes = chosen.run(folder, workers=workers, scheduler=scheduler, progress=True)
    tables = [f'{outcome.title}\n\n{outcome.summary}' for outcome in outcomes.values()]
    summaries = {name: outcome.summary.rows for name, outcome in outcomes.items()}
    report(
        '\n\n'.join([*tables, f'Pictures and tables: {folder}']),
        {'folder': str(folder), 'summaries': summaries},
        as_json,
    )
    sweep.exit_on_failures([each for outcome in outcomes.values() for each in outcome.sweeps])
