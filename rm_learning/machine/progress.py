"""A machine read as a task: when it is done, what is still needed, and what spoils it."""

from collections import Counter, deque
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from itertools import islice
from typing import Any, Literal, NamedTuple

from rm_learning.machine.automaton import Automaton, Edge
from rm_learning.machine.guard import Term, quote
from rm_learning.machine.trace import Label, as_label

_MOST_ORDERS = 16  # Past so many ways of taking them in turn, propositions are independent.
_TERMS_AN_EDGE = 64  # Limits on the search for a label that takes an edge.
_LABELS_A_TERM = 256


class Standing(NamedTuple):
    """Where an episode stands: the machine's state, and whether it is a success so far."""

    state: int
    succeeded: bool = False
    ended: bool = False


@dataclass(frozen=True)
class Explanation:
    """How an episode stands with a task.

    Attributes:
        status: `succeeded`, `unfinished`, or `spoilt` if nothing can make it a success any more.
        done: The events that brought it to its state.
        needs: If it is unfinished, the events of a shortest way to finish.
        step: The step, from 0, that completed or spoilt it.
        cause: What happened on that step.
    """

    status: Literal['succeeded', 'unfinished', 'spoilt']
    done: tuple[str, ...] = ()
    needs: tuple[str, ...] = ()
    step: int | None = None
    cause: str = ''

    @property
    def success(self) -> bool:
        return self.status == 'succeeded'

    @property
    def brief(self) -> str:
        """The outcome, in words that episodes which went the same way share."""
        if self.status == 'unfinished':
            return 'still needs ' + ', then '.join(self.needs)
        if self.status == 'spoilt':
            return f'spoilt by {self.cause}' if self.cause else 'the machine never pays'
        return self.status

    def document(self) -> dict[str, Any]:
        """As JSON values."""
        return {'success': self.success, **asdict(self)}

    def text(self, when: str = '') -> str:
        """One line. `when` stands in place of the step's number."""
        at = '' if self.step is None else f' at {when or f"step {self.step}"}'
        return self.brief + at + f' (done: {", ".join(self.done)})' * bool(self.done)

    def __str__(self) -> str:
        return self.text()


class Progress:
    """Judges episodes by a machine.

    An episode is a success once the machine has paid more than half of its largest reward, or has
    ended it with a reward. A later penalty of that size takes the success back.
    """

    def __init__(self, machine: Automaton) -> None:
        self._machine = machine
        self._half = max((edge.reward for edge in machine.edges), default=0.0) / 2
        self.start = Standing(machine.initial)
        self._moves: dict[Standing, dict[str, Standing]] = {}
        self._distances: dict[Standing, int] | None = None

    @property
    def is_a_task(self) -> bool:
        """Whether any episode can succeed."""
        return self.distance(self.start) is not None

    def after(self, standing: Standing, label: Label) -> Standing:
        if standing.ended:
            return standing
        state, reward, ends = self._machine.outcome(standing.state, label)
        completes = reward > 0 and (ends or reward > self._half)
        return Standing(state, completes or (standing.succeeded and reward >= -self._half), ends)

    def accepts(self, labels: Iterable[Iterable[str]]) -> bool:
        standing, idle = self.start, set[Label]()
        for each in labels:
            if (label := each if type(each) is frozenset else as_label(each)) in idle:
                continue
            if (after := self.after(standing, label)) == standing:
                idle.add(label)
            else:
                standing, idle = after, set()
        return standing.succeeded

    def moves(self, standing: Standing) -> dict[str, Standing]:
        """The events that change a standing, each with the standing that it leads to.

        Two propositions at once are no event of their own if one after the other does the same.
        """
        if standing not in self._moves:
            row = () if standing.ended else self._machine.outgoing[standing.state]
            moves: dict[str, Standing] = {}
            for term in sorted(_witnesses(row), key=lambda term: (len(term.required), str(term))):
                target = self.after(standing, term.required)
                if target != standing and not self._comes_singly(standing, term.required, target):
                    name = _event(term, row)
                    moves[str(term) if moves.get(name, target) != target else name] = target
            self._moves[standing] = moves
        return self._moves[standing]

    def _comes_singly(self, standing: Standing, label: Label, target: Standing) -> bool:
        """Whether a label of several propositions does no more than they do one at a time."""
        reached = {standing}
        for _ in label if len(label) > 1 else ():
            reached |= {self.after(x, frozenset([name])) for x in reached for name in label}
            if target in reached or len(reached) > _MOST_ORDERS:
                return True
        return False

    def ways_in(self) -> dict[Standing, tuple[str, ...]]:
        """Each standing that can be reached, with the events of a shortest way there."""
        ways: dict[Standing, tuple[str, ...]] = {self.start: ()}
        for standing in (queue := [self.start]):
            for event, target in self.moves(standing).items():
                if target not in ways:
                    ways[target] = (*ways[standing], event)
                    queue.append(target)
        return ways

    def distance(self, standing: Standing) -> int | None:
        """How many events it takes to succeed from here; None if nothing will."""
        if self._distances is None:
            every = [Standing(s, won) for s in range(len(self._machine)) for won in (False, True)]
            sources: dict[Standing, list[Standing]] = {}
            for source in every:
                for target in self.moves(source).values():
                    sources.setdefault(target, []).append(source)
            distances = self._distances = {goal: 0 for goal in sources if goal.succeeded}
            queue = deque(distances)
            while queue:
                for source in sources.get(target := queue.popleft(), ()):
                    if source not in distances:
                        distances[source] = distances[target] + 1
                        queue.append(source)
        return 0 if standing.succeeded else self._distances.get(standing)

    def needs(self, standing: Standing) -> tuple[str, ...]:
        """The events of a shortest way to succeed."""
        events = []
        while left := self.distance(standing):
            moves = self.moves(standing)
            events.append(min(e for e in moves if self.distance(moves[e]) == left - 1))
            standing = moves[events[-1]]
        return tuple(events)

    def status(self, standing: Standing) -> Explanation:
        """What can be said of a standing without knowing the way there."""
        if needs := self.needs(standing):
            return Explanation('unfinished', needs=needs)
        if standing.succeeded:
            return Explanation('succeeded')
        return Explanation('spoilt', cause='an earlier step')

    def cause(self, standing: Standing, label: Label) -> str:
        """The event that the machine sees in a label."""
        row = self._machine.outgoing[standing.state]
        return next((_event(term, row) for term in _terms(row) if term.holds(label)), '')


