"""`rm-learning infer`."""

import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rm_learning.cli import samples
from rm_learning.cli.label import AllSucceeded, OutcomesFile
from rm_learning.cli.output import JsonFlag, report
from rm_learning.errors import InputError

if TYPE_CHECKING:
    from rm_learning.inference.result import HeldOut, InferenceResult
    from rm_learning.machine import Trace


def infer(
    sources: samples.Sources,
    out: Annotated[
        Path | None,
        typer.Option(metavar='FILE', help='Where to write it: .json, .txt, .dot, .svg or .png.'),
    ] = None,
    detectors: samples.Detectors = None,
    outcomes: OutcomesFile = None,
    all_succeeded: AllSucceeded = False,
    columns: samples.Columns = None,
    method: Annotated[str, typer.Option(help='jirp, jirp-paper, lrm or lrm-paper.')] = 'jirp',
    strict: Annotated[
        bool, typer.Option('--strict', help='Fit every reward with the fewest states.')
    ] = False,
    search: Annotated[str, typer.Option(help='auto, local, merge, rpni or sat.')] = 'auto',
    time_limit: Annotated[
        float | None, typer.Option(metavar='S', help='Search for up to this many seconds.')
    ] = None,
    effort: Annotated[
        float | None, typer.Option(help='Bound the search by work; 1 is about a second.')
    ] = None,
    max_states: Annotated[int | None, typer.Option(help='The most states allowed.')] = None,
    start: Annotated[
        Path | None, typer.Option(metavar='MACHINE', help='A machine to begin from.')
    ] = None,
    seed: Annotated[int, typer.Option(help='Seeds the search.')] = 0,
    held_out: Annotated[
        bool, typer.Option(help='Search again without some episodes, and test on those.')
    ] = True,
    as_json: JsonFlag = False,
) -> None:
    """Infer a reward machine from traces, event logs or bags, with rewards or verdicts."""
    from rich.console import Console

    from rm_learning import inference
    from rm_learning.files import replacing
    from rm_learning.machine import RewardMachine
    from rm_learning.machine.reward_machine import writer

    with ExitStack() as stack:
        if out:
            if any(out.resolve() == path.resolve() for path in sources):
                raise InputError(f'--out {out} is also an input; choose another name')
            write, scratch = writer(out), stack.enter_context(replacing(out))
        traces = samples.read_sample(sources, detectors, outcomes, all_succeeded, columns).traces
        status = stack.enter_context(Console(stderr=True).status('searching'))
        began = time.monotonic()
        result = inference.infer(
            traces, method=method, strict=strict, search=search, time_limit=time_limit,
            effort=effort, seed=seed, max_states=max_states,
            start=RewardMachine.load(start) if start else None,
            progress=lambda now: status.update(
                f'{now.stage}: best {now.states} states, at least {now.lower_bound}'
            ),
        )  # fmt: skip
        if out:
            scratch.write_bytes(write(result.machine))
        tested = None
        time_left = time_limit is None or time.monotonic() - began < time_limit / 2
        if held_out and time_left and not result.interrupted:
            status.update('testing on held-out episodes')
            with suppress(KeyboardInterrupt):
                tested = result.held_out
    samples.warn(result.diagnoses)
    document = _document(result, traces, tested)
    report('\n'.join(_lines(result, traces, document)), document, as_json)


def _document(
    result: 'InferenceResult', traces: Sequence['Trace'], held_out: 'HeldOut | None'
) -> dict[str, Any]:
    from rm_learning.machine.formats.json_format import to_document

    plain = (
        'lower_bound',
        'proved',
        'consistent',
        'cost',
        'interrupted',
        'diagnoses',
        'from_verdicts',
    )
    return {
        'states': len(result.machine),
        'episodes': len(traces),
        **{name: getattr(result, name) for name in plain},
        'held_out': held_out and held_out._asdict(),
        'weak_edges': [
            {'from': edge.source, 'when': str(edge.guard), 'to': edge.target, 'episodes': count}
            for edge, count in result.weak_edges
        ],
        'conflicts': [conflict._asdict() for conflict in result.conflicts],
        'misfits': samples.misfit_documents(
            result.machine, traces, result.misfits, result.from_verdicts
        ),
        'open_questions': [
            {'question': question, 'try': advice, 'run': list(map(sorted, run))}
            for question, advice, run in result.open_questions
        ],
        'task': result.machine.sentences,
        'machine': to_document(result.machine),
    }


def _lines(
    result: 'InferenceResult', traces: Sequence['Trace'], document: dict[str, Any]
) -> Iterator[str]:
    yield f'{result.machine}\n'
    if result.interrupted:
        yield 'Interrupted: this is the best machine so far.'
    if result.cost is not None:
        yield f'LRM cost: {result.cost:,.1f}'
        return
    if result.from_verdicts:
        yield from _verdict_lines(result, traces, document)
        return
    episodes = document['episodes']
    fits = f'Consistent with all {episodes:,} episodes'
    if result.proved:
        yield f'{fits}, and proved to have the fewest states.'
    elif result.consistent:
        yield f'{fits}. Lower bound on states: {result.lower_bound}.'
    else:
        yield f'Not consistent: it misfits {len(result.misfits):,} of {episodes:,} episodes.'
        yield from samples.misfit_lines(document['misfits'])
    if document['held_out']:
        yield 'Held out: {right:,} of {episodes:,} episodes wholly right.'.format(
            **document['held_out']
        )
    if document['weak_edges']:
        yield 'Edges that rest on little evidence:'
        line = '  from {from} on {when:.60} to {to}; episodes: {episodes}'
        yield from samples.shortened([line.format(**edge) for edge in document['weak_edges']])


def _verdict_lines(
    result: 'InferenceResult', traces: Sequence['Trace'], document: dict[str, Any]
) -> Iterator[str]:
    from rm_learning.inference.verdicts.agreement import verdict_of

    good, bad = (sum(verdict_of(trace) == its for trace in traces) for its in (True, False))
    agrees = f'It agrees with {good + bad - len(result.misfits):,} of {good + bad:,} verdicts'
    yield f'{agrees} (successes: {good:,}, failures: {bad:,}).'
    yield from samples.misfit_lines(document['misfits'])
    if not bad:
        yield 'No run failed, so this is only what the successes share beyond chance.'
    if document['held_out']:
        line = (
            'Held out: {right:,} of {episodes:,} verdicts right; accepting everything gets {0:,}.'
        )
        yield line.format(good // 4, **document['held_out'])
    if result.open_questions:
        yield 'The runs leave open:'
        yield from samples.shortened([f'  {question}' for question in result.open_questions], 5)
