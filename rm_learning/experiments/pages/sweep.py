"""A sweep's page: its table, its curves, and the machines that its runs found."""

from collections import defaultdict
from pathlib import Path

from rm_learning.experiments.pages.subject import Subject, stamp_of
from rm_learning.experiments.plots.series import METRICS, Series, quartiles, read_series
from rm_learning.experiments.plots.summary import Summary, summarise
from rm_learning.experiments.plots.tables import CURVES, RUNS
from rm_learning.machine import RewardMachine
from rm_learning.view.web.content import Chart, Content, Line, TitledMachine

MAX_MACHINES = 60


class Sweep(Subject):
    """Its runs keep curves and machines, and no episodes."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def stamp(self) -> object:
        return stamp_of([self._folder / CURVES, self._folder / RUNS])

    def content(self) -> Content:
        content = Content(
            self._folder.resolve().name,
            no_machine='No run has finished yet.',
            no_episodes='A sweep keeps no episodes. To see some, train one of its runs alone.',
        )
        if not (self._folder / CURVES).exists():
            content.notes.append('The sweep has not written its tables yet.')
            return content
        found = read_series([self._folder])
        content.table = Summary([summarise(*each) for each in found.items()]).cells()
        content.facts['runs'] = f'{sum(map(len, found.values())):,}'
        lines = defaultdict(list)
        for metric, measure in METRICS.items():
            for series, curves in found.items():
                if line := quartiles(curves, metric):
                    low, median, high = line[1].tolist()
                    band = [low, high] * (len(curves) > 1)
                    lines[measure, series.world].append(
                        Line(series.label, line[0].tolist(), median, band)
                    )
        content.charts = [Chart(m, 'step', its, world) for (m, world), its in lines.items()]
        self._add_machines(
            content,
            [
                (rank, series, curve.facts.text('seed'), curve.facts.text('run'))
                for series, curves in found.items()
                for rank, curve in enumerate(curves)
            ],
        )
        return content

    def _add_machines(self, content: Content, runs: list[tuple[int, Series, str, str]]) -> None:
        """Every series has its first seed shown before any has its second."""
        files = {file.stem: file for file in self._folder.glob('machines/*.json')}
        stored = [run for run in runs if run[3] in files]
        shown = set(sorted(stored, key=lambda run: run[0])[:MAX_MACHINES])
        for _, series, seed, name in filter(shown.__contains__, stored):
            title = f'{series.world}, {series.label}, seed {seed}'
            content.machines.append(TitledMachine(title, RewardMachine.load(files[name])))
        if len(stored) > len(shown):
            content.notes.append(
                f'The page has {len(shown)} of the {len(stored):,} machines in machines/.'
            )
