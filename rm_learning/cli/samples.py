"""What `infer` and `score` share: reading traces from files and bags, and listing misfits."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rm_learning.errors import InputError

if TYPE_CHECKING:
    from rm_learning.inference.result import Misfit
    from rm_learning.machine import RewardMachine, Trace

Sources = Annotated[
    list[Path],
    typer.Argument(
        metavar='FILE_OR_BAG...',
        help='Trace files, run folders, Abbadingo samples or bags.',
        readable=False,
    ),
]
Detectors = Annotated[
    Path | None, typer.Option(metavar='FILE', help='The detector file that labels the bags.')
]

SHOWN = 10


def read_sample(paths: Sequence[Path], detectors: Path | None) -> list['Trace']:
    """The episodes of all the files, then of all the bags."""
    from rm_learning import labeling
    from rm_learning.machine import load_traces

    bags = [path for path in paths if labeling.is_bag(path)]
    if detectors and not bags:
        raise InputError('--detectors labels bags, and none of the inputs is a bag')
    traces = [trace for path in paths if path not in bags for trace in load_traces(path)]
    if bags:
        labelled = labeling.label_bags(bags, detectors)
        warn(labelled.problems)
        if not labelled.traces:
            raise InputError('the bags hold no usable episode; `rm-learning label` shows why')
        traces += labelled.traces
    return traces


def warn(problems: Sequence[str]) -> None:
    for problem in problems:
        print(f'warning: {problem}', file=sys.stderr)


def misfit_documents(
    machine: 'RewardMachine', traces: Sequence['Trace'], misfits: Sequence['Misfit']
) -> list[dict[str, Any]]:
    """Each misfit's place, with the reward recorded there and the machine's."""
    documents = []
    for episode, step in misfits:
        trace = traces[episode]
        state = machine.state_after(trace.labels[:step])
        predicted = machine.step(state, trace.labels[step])[1]
        place = {'episode': episode, 'source': trace.source, 'step': step}
        documents.append({**place, 'reward': trace.rewards[step], 'predicted': predicted})
    return documents


def misfit_lines(documents: Sequence[dict[str, Any]]) -> list[str]:
    line = '  {source}: step {step} pays {reward:.12g}; the machine pays {predicted:.12g}'
    return shortened([line.format(**document) for document in documents])


def shortened(lines: list[str]) -> list[str]:
    more = len(lines) - SHOWN
    return lines[:SHOWN] + [f'  and {more:,} more; --json lists them all'] * (more > 0)
