"""`rm-learning label`: turn bags into traces, and show what the detectors saw."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rm_learning.cli.output import JsonFlag, report
from rm_learning.cli.samples import note, warn
from rm_learning.errors import InputError

if TYPE_CHECKING:
    from rm_learning.labeling.bags.offline import Labelled

OutcomesFile = Annotated[
    Path | None,
    typer.Option(metavar='FILE', help='A YAML, CSV or xlsx file that says which runs succeeded.'),
]
AllSucceeded = Annotated[bool, typer.Option('--all-succeeded', help='Every run was a success.')]


def label(
    bags: Annotated[
        list[Path],
        typer.Argument(
            metavar='BAG...',
            help='Bag folders, folders of bags, or .mcap, .db3 and .bag files.',
            readable=False,
        ),
    ],
    detectors: Annotated[
        Path | None,
        typer.Option(metavar='FILE', help='The detector file. Without it, topics are listed.'),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar='FILE', help='Where to write traces (.jsonl or .gz).')
    ] = None,
    timeline: Annotated[
        Path | None,
        typer.Option(
            metavar='FILE', help='Where to draw the timeline. [default: OUT.timeline.svg]'
        ),
    ] = None,
    outcomes: OutcomesFile = None,
    all_succeeded: AllSucceeded = False,
    as_json: JsonFlag = False,
) -> None:
    """Label bags and preview the result, or list their topics and fields."""
    if timeline and not (detectors and timeline.suffix.lower() == '.svg'):
        raise InputError('--timeline needs --detectors, and a file name that ends in .svg')
    if out and out.suffix.lower() not in ('.jsonl', '.json', '.gz'):
        raise InputError(f'--out {out}: traces go in a file named .jsonl or .jsonl.gz')
    if detectors or out or outcomes or all_succeeded:
        from rm_learning.labeling import label_bags
        from rm_learning.labeling.outcomes import saved_marks

        if not (outcomes or all_succeeded):
            outcomes = saved_marks(bags, detectors, note)
        result = label_bags(bags, detectors, outcomes=outcomes, all_succeeded=all_succeeded)
        _show(result, out, timeline, as_json)
    else:
        _list(bags, as_json)


def _list(paths: list[Path], as_json: bool) -> None:
    from rm_learning.labeling.bags.files import find_bags
    from rm_learning.labeling.bags.listing import format_topics, list_topics
    from rm_learning.labeling.bags.reading import Bag

    found = list(find_bags(paths))
    if any(not files.files for files in found):  # Topics can be listed however files belong.
        found = list(find_bags(paths, 'trials'))
    bags = [Bag(files) for files in found]
    listings = {bag.name: topics for bag in bags if (topics := list_topics(bag))}
    problems = [problem for bag in bags for problem in bag.problems]
    warn(problems)
    if not listings:
        raise InputError('found no topics')
    text = '\n\n'.join(format_topics(name, topics) for name, topics in listings.items())
    report(text, {'bags': listings, 'problems': problems}, as_json)


def _show(result: 'Labelled', out: Path | None, picture: Path | None, as_json: bool) -> None:
    from rm_learning.files import write_text
    from rm_learning.labeling.bags.preview import format_summaries, summarize
    from rm_learning.labeling.bags.timeline import draw_timeline
    from rm_learning.machine import save_traces

    warn(result.problems)
    traces, summaries = result.traces, summarize(result.previews)
    steps = sum(map(len, traces))
    paid = sum(map(bool, (reward for trace in traces for reward in trace.rewards)))
    lines = [format_summaries(summaries), ''] if summaries else []
    lines.append(f'episodes: {len(traces):,}; steps: {steps:,}; steps with a reward: {paid:,}')
    verdicts = [trace.success for trace in traces if trace.success is not None]
    if verdicts:
        lines.append(f'successes: {sum(verdicts):,}; failures: {verdicts.count(False):,}')
    elif steps and not any(trace.rewards for trace in traces):
        lines.append(
            'no reward source or verdicts: to learn the task, give --outcomes or --all-succeeded, '
            'or a `reward:` that the bags have; LRM needs none'
        )
    written: dict[str, Path] = {}
    if out and traces:
        save_traces(traces, written.setdefault('traces', out))
        picture = picture or out.with_name(
            f'{Path(out.name.removesuffix(".gz")).stem}.timeline.svg'
        )
    if picture and result.previews:
        write_text(written.setdefault('timeline', picture), draw_timeline(result.previews))
    lines += [f'wrote {path}' for path in written.values()]
    document = {
        'episodes': len(traces),
        'steps': steps,
        'successes': sum(verdicts),
        'failures': verdicts.count(False),
        'propositions': [asdict(summary) for summary in summaries],
        'problems': result.problems,
        **{name: str(path) for name, path in written.items()},
    }
    report('\n'.join(lines), document, as_json)
    if not traces:
        raise InputError('no traces came of these bags; see the warnings above')
