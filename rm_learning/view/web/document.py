"""A page's content as one JSON document of a bounded size."""

import random
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from rm_learning.machine import RewardMachine
from rm_learning.view.web.charts import chart_document
from rm_learning.view.web.content import Content, Episode, TitledMachine, compact
from rm_learning.view.web.walking import Walk, Walker

MAX_EPISODE_BYTES = 16_000_000
MAX_EPISODES = 20_000
MAX_NOTES = 200
_LATEST, _MISFITS = 100, 2000


class Composer:
    """Remembers each episode's walk, so that a page that has changed little costs little."""

    def __init__(self) -> None:
        self._walkers: dict[RewardMachine, Walker] = {}

    def document(self, content: Content) -> str:
        episodes = content.episodes
        self._walkers = {
            each.machine: self._walkers.get(each.machine) or Walker(each.machine)
            for each in content.machines
        }
        judgements = [
            [_judgement(each, e, self._walkers[each.machine].walk(e)) for e in episodes]
            for each in content.machines
        ]
        rows, notes = _rows(episodes, judgements), _shortened(content.notes)
        totals = {'episodes': len(episodes), 'steps': sum(len(e.trace) for e in episodes)}
        verdicts = Counter(episode.outcome for episode in episodes)
        totals |= {'successes': verdicts[True], 'failures': verdicts[False]}
        thinned = (
            f'To keep the page quick, it has {len(rows):,} of the {len(episodes):,} episodes: the '
            'latest, misfits, and a random share of the rest. Counts and curves are of all.'
        )
        rest = compact({
            'title': content.title,
            'facts': {k: f'{n:,}' for k, n in totals.items() if n} | content.facts,
            'summary': content.summary,
            'notes': notes,
            'machines': [
                self._machine(each, its)
                for each, its in zip(content.machines, judgements, strict=True)
            ],
            'no_machine': content.no_machine,
            'no_episodes': content.no_episodes,
            'thinned': thinned * (len(rows) < len(episodes)),
            'grows': content.grows,
            'hypotheses': content.hypotheses,
            'actions': content.actions,
            'charts': list(map(chart_document, content.charts)),
            'table': content.table,
        })  # fmt: skip
        return f'{rest[:-1]},"episodes":[{",".join(rows)}]}}'

    def _machine(self, titled: TitledMachine, judgements: Sequence[Any]) -> dict[str, Any]:
        document = self._walkers[titled.machine].document()
        taken = Counter(edge for each in judgements for edge in each['edges'])
        edges = [edge | {'episodes': taken[at]} for at, edge in enumerate(document['edges'])]
        return document | {
            'title': titled.title,
            'notes': _shortened(titled.notes),
            'edges': edges,
            'misfits': sum(bool(each['misfit']) for each in judgements),
        }


def _judgement(titled: TitledMachine, episode: Episode, walk: Walk) -> dict[str, Any]:
    """What a machine makes of an episode. One that never pays, as a memory, disputes nothing."""
    verdict, misfit = episode.trace.success, ''
    pays = any(edge.reward for edge in titled.machine.edges)
    mispaid = walk.mispaid if pays and not titled.from_verdicts else None
    if mispaid is not None:
        misfit = f'the machine gets the reward of step {mispaid} wrong'
    elif pays and verdict not in (None, walk.success):
        misfit = f'it is marked a {"success" if verdict else "failure"}, and the machine disagrees'
    return walk._asdict() | {'mispaid': mispaid, 'misfit': misfit}


def _rows(episodes: Sequence[Episode], judgements: Sequence[Sequence[Any]]) -> list[str]:
    rows: dict[int, str] = {}
    room = MAX_EPISODE_BYTES
    for at in _by_priority(len(episodes), judgements):
        if at in rows:
            continue
        episode = episodes[at]
        row = compact({
            'name': episode.name,
            'length': len(episode.trace),
            'reward': episode.reward,
            'verdict': episode.trace.success,
            'outcome': episode.outcome,
            'under_way': episode.under_way,
            'steps': episode.steps,
            'by': [its[at] for its in judgements],
        })  # fmt: skip
        if rows and (len(row) > room or len(rows) == MAX_EPISODES):
            break
        rows[at], room = row, room - len(row)
    return [rows[at] for at in sorted(rows)]


def _by_priority(count: int, judgements: Sequence[Sequence[Any]]) -> Iterator[int]:
    shuffled = random.Random(0).sample(range(count), count)
    yield from reversed(range(max(0, count - _LATEST), count))
    yield from [at for at in shuffled if any(its[at]['misfit'] for its in judgements)][:_MISFITS]
    yield from shuffled


def _shortened(notes: Sequence[str]) -> list[str]:
    more = len(notes) - MAX_NOTES
    return [*notes[:MAX_NOTES], *[f'And {more:,} more.'] * (more > 0)]
