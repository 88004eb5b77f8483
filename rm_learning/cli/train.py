"""`rm-learning train`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from rm_learning.cli import options
from rm_learning.cli.output import JsonFlag, exit_if_signalled, report


def train(
    world: options.World,
    method: options.Method = None,
    seed: options.Seed = None,
    steps: options.Steps = None,
    out: options.Out = None,
    resume: options.Resume = False,
    labeler: options.Labeler = None,
    state: options.State = None,
    reward: options.Reward = None,
    gamma: Annotated[
        float | None, typer.Option(help="The discount: the world's own, or else the method's.")
    ] = None,
    until_settled: Annotated[
        bool, typer.Option('--until-settled', help='Stop early once the policy has settled.')
    ] = False,
    machine: Annotated[Path | None, typer.Option(help='A known machine, or a formula.')] = None,
    world_model: Annotated[
        Path | None, typer.Option(help='An earlier run that shows how this world moves.')
    ] = None,
    experience: Annotated[
        Path | None, typer.Option(help='An earlier run or recorded bag of this same task.')
    ] = None,
    never: options.Never = None,
    eval_env: Annotated[
        str | None, typer.Option(help='Measure here, named like the world; or none.')
    ] = None,
    tensorboard: Annotated[Path | None, typer.Option(help='Log to this folder.')] = None,
    render: options.Render = False,
    gif: options.Gif = None,
    extra: options.Extra = None,
    as_json: JsonFlag = False,
) -> None:
    """Learn a machine and a policy in this process."""
    from rm_learning.experiments import training
    from rm_learning.experiments.reporting import result_text

    given: dict[str, Any] = {
        'labeler': labeler, 'method': method, 'seed': seed, 'steps': steps, 'gamma': gamma,
        'state': state, 'reward': reward, 'machine': machine, 'world_model': world_model,
        'experience': experience, 'out': out, 'resume': resume, 'render': render, 'gif': gif,
        'never': never, 'progress': 'steps', 'until_settled': until_settled or None,
        'eval_env': eval_env, 'tensorboard': tensorboard,
    }  # fmt: skip
    try:
        run, signal_number = training.train(world, **given | options.assignments(extra)), 0
    except training.Interrupted as stopped:
        run, signal_number = stopped.run, stopped.signal_number
    report(result_text(run.machine, run.summary), run.summary, as_json)
    exit_if_signalled(signal_number)
