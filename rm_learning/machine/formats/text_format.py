"""The text format of the `reward_machines` library, read by a parser rather than by Python."""

import ast
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator

from rm_learning.errors import InputError
from rm_learning.machine.automaton import MAX_STATES, Automaton, Edge, Outcome
from rm_learning.machine.equivalence import shortest_witness
from rm_learning.machine.guard import Guard, Term, quote

MAX_BYTES = 4 << 20
MAX_LINE = 100_000

_ENDS = '# ends'
_TRUE = Guard([Term()])
_STATE = r'-?\d{1,9}'
_COMMENT = r'\s*(?P<comment>#.*)?'
_INITIAL = re.compile(rf'(?P<state>{_STATE}){_COMMENT}')
_TERMINALS = re.compile(rf'\[\s*(?P<states>(?:{_STATE}\s*,\s*)*(?:{_STATE}\s*)?)\]{_COMMENT}')
_EDGE = re.compile(
    rf'\(\s*(?P<source>{_STATE})\s*,\s*(?P<target>{_STATE})\s*,\s*'
    r"""(?P<formula>'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")\s*,\s*"""
    r'(?:(?P<function>\w+)\s*\((?P<reward>[^()]*)\)|(?P<number>[-+.\d][-+.\w]*))'
    rf'\s*(?:,\s*)?\){_COMMENT}'
)


def from_text(text: str, path: object) -> Automaton:
    """Read a machine. All terminal states become one last state, entered by edges that end.

    Where no edge matches, the episode ends and pays 0. In the older dialect, which has no list of
    terminal states, the machine stays instead, and a state is terminal if entering it pays 1.
    """
    lines = [(f'{path}:{n}', line.strip()) for n, line in enumerate(text.split('\n'), 1)]
    lines = [(place, line) for place, line in lines if line and not line.startswith('#')]
    if not lines:
        raise InputError(f'{path}: holds no machine')
    initial = int(_match(_INITIAL, *lines[0], 'the initial state, such as 0')['state'])
    listed = len(lines) > 1 and lines[1][1].startswith('[')
    edges = [_edge(*line) for line in lines[1 + listed :]]
    if listed:
        states = _match(_TERMINALS, *lines[1], 'the terminal states, such as [2]')['states']
        terminals = set(map(int, states.replace(',', ' ').split()))
    else:
        terminals = {edge.target for edge in edges if edge.reward == 1}
    try:
        return _machine(initial, terminals, edges, unmatched_ends=listed)
    except InputError as error:
        raise InputError(f'{path}: {error}') from error


def _match(pattern: re.Pattern[str], place: str, line: str, wanted: str) -> re.Match[str]:
    if len(line) > MAX_LINE:
        raise InputError(f'{place}: over the limit of {MAX_LINE:,} characters a line')
    if not (match := pattern.fullmatch(line)):
        raise InputError(f'{place}: expected {wanted}, found {line!r:.60}')
    return match


def _edge(place: str, line: str) -> Edge:
    match = _match(_EDGE, place, line, "an edge, such as (0,1,'a&!b',ConstantRewardFunction(1))")
    if match['function'] not in (None, 'ConstantRewardFunction'):
        raise InputError(
            f'{place}: {match["function"]:.40} is no fixed reward; use ConstantRewardFunction'
        )
    try:
        guard = Guard.parse(ast.literal_eval(match['formula']))
        if not math.isfinite(reward := float(match['number'] or match['reward'])):
            raise InputError('rewards must be finite numbers')
    except (ValueError, SyntaxError) as error:
        raise InputError(f'{place}: {error!s:.200}') from error
    ends = match['comment'] == _ENDS
    return Edge(int(match['source']), guard, int(match['target']), reward, ends)


def _machine(
    initial: int, terminals: set[int], edges: list[Edge], unmatched_ends: bool
) -> Automaton:
    rows: dict[int, list[Edge]] = defaultdict(list)
    for edge in edges:
        rows[edge.source].append(edge)
    entered = {edge.target for edge in edges if not edge.ends}
    live = sorted({initial, *entered} - terminals)
    if len(live) >= MAX_STATES:
        raise InputError(f'more than the limit of {MAX_STATES:,} states')
    numbers, end = {name: number for number, name in enumerate(live)}, len(live)
    renamed = []
    for name, state in numbers.items():
        row = [
            Edge(state, guard, numbers.get(target, end), reward, ends or target in terminals)
            for _, guard, target, reward, ends in rows[name]
        ]
        if unmatched_ends and not _covers_all_labels(row):
            row.append(Edge(state, _TRUE, end, ends=True))
        while row and row[-1].outcome == Outcome(state):
            row.pop()
        renamed += row
    has_end = initial in terminals or any(edge.target == end for edge in renamed)
    return Automaton(end + has_end, renamed, numbers.get(initial, end))


def _covers_all_labels(row: list[Edge]) -> bool:
    probe = Automaton(1, [*(Edge(0, edge.guard, 0) for edge in row), Edge(0, _TRUE, 0, 1)])
    return any(edge.guard == _TRUE for edge in row) or not shortest_witness(probe, Automaton())


def to_text(machine: Automaton) -> str:
    """Write a machine so that `reward_machines` pays as it does.

    That library keeps one edge for each pair of states, so a second edge leads to a copy of its
    target. It also keeps one terminal edge for each state, so a second one leads to a state that
    never pays, with a comment that `from_text` reads as the end of the episode.
    """
    end, limbo = len(machine), len(machine) + 1
    copies: dict[tuple[int, int], int] = {}

    def number(state: int, copy: int) -> int:
        return copies.setdefault((state, copy), limbo + 1 + len(copies)) if copy else state

    rows = [list(_row(machine, state)) for state in range(len(machine))]
    rows += [[], [("'True'", limbo, 0, 0.0)]]
    entered = {(target, copy) for row in rows[:end] for _, target, copy, _ in row}
    entered |= {(limbo, 0) for target, _ in entered if target == limbo}
    lines = [f'{machine.initial} # initial state', f'[{end}] # terminal states']
    for state, copy in sorted({(state, 0) for state in range(end)} | entered):
        for formula, target, target_copy, reward in rows[state]:
            pair = f'{number(state, copy)},{number(target, target_copy)}'
            note = f' {_ENDS}' * (target == limbo != state)
            lines.append(f'({pair},{formula},ConstantRewardFunction({reward!r})){note}')
    return '\n'.join(lines) + '\n'


def _row(machine: Automaton, state: int) -> Iterator[tuple[str, int, int, float]]:
    """Each edge's formula, target, which copy of the target, and reward; then the default."""
    end = len(machine)
    copies = Counter([state])
    for edge in machine.outgoing[state]:
        target = edge.target if not edge.ends else end + bool(copies[end])
        if edge.guard == _TRUE and target == state:
            copies[state] = 0
        yield _formula(edge.guard), target, copies[target], edge.reward
        if edge.guard == _TRUE:
            return
        copies[target] += 1
    yield "'True'", state, 0, 0.0


def _formula(guard: Guard) -> str:
    terms = (
        '&'.join([*map(quote, sorted(on)), *('!' + quote(name) for name in sorted(off))]) or 'True'
        for on, off in guard.terms
    )
    return repr('|'.join(terms) or 'False')
