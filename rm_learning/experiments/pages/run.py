"""The page of a run folder, which may still be growing."""

from itertools import chain, takewhile
from pathlib import Path
from typing import Any

from rm_learning.errors import InputError
from rm_learning.experiments.pages.judged import Judged, judge
from rm_learning.experiments.pages.subject import Request, stamp_of
from rm_learning.experiments.plots.series import METRICS, read_curve
from rm_learning.files import parse_json, read_text, reading
from rm_learning.labeling import run_files
from rm_learning.labeling.outcomes import OWN_FILE, Outcomes, episode_path
from rm_learning.labeling.run_files import TRACES, FiledRun
from rm_learning.machine import RewardMachine, Trace
from rm_learning.machine.formats.event_log import LoggedRun
from rm_learning.machine.trace_files import is_cut_short, parse_traces
from rm_learning.view.web.charts import smoothed
from rm_learning.view.web.content import Chart, Content, Episode, Line, TitledMachine

OWN_MACHINE = "The run's machine"

_PIECES, _MACHINE, _CURVE = 'episode.jsonl', 'machine.json', 'curve.csv'
_SETTINGS, _SKILLS, _SUMMARY = 'settings.json', 'skills.json', 'summary.json'
_PROGRESS = 'progress.json'


def is_run(path: Path) -> bool:
    """Whether it is the folder of a run, a monitor or a lesson, even one that has only begun."""
    begun = (path / '.lock').exists() and not any(path.glob('[!.]*'))
    return begun or any((path / name).exists() for name in (TRACES, _SETTINGS, _SKILLS))


def _ends_within(progress: dict[str, Any], episode: int) -> bool:
    """Whether the run was last saved in the middle of this episode, counting from 0."""
    match progress.get('place'):
        case [_, int(whole), int(under_way), *_]:
            return whole == episode and under_way > 0
    return False


class RunPage(Judged):
    """Only lines that are new are parsed. Nothing in the folder is locked or run."""

    def __init__(self, request: Request) -> None:
        self._folder = request.path
        super().__init__(request, request.outcomes or self._folder / OWN_FILE)
        self._before: list[Episode] = []
        self._lines: list[bytes] = []
        self._stored: list[tuple[FiledRun, Episode]] = []

    def stamp(self) -> object:
        names = TRACES, _PIECES, _MACHINE, _CURVE, _SETTINGS, _SKILLS, _SUMMARY, _PROGRESS
        return stamp_of(self._folder / name for name in names)

    def read(self, listing: Outcomes | None) -> Content:
        content = Content(
            self._folder.resolve().name, no_episodes='No episode has been stored yet.'
        )
        content.grows, pieces = True, self._lines_of(_PIECES)  # A run writes its pieces last.
        self._read_traces(content)
        pairs = self._stored + [
            self._pair(trace, len(self._stored) + 1) for trace in self._open(pieces)
        ]
        progress = self._json(_PROGRESS)
        for at, (_, last) in list(enumerate(pairs))[-2:]:
            cut = at == len(pairs) - 1 and _ends_within(progress, at)
            last.under_way = (cut or at == len(self._stored)) and not last.trace.terminated
        runs, episodes = [run for run, _ in pairs], [episode for _, episode in pairs]
        if listing and self._unmark_discarded(episodes, listing):
            listing = Outcomes(self.outcomes, to_fill=True)
        self._before = episodes
        traces = run_files.judged(runs, listing, self.request.all_succeeded)
        content.episodes = judge(episodes, traces)
        self.paths = {e.name: episode_path(self._folder / TRACES, r.number) for r, e in pairs}
        if (file := self._folder / _MACHINE).exists():
            diagnoses = (progress or self._json(_SUMMARY)).get('diagnoses', ())
            machine = RewardMachine.load(file)
            content.machines.append(TitledMachine(OWN_MACHINE, machine, notes=diagnoses))
        self._describe(content)
        curve = read_curve(file) if (file := self._folder / _CURVE).exists() else None
        for metric, measure in METRICS.items():
            if curve and len((points := curve.of(metric))[0]):
                line = Line('value', points[0].tolist(), points[1].tolist())
                line = smoothed(line) if metric == 'reward' else line
                content.charts.append(Chart(measure, 'step', [line]))
        return content

    def _unmark_discarded(self, episodes: list[Episode], listing: Outcomes) -> bool:
        """The next episode takes the number of a discarded one, and must not take its verdict."""
        number = len(self._before)
        if not number or listing.own_verdict(self._folder / TRACES, number) is None:
            return False
        last, same_number = self._before[-1], episodes[number - 1 : number]
        if len(episodes) < number - 1 or any(
            each.trace.labels[: len(last.trace)] == last.trace.labels for each in same_number
        ):
            return False
        self.marker().mark(last.name, None)
        return True

    def _read_traces(self, content: Content) -> None:
        lines = [line for line in self._lines_of(TRACES) if line.strip()]
        if lines and is_cut_short(lines[-1].decode(errors='replace')):
            content.notes.append(f'{TRACES} ends in part of a line, which is left out.')
            lines.pop()
        same = sum(takewhile(bool, map(bytes.__eq__, lines, self._lines)))
        with reading(file := self._folder / TRACES):
            texts = chain([''] * same, (line.decode() for line in lines[same:]))
            new = list(parse_traces(texts, file, limits=False))
        self._stored[same:] = [self._pair(trace, at) for at, trace in enumerate(new, same + 1)]
        self._lines = lines

    def _open(self, lines: list[bytes]) -> list[Trace]:
        """The episode under way, unless it has just been added to the others."""
        texts = [line.decode(errors='replace') for line in lines]
        texts, file = [text for text in texts if text.endswith('\n')], self._folder / _PIECES
        pieces = list(parse_traces(texts, file, limits=False))
        if not any(pieces) or parse_json(texts[0], file).get('episode') != len(self._stored):
            return []
        columns: dict[str, Any] = {
            name: tuple(chain.from_iterable(getattr(piece, name) for piece in pieces))
            for name in ('labels', 'rewards', 'actions')
        }
        return [Trace(**columns, terminated=pieces[-1].terminated, success=pieces[-1].success)]

    def _pair(self, trace: Trace, number: int) -> tuple[FiledRun, Episode]:
        run = FiledRun(self._folder, number, LoggedRun('', trace, ()))
        return run, Episode(f'{TRACES}:{number}', trace)

    def _describe(self, content: Content) -> None:
        stored, summary = self._json(_SETTINGS), self._json(_SUMMARY)
        facts = stored.get('settings', {})
        content.facts = {
            k: str(facts[k]) for k in ('world', 'method', 'seed') if facts.get(k) not in (None, '')
        }
        if since := summary.get('steps_to_optimal'):
            content.facts['optimal since step'] = f'{since:,}'
        content.summary = summary.get('ending') or ''
        skills = self._json(_SKILLS, list) or stored.get('interface', {}).get('action_names', [])
        content.actions = list(map(str, skills))

    def _lines_of(self, name: str) -> list[bytes]:
        with reading(self._folder / name) as file:
            try:
                return file.read_bytes().splitlines(keepends=True)
            except FileNotFoundError:
                return []

    def _json(self, name: str, kind: type[Any] = dict) -> Any:
        file = self._folder / name
        document = parse_json(read_text(file, 1 << 30), file) if file.exists() else kind()
        if not isinstance(document, kind):
            raise InputError(f'{file}: not as a run writes it')
        return document
