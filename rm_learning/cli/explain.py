"""`rm-learning explain`."""

from pathlib import Path
from typing import Annotated

import typer

from rm_learning.cli import samples
from rm_learning.cli.label import AllSucceeded, OutcomesFile
from rm_learning.cli.output import JsonFlag, report


def explain(
    machine: Annotated[Path, typer.Argument(help='A machine file or a run folder.')],
    sources: samples.Sources,
    detectors: samples.Detectors = None,
    outcomes: OutcomesFile = None,
    all_succeeded: AllSucceeded = False,
    columns: samples.Columns = None,
    as_json: JsonFlag = False,
) -> None:
    """Say of each run whether it succeeded, what it still needs, or what spoilt it."""
    from rm_learning.machine import RewardMachine
    from rm_learning.machine.progress import Tally

    loaded, tally = RewardMachine.load(machine), Tally()
    traces, times = samples.read_sample(sources, detectors, outcomes, all_succeeded, columns)
    seen = frozenset().union(*{label for trace in traces for label in trace.labels})
    if loaded.propositions and seen.isdisjoint(loaded.propositions):
        samples.warn([f'no run has any of the events that {machine} reads; check their names'])
    lines, documents = [], []
    for trace, its in zip(traces, times, strict=True):
        tally.add(told := loaded.explain(trace.labels))
        time = its[told.step] if its and told.step is not None else ''
        disputed = trace.success not in (None, told.success)
        mark = f', but it is marked a {"success" if trace.success else "failure"}' * disputed
        lines.append(f'{trace.source}: {told.text(time)}{mark}')
        extras = {'time': time or None, 'verdict': trace.success}
        documents.append({'source': trace.source, **told.document(), **extras})
    report('\n'.join([*lines, '', str(tally)]), {**tally.document(), 'runs': documents}, as_json)