class Judge:
    """Follows one episode, and can explain it at any step."""

    def __init__(self, progress: Progress) -> None:
        self._progress, self._steps = progress, 0
        self._path = {progress.start: ''}  # Without its loops; each with the event that led there.
        self._standing = progress.start
        self._decided: tuple[int | None, str] = None, ''

    def observe(self, label: Label) -> bool:
        """Read the next step, and say whether the explanation may have changed."""
        progress, before = self._progress, self._standing
        now = self._standing = progress.after(before, label)
        self._steps += 1
        if now == before or progress.distance(before) is None:
            return False
        cause, left = progress.cause(before, label), progress.distance(now)
        if left is None or now.succeeded > before.succeeded:
            self._decided = self._steps - 1, cause
        while now in self._path and next(reversed(self._path)) != now:
            self._path.popitem()
        if left is not None and not before.succeeded:
            self._path.setdefault(now, cause)
        return not (before.succeeded and now.succeeded)

    def explanation(self) -> Explanation:
        done = tuple(self._path.values())[1:]
        if needs := self._progress.needs(self._standing):
            return Explanation('unfinished', done, needs)
        status: Literal['succeeded', 'spoilt']
        status = 'succeeded' if self._standing.succeeded else 'spoilt'
        return Explanation(status, done, (), *self._decided)


class Tally:
    """Counts successes, and the ways in which other episodes failed."""

    def __init__(self) -> None:
        self.successes = 0
        self.failures: Counter[str] = Counter()

    def add(self, explanation: Explanation) -> None:
        if explanation.success:
            self.successes += 1
        else:
            self.failures[explanation.brief] += 1

    def document(self) -> dict[str, Any]:
        """As JSON values, with the commonest failure first."""
        return {'successes': self.successes, 'failures': dict(self.failures.most_common())}

    def __str__(self) -> str:
        head = f'{self.successes:,} of {self.successes + self.failures.total():,} runs succeeded.'
        ways = [f'  {count:,} x {way}' for way, count in self.failures.most_common(5)]
        return '\n'.join([head + ' The commonest ways to fail:' * bool(ways), *ways])


def _terms(row: Iterable[Edge]) -> list[Term]:
    return [term for edge in row for term in edge.guard.terms]


def _witnesses(row: Iterable[Edge]) -> Iterator[Term]:
    """Terms whose required propositions alone take their edge, and no earlier one."""
    earlier: list[Term] = []
    for edge in row:
        for on, off in edge.guard.terms[:_TERMS_AN_EDGE]:
            labels = [on]
            for label in islice(labels, _LABELS_A_TERM):
                if not (blocker := next((its for its in earlier if its.holds(label)), None)):
                    yield Term(label, off)
                    break
                labels += [label | {name} for name in sorted(blocker.forbidden - off)]
        earlier += edge.guard.terms


def _event(term: Term, row: Iterable[Edge]) -> str:
    """A term in words, less the negations that only set it apart from the state's other edges."""
    on, off = term
    if off and on:
        off = off.difference(*(its.required for its in _terms(row) if not its.required & on))
    held, absent = ' with '.join(map(quote, sorted(on))), ' or '.join(map(quote, sorted(off)))
    if not off:
        return held or 'any step'
    return f'{held} without {absent}' if on else f'no {absent}'
