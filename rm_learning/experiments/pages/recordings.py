"""The page of trace files, event logs or bags."""

from collections import Counter
from copy import copy
from dataclasses import replace
from pathlib import Path

from rm_learning import labeling
from rm_learning.errors import InputError, condensed
from rm_learning.experiments.pages.judged import Judged, judge
from rm_learning.experiments.pages.subject import Request, stamp_of
from rm_learning.labeling import run_files
from rm_learning.labeling.outcomes import Outcomes, episode_path, own_file
from rm_learning.view.web.content import Content, Episode


class Recordings(Judged):
    """They are read again when a file has changed. Their names are paths from the folder."""

    def __init__(self, request: Request, outcomes: Path | None = None) -> None:
        path = request.path.absolute()
        self._folder = path if path.is_dir() and not (path / 'metadata.yaml').exists() else None
        super().__init__(request, request.outcomes or outcomes or own_file(path))
        self._episodes: list[Episode] = []
        self._read_at: object = None

    def stamp(self) -> object:
        path, outcomes = self.request.path, self.outcomes.resolve()
        files = [path, *path.rglob('[!.]*'), *filter(None, [self.request.detectors])]
        others = [f for f in files if f.name != outcomes.name and f.suffix != '.html']
        return stamp_of(file for file in others if not file.is_dir())

    def read(self, listing: Outcomes | None) -> Content:
        if (stamp := self.stamp()) != self._read_at:
            self.paths = {}
            self._episodes, self._read_at = self.load(), stamp
        content = Content(self.request.path.resolve().name)
        self.fill(content, listing)
        return content

    def load(self) -> list[Episode]:
        raise NotImplementedError

    def fill(self, content: Content, listing: Outcomes | None) -> None:
        raise NotImplementedError

    def name(self, path: Path) -> str:
        """Note the path of an episode, and give its name."""
        top = self._folder or self.request.path.absolute().parent
        name = path.relative_to(top).as_posix() if top in path.parents else path.name
        while name in self.paths:  # A log may have one name on several sheets.
            name += "'"
        self.paths[name] = path
        return name


class Files(Recordings):
    """Trace files and event logs."""

    def load(self) -> list[Episode]:
        request = self.request
        if request.detectors:
            raise InputError(f'--detectors labels bags, and {request.path} is none')
        self._runs = run_files.read_runs([request.path], self.outcomes, request.columns)
        counts, episodes = Counter(run.file for run in self._runs), []
        for file, number, (name, trace, times) in self._runs:
            path = file.absolute()
            if counts[file] > 1 or name not in ('', file.stem):
                path = path / name if name else episode_path(file, number)
            episodes.append(Episode(self.name(path), trace, times))
        return episodes

    def fill(self, content: Content, listing: Outcomes | None) -> None:
        traces = run_files.judged(self._runs, listing, self.request.all_succeeded)
        content.episodes = judge(self._episodes, traces)


class Bags(Recordings):
    """Episodes with no verdict are shown too, so that they can be given one."""

    def __init__(self, request: Request) -> None:
        from rm_learning.labeling.detector_file import load_detectors

        file = load_detectors(request.detectors) if request.detectors else None
        named = file and file.verdict and file.verdict.file
        super().__init__(request, Path(file.beside(named)) if file and named else None)

    def load(self) -> list[Episode]:
        from rm_learning.labeling.detector_file import SECOND

        request = self.request
        self._labelled = labeling.label_bags(
            [request.path], request.detectors, all_succeeded=request.all_succeeded
        )
        episodes, self._starts = [], {}
        for read in self._labelled.bags:
            bag = read.bag.files.path.absolute()
            for at, (trace, _, times, _) in enumerate(read.episodes):
                name = self.name(episode_path(bag, at) if len(read.episodes) > 1 else bag)
                seconds = [(time - read.bag.start) / SECOND for time in times]
                episodes.append(Episode(name, trace, seconds))
                self._starts[name] = read.bag.start
        if not episodes:
            problems = '; '.join(condensed(self._labelled.problems)[:3])
            raise InputError(f'the bags hold no usable episode: {problems}')
        return episodes

    def fill(self, content: Content, listing: Outcomes | None) -> None:
        from rm_learning.labeling.bags.judging import judge_by_file

        traces, problems = self._labelled.traces, self._labelled.problems
        if listing:
            bags = [replace(read, bag=copy(read.bag)) for read in self._labelled.bags]
            for read in bags:
                read.bag.problems = []
            judge_by_file(bags, listing, as_rewards=False)
            traces = [episode.trace for read in bags for episode in read.episodes]
            problems = problems + [problem for read in bags for problem in read.bag.problems]
        verdicts = {trace.source: trace.success for trace in traces}
        content.episodes = judge(
            self._episodes,
            [replace(e.trace, success=verdicts.get(e.trace.source)) for e in self._episodes],
        )
        content.facts['bags'] = f'{len(self._labelled.bags):,}'
        content.notes += condensed(
            problem
            for problem in problems
            if 'it has no verdict' not in problem and 'left out: it is not in ' not in problem
        )

    def in_order_of_time(self, episodes: list[Episode]) -> list[Episode]:
        return sorted(episodes, key=lambda each: self._starts[each.name])

    def first_marks(self) -> dict[str, bool | None]:
        verdicts = {trace.source: trace.success for trace in self._labelled.traces}
        known = ((each.name, verdicts.get(each.trace.source)) for each in self._episodes)
        return {name: verdict for name, verdict in known if verdict is not None}
