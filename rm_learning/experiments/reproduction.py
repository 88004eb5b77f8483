"""Run a paper's experiments, and write their pictures and tables."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rm_learning.errors import InputError, suggest
from rm_learning.experiments.papers import PAPERS, STEPS_PER_SECOND, Experiment, SweepGroup
from rm_learning.experiments.plots.plotting import plot
from rm_learning.experiments.plots.summary import Summary
from rm_learning.experiments.run_folder import RUNS
from rm_learning.experiments.sweeps.grid import DEFAULT_SEEDS, digest
from rm_learning.experiments.sweeps.sweeping import Sweep, sweep
from rm_learning.files import write_text
from rm_learning.imports import require_extra
from rm_learning.methods.registry import find_method

_MAIN = 'figure-3'


@dataclass
class Findings:
    """The sweeps behind one experiment, and what they show."""

    title: str
    sweeps: list[Sweep]
    summary: Summary
    pictures: list[Path]

    def __str__(self) -> str:
        links = ''.join(f'\n\n![{picture.stem}]({picture.name})' for picture in self.pictures)
        return f'## {self.title}\n\n{self.summary}{links}'


@dataclass(frozen=True)
class Reproduction:
    """A choice among a paper's experiments.

    Attributes:
        paper: `jirp` or `lrm`.
        seeds: How many, or which.
        steps: The most steps of any run.
        only: Run only these experiments.
        worlds: Run only in these worlds.
        methods: More methods for the main figure, each with the paper's budgets.
        deep: Whether to add the methods that need torch.
    """

    paper: str
    seeds: int | Sequence[int] = DEFAULT_SEEDS
    steps: int | None = None
    only: Sequence[str] = ()
    worlds: Sequence[str] = ()
    methods: Sequence[str] = ()
    deep: bool = False
    _parts: dict[str, dict[str, list[SweepGroup]]] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        _require_known('paper', [self.paper], list(PAPERS))
        experiments = PAPERS[self.paper]
        _require_known('experiment', self.only, list(experiments))
        experiments = {k: v for k, v in experiments.items() if not self.only or k in self.only}
        _require_known('world', self.worlds, [w for e in experiments.values() for w in e.budgets])
        if (self.steps is not None and self.steps < 1) or not self.seeds:
            raise InputError('a reproduction needs at least one step and one seed')
        if (self.methods or self.deep) and _MAIN not in experiments:
            raise InputError(f'other methods join {_MAIN}, which is not among those chosen')
        for method in self.methods:
            find_method(method)
        for name, experiment in experiments.items():
            if parts := {part: groups for part, groups in self._split(name, experiment) if groups}:
                self._parts[name] = parts

    def _split(self, name: str, experiment: Experiment) -> Iterator[tuple[str, list[SweepGroup]]]:
        """Each part is a sweep of its own, so that one can be added or left out later."""
        yield name, self._groups(experiment, experiment.tabular)
        if self.deep:
            yield f'{name}-deep', self._groups(experiment, experiment.deep)
        for method in self.methods if name == _MAIN else ():
            yield f'{name}-{digest(method)}', self._groups(experiment, [{'methods': [method]}])

    def _groups(self, experiment: Experiment, grids: list[SweepGroup]) -> list[SweepGroup]:
        groups = []
        for world in (w for w in experiment.budgets if not self.worlds or w in self.worlds):
            for grid in grids:
                budget = grid.get('steps', experiment.budgets)
                steps = budget[world] if isinstance(budget, dict) else budget
                groups.append(grid | {'worlds': world, 'steps': min(steps, self.steps or steps)})
        return groups

    def estimate(self) -> str:
        """The size of the work, with a rough time."""
        runs = steps = seconds = 0.0
        seeds = self.seeds if isinstance(self.seeds, int) else len(self.seeds)
        for group in (
            g for parts in self._parts.values() for part in parts.values() for g in part
        ):
            variants = max(len(v) if isinstance(v, list) else 1 for v in _options(group))
            for method in group['methods']:
                runs += seeds * variants
                steps += (taken := seeds * variants * group['steps'])
                seconds += taken / STEPS_PER_SECOND.get(method, STEPS_PER_SECOND['jirp-paper'])
        time = (
            f'{seconds / 3600:,.0f} hours' if seconds > 7200 else f'{seconds / 60 + 0.5:.0f} min'
        )
        return f'{runs:,.0f} runs of {steps:,.0f} steps in all: roughly {time} of one core.'

    def default_folder(self) -> Path:
        """Choices that cannot share a folder get different ones."""
        seeds = self.seeds if isinstance(self.seeds, int) else list(self.seeds)
        choice = seeds, self.steps, sorted(self.worlds)
        suffix = '' if choice == (DEFAULT_SEEDS, None, []) else f'-{digest(choice)}'
        return RUNS / f'reproduce-{self.paper}{suffix}'

    def run(self, folder: Path, **where: Any) -> dict[str, Findings]:
        """Train what `folder` lacks, with `sweep`'s `workers`, `scheduler` and `progress`."""
        if self.deep:
            require_extra('deep', 'torch', 'a reproduction with the deep methods')
        outcomes = {}
        for name, parts in self._parts.items():
            sweeps = [
                sweep(seeds=self.seeds, groups=groups, out=folder / part, **where)
                for part, groups in parts.items()
            ]
            experiment, summary = PAPERS[self.paper][name], plot(sweeps, out=False)
            metrics = experiment.metrics if any(row['runs'] for row in summary.rows) else ()
            pictures = [folder / f'{name}-{metric}.png' for metric in metrics]
            for metric, picture in zip(metrics, pictures, strict=True):
                plot(sweeps, picture, metric=metric, title=experiment.title)
            outcomes[name] = Findings(experiment.title, sweeps, summary, pictures)
            write_text(folder / f'{name}.md', f'{outcomes[name]}\n')
        return outcomes


def _options(group: SweepGroup) -> list[Any]:
    return [value for key, value in group.items() if key != 'methods']


def _require_known(kind: str, names: Sequence[str], known: Sequence[str]) -> None:
    for name in names:
        if name not in known:
            raise InputError(f'no {kind} {name!r} to reproduce; {suggest(name, set(known))}')
