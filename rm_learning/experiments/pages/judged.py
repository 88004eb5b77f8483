"""Episodes that can be given verdicts, and the machines that explain them."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from rm_learning.errors import InputError
from rm_learning.experiments.pages.marker import Marker
from rm_learning.experiments.pages.subject import Request, Subject
from rm_learning.inference import infer
from rm_learning.inference.verdicts.agreement import has_only_verdicts, verdict_of
from rm_learning.labeling.outcomes import Outcomes
from rm_learning.machine import RewardMachine, Trace
from rm_learning.view.web.charts import episode_charts
from rm_learning.view.web.content import Content, Episode, TitledMachine

_QUESTIONS = 3
_UNHURRIED_STEPS, _SEARCH_SECONDS = 20_000, 1.5
_HURRIED = (
    f'a page searches so many steps for at most {_SEARCH_SECONDS} s; `rm-learning infer` searches '
    'for longer, and --machine takes what it finds'
)


class Judged(Subject):
    """A subclass reads the episodes, and gives each the path by which `outcomes` can name it.

    Attributes:
        in_use: A graph's machine, which stands in for the one that its folder has so far.
    """

    def __init__(self, request: Request, outcomes: Path) -> None:
        self.request, self.outcomes = request, outcomes
        self.paths: dict[str, Path] = {}
        self.in_use: TitledMachine | None = None
        self._given = RewardMachine.load(request.machine) if request.machine else None
        self._inferred: dict[bool, tuple[Sequence[Trace], TitledMachine]] = {}

    @abstractmethod
    def read(self, listing: Outcomes | None) -> Content:
        """All but inferred machines. It sets `paths`, by the episodes' names."""

    def first_marks(self) -> dict[str, bool | None]:
        """The verdicts that would be lost once there is an outcomes file, unless it had them."""
        return {}

    def in_order_of_time(self, episodes: list[Episode]) -> list[Episode]:
        return episodes

    def content(self) -> Content:
        listing = Outcomes(self.outcomes, to_fill=True)
        marked = bool(listing.values) and not self.request.all_succeeded
        content = self.read(listing if marked else None)
        traces = [episode.trace for episode in content.episodes]
        paid = any(any(trace.rewards) for trace in traces)
        for each in content.episodes:
            by_pay = paid and not each.under_way
            each.outcome = verdict_of(each.trace) if by_pay else each.trace.success
        only_verdicts = has_only_verdicts(traces)
        if self.in_use:
            notes = [note for each in content.machines for note in each.notes]
            content.machines = [self.in_use._replace(from_verdicts=only_verdicts, notes=notes)]
        if self._given:
            given = TitledMachine(str(self.request.machine), self._given, only_verdicts)
            content.machines.insert(0, given)
        if not (content.machines or only_verdicts) and any(trace.rewards for trace in traces):
            self._infer(content, [trace for trace in traces if trace.rewards], False)
        if marked or (only_verdicts and not content.machines):
            self._infer(content, _with_only_verdicts(content.episodes), True)
        if not content.machines:
            content.no_machine = (
                'No machine yet: it takes rewards, or a run that is marked as a success, '
                'as with the \u2713 buttons of the live page.'
            )
        content.charts += episode_charts(self.in_order_of_time(content.episodes))
        return content

    def marker(self) -> Marker:
        paths = {name: path.as_posix() for name, path in self.paths.items()}
        return Marker(self.outcomes, paths, self.first_marks())

    def _infer(self, content: Content, traces: Sequence[Trace], from_verdicts: bool) -> None:
        if from_verdicts and not any(trace.success for trace in traces):
            return
        if self._inferred.get(from_verdicts, [None])[0] != traces:
            limit = _SEARCH_SECONDS if sum(map(len, traces)) > _UNHURRIED_STEPS else None
            try:
                result = infer(traces, prove=False, effort=1, time_limit=limit)
            except InputError as error:
                content.notes.append(f'No machine could be inferred: {error}')
                return
            notes = [*result.diagnoses, *map(str, result.open_questions[:_QUESTIONS])]
            notes += [_HURRIED] * bool(limit is not None and result.misfits)
            title = f'Inferred from {"verdicts" if from_verdicts else "rewards"}'
            titled = TitledMachine(title, result.machine, result.from_verdicts, notes)
            self._inferred[from_verdicts] = traces, titled
        content.machines.append(self._inferred[from_verdicts][1])


def _with_only_verdicts(episodes: Sequence[Episode]) -> list[Trace]:
    known = (each for each in episodes if each.outcome is not None)
    return [replace(each.trace, rewards=(), success=each.outcome) for each in known]


def judge(episodes: Sequence[Episode], traces: Sequence[Trace]) -> list[Episode]:
    """The episodes, now with these traces, which differ from theirs only in verdicts."""
    for episode, trace in zip(episodes, traces, strict=True):
        episode.trace = trace
    return list(episodes)
