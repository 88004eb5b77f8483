"""`rm-learning report`."""

from pathlib import Path
from typing import Annotated

import typer

from rm_learning.cli import samples
from rm_learning.cli.label import AllSucceeded, OutcomesFile
from rm_learning.errors import InputError

PATH_HELP = 'A run folder, a sweep, a trace file, an event log, a bag, or a folder of them.'
Machine = Annotated[
    Path | None,
    typer.Option(help='A machine file, run or formula to judge by, in place of inferring one.'),
]


def report(
    path: Annotated[Path, typer.Argument(help=PATH_HELP, readable=False)],
    out: Annotated[Path, typer.Option(metavar='FILE', help='Where to write it.')] = Path(
        'report.html'
    ),
    detectors: samples.Detectors = None,
    outcomes: OutcomesFile = None,
    all_succeeded: AllSucceeded = False,
    columns: samples.Columns = None,
    machine: Machine = None,
) -> None:
    """Write one HTML file with the task, the machine, curves and episodes. It works offline."""
    from rm_learning.experiments.pages.opening import open_subject
    from rm_learning.experiments.pages.subject import Request
    from rm_learning.files import replacing
    from rm_learning.view.web.document import Composer
    from rm_learning.view.web.page import html

    if out.suffix.lower() not in ('.html', '.htm'):
        raise InputError(f'--out {out}: a report goes in a file named .html')
    if outcomes and not outcomes.expanduser().exists():
        raise InputError(f'{outcomes}: No such file or directory')
    request = Request(path, detectors, outcomes, all_succeeded, tuple(columns or ()), machine)
    with replacing(out) as scratch:
        content = open_subject(request).content()
        scratch.write_text(html(Composer().document(content)), encoding='utf-8')
    samples.warn(content.notes)
    print(f'wrote {out}')
