"""Tell people how a run is going, and how it went."""

from collections.abc import Mapping
from typing import Any

from rm_learning.experiments.evaluation import OPTIMAL, SUCCESSFUL
from rm_learning.machine import RewardMachine, format_label
from rm_learning.machine.formats.display import describe


def curve_name(solved: bool) -> str:
    """What `Point.score` measures."""
    return 'value / optimum' if solved else 'reward collected'


def hypothesis_line(step: int, machine: RewardMachine) -> str:
    return f'step {step:,}: new hypothesis with {describe(machine)}'


def result_text(machine: RewardMachine, summary: Mapping[str, Any]) -> str:
    """The closing report of a run."""
    lines = [str(machine), '']
    verb = (
        'Settled after'
        if summary['settled']
        else 'Took'
        if summary['finished']
        else 'Stopped after'
    )
    lines.append(f'{verb} {summary["steps"]:,} steps in {summary["episodes"]:,} episodes.')
    lines.append(summary['ending'])
    if since := summary['steps_to_optimal']:
        lines.append(
            f'The policy is optimal since step {since:,}, '
            f'with {summary["value"]:.1%} of the best value.'
        )
    elif summary['value'] is None and (since := summary['steps_to_success']):
        lines.append(f'The policy succeeds in {SUCCESSFUL:.0%} or more since step {since:,}.')
    elif summary['value'] is not None and summary['value'] < OPTIMAL:
        lines.append(f'The policy has {summary["value"]:.1%} of the best value.')
    lines += [
        f'The detector of {name} seems to miss {rates["missed"]:.1%} of its events, and to fire '
        f'falsely on {rates["spurious"]:.1%} of other steps.'
        for name, rates in summary['error_rates'].items()
        if max(rates.values()) >= 0.0005
    ]
    if summary['machine_is_right']:
        lines.append('The machine agrees with the true one on every attainable label sequence.')
    elif summary['witness']:
        witness = ' '.join(map(format_label, summary['witness']))
        lines.append(f'The machine differs from the true one on: {witness}')
    if summary['folder']:
        if not summary['finished']:
            lines.append('Give this folder as `out`, with `resume`, to carry on.')
        lines.append(f'Run folder: {summary["folder"]}')
    return '\n'.join(lines)
