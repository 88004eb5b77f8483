"""`rm-learning plot`."""

from pathlib import Path
from typing import Annotated

import typer

from rm_learning.cli.output import JsonFlag, report
from rm_learning.cli.sweep import Methods, Worlds, listed


def plot(
    sources: Annotated[
        list[Path], typer.Argument(help='Sweep folders, run folders or CSV files.')
    ],
    out: Annotated[
        Path | None, typer.Option(help='A .png, .svg or .pdf file; by default METRIC.png there.')
    ] = None,
    metric: Annotated[str | None, typer.Option(help='value, success, reward or states.')] = None,
    worlds: Worlds = None,
    methods: Methods = None,
    title: Annotated[str | None, typer.Option(help='A heading for the picture.')] = None,
    log: Annotated[
        bool | None, typer.Option('--log/--linear', help='The scale of steps.', show_default=False)
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Draw median and quartile curves, and print a summary table."""
    from rm_learning.experiments.plots import plotting

    summary = plotting.plot(
        sources, out, metric=metric, worlds=listed(worlds), methods=listed(methods), title=title,
        log=log,
    )  # fmt: skip
    document = {'picture': str(summary.picture), 'summary': summary.rows}
    report(f'{summary}\n\nPicture: {summary.picture}', document, as_json)
