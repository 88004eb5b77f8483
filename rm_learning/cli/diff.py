"""`rm-learning diff`."""

from pathlib import Path
from typing import Annotated

import typer

from rm_learning.cli.output import JsonFlag, report


def diff(
    a: Annotated[Path, typer.Argument(help='A machine file, run or formula.')],
    b: Annotated[Path, typer.Argument(help='Another.')],
    as_json: JsonFlag = False,
) -> None:
    """Print a shortest label sequence on which two machines pay differently."""
    from rm_learning.machine import RewardMachine, format_label, shortest_witness

    machines = RewardMachine.load(a), RewardMachine.load(b)
    labels = shortest_witness(*machines)
    if labels is None:
        report('The machines pay alike on every label sequence.', {'equivalent': True}, as_json)
        return
    paid = []
    for machine in machines:
        state, ended, rewards = machine.initial, False, []
        for label in labels:
            state, reward, ends = machine.outcome(state, label)
            rewards.append(0.0 if ended else reward)
            ended = ended or ends
        paid.append(rewards)
    text = (
        f'After {" ".join(map(format_label, labels))}\n'
        f'{a} pays {paid[0][-1]:.12g}\n{b} pays {paid[1][-1]:.12g}'
    )
    sequence = [sorted(label) for label in labels]
    report(text, {'equivalent': False, 'labels': sequence, 'a': paid[0], 'b': paid[1]}, as_json)
