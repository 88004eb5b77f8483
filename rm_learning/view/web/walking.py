"""Follow episodes through a machine, so that the page only has to look up each step."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from rm_learning.machine import Label, RewardMachine
from rm_learning.machine.automaton import Automaton
from rm_learning.machine.formats import dot_format, json_format
from rm_learning.machine.progress import Explanation, Standing
from rm_learning.machine.wording import is_wordy
from rm_learning.view.web.content import Episode, packed
from rm_learning.view.web.drawing import layouts

STRIP = 32
"""At so many steps of an episode, its row in the list has the hue of the machine's state."""

_GREEN, _RED, _OTHER_HUES = 140, 0, (212, 45, 275, 185, 25, 310, 245)


class Move(NamedTuple):
    """What a step does. `edge` is -1 if it takes none."""

    edge: int
    state: int
    pays: float
    standing: Standing


class Walk(NamedTuple):
    """An episode's way through the machine.

    Attributes:
        moves: The number of each step's move, `packed`.
        mispaid: The first step whose reward the machine gets wrong, if any.
    """

    moves: str
    edges: list[int]
    strip: list[int]
    success: bool
    told: str
    mispaid: int | None


class _Place(dict[Label, tuple[int, '_Place']]):
    """The move that each label makes from one place, and where it leads."""

    def __init__(self, move: Callable[[Label], tuple[int, '_Place']]) -> None:
        self._move = move

    def __missing__(self, label: Label) -> tuple[int, '_Place']:
        self[label] = found = self._move(label)
        return found


class Walker:
    """Edges are numbered as they are drawn. Move 0 stands for the start."""

    def __init__(self, machine: RewardMachine) -> None:
        self.machine, self._progress = machine, machine.progress
        edges = [edge for edge, _ in dot_format.drawn_edges(machine)]
        self._drawn = Automaton(len(machine), edges, machine.initial)
        self._edge_numbers = {edge: at for at, edge in enumerate(self._drawn.edges)}
        self._moves = [Move(-1, machine.initial, 0.0, self._progress.start)]
        self._numbers = {self._moves[0]: 0}
        self._places: dict[tuple[int, Standing], _Place] = {}
        self._looks: dict[Standing, tuple[str, int]] = {}
        self._walks: WeakKeyDictionary[Episode, Walk] = WeakKeyDictionary()

    def walk(self, episode: Episode) -> Walk:
        if episode not in self._walks:
            self._walks[episode] = self._follow(episode)
        return self._walks[episode]

    def document(self) -> dict[str, Any]:
        """The machine for the page, with the moves of all episodes that have been walked."""
        ends = {at for at, edge in enumerate(self._drawn.edges) if edge.ends}
        moves = [
            [edge, 'end' if edge in ends else state, pays, *self._words_and_hue(standing)]
            for edge, state, pays, standing in self._moves
        ]
        return {**self._constant, 'moves': moves}

    @cached_property
    def _constant(self) -> dict[str, Any]:
        machine, names = self.machine, self.machine.state_names
        return {
            'fingerprint': json_format.fingerprint(machine),
            'is_task': self._progress.is_a_task,
            'task': machine.sentences,
            'propositions': sorted(machine.propositions),
            'states': [
                dict(zip(('name', 'needs', 'hue'), (name, *self._words_and_hue(its)), strict=True))
                for name, its in zip(names, self._first_standings(), strict=True)
            ],
            'edges': [
                {
                    'text': f'{names[source]} \u2192 {"end" if ends else names[target]} '
                    f'on {guard!s:.200}' + f', pays {reward:g}' * bool(reward),
                    'pays': reward,
                }
                for source, guard, target, reward, ends in self._drawn.edges
            ],
            'layouts': layouts(machine, len(self._drawn.edges)),
        }

    def _first_standings(self) -> list[Standing]:
        """How an episode stands when it reaches each state by the shortest way."""
        ways = self._progress.ways_in() if is_wordy(self.machine) else {}
        first = {its.state: its for its in reversed(ways) if not its.ended}
        return [first.get(state, Standing(state)) for state in range(len(self.machine))]

    def _words_and_hue(self, standing: Standing) -> tuple[str, int]:
        if standing not in self._looks:
            status, hue = (
                self._progress.status(standing),
                _OTHER_HUES[standing.state % len(_OTHER_HUES)],
            )
            hue = (
                {'succeeded': _GREEN, 'spoilt': _RED}.get(status.status, hue)
                if self._progress.is_a_task
                else hue
            )
            self._looks[standing] = status.brief * self._progress.is_a_task, hue
        return self._looks[standing]

    def _place(self, state: int, standing: Standing) -> _Place:
        def move(label: Label) -> tuple[int, _Place]:
            if label != (read := label & self.machine.propositions):
                return place[read]
            edge, after = self._drawn.edge(state, label), self._progress.after(standing, label)
            made = Move(-1, state, 0.0, after)
            if edge:
                made = Move(self._edge_numbers[edge], edge.target, edge.reward, after)
            if self._numbers.setdefault(made, len(self._moves)) == len(self._moves):
                self._moves.append(made)
            return self._numbers[made], self._place(made.state, after)

        place = self._places.setdefault((state, standing), _Place(move))
        return place

    def _follow(self, episode: Episode) -> Walk:
        trace, numbers = episode.trace, [0]
        place = self._place(self.machine.initial, self._progress.start)
        for label in trace.labels:
            number, place = place[label]
            numbers.append(number)
        made = {number: self._moves[number] for number in set(numbers)}
        mispaid = None
        if trace.rewards:
            pays = {number: move.pays for number, move in made.items()}
            predicted = np.fromiter(map(pays.__getitem__, numbers[1:]), float, len(trace))
            wrong = abs(predicted - trace.rewards) > 1e-6 * abs(predicted)
            mispaid = int(wrong.argmax()) if wrong.any() else None
        sampled = (numbers[len(trace) * at // (STRIP - 1)] for at in range(STRIP))
        return Walk(
            packed(numbers),
            sorted({move.edge for move in made.values()} - {-1}),
            [self._words_and_hue(made[number].standing)[1] for number in sampled],
            made[numbers[-1]].standing.succeeded,
            self._told(episode, numbers),
            mispaid,
        )

    def _told(self, episode: Episode, numbers: list[int]) -> str:
        """How the episode ended, as `explain` says it."""
        progress, standings = self._progress, {n: self._moves[n].standing for n in set(numbers)}
        last = self._progress.status(standings[numbers[-1]])
        if last.status == 'unfinished' or not progress.is_a_task:
            return last.brief * progress.is_a_task
        left = progress.distance(standings[numbers[-1]])
        earlier = {number for number, its in standings.items() if progress.distance(its) != left}
        step = next(at for at in reversed(range(len(numbers))) if numbers[at] in earlier)
        cause = progress.cause(standings[numbers[step]], episode.trace.labels[step])
        return Explanation(last.status, step=step, cause=cause).text(episode.when(step))
