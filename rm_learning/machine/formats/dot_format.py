"""Graphviz's DOT: our pictures' source, and AALpy's Mealy machines."""

import html
import os
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rm_learning.errors import InputError
from rm_learning.files import composed
from rm_learning.machine.automaton import Automaton, Edge
from rm_learning.machine.disjoint import disjoint_edges
from rm_learning.machine.guard import Guard, Term

MAX_BYTES = 4 << 20
MAX_LAYERED_EDGES = 150  # Past this, Graphviz's layered layout takes minutes.
MAX_CAPTION = 120

_NUMBER = r'[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?'
_CAPTION = re.compile(
    rf'(?:\((?P<rank>\d{{1,9}})\) )?(?P<guard>.*?)(?:/\s*(?P<reward>{_NUMBER}))?', re.DOTALL
)


def to_dot(machine: Automaton, names: Sequence[str] = (), numbered: bool = False) -> str:
    """Graphviz source. Edges that end the episode lead to a node named `end`.

    With `names`, states are boxes that show them. What a caption leaves out is in `exactly`.
    If edges are `numbered`, their `id` is their place in `drawn_edges`.
    """
    shape = 'shape=box, style="rounded,filled"' if names else 'shape=circle, style=filled'
    labels = [f' [label="{at}: {_escaped(name)}"]' for at, name in enumerate(names)]
    lines = [
        'rankdir=LR; pad=0.2',
        f'node [{shape}, fontname=Helvetica, fillcolor="#eef2f7"]',
        'edge [fontname=Helvetica, fontsize=11]',
        *(f'{state}{labels[state] if names else ""}' for state in range(len(machine))),
        f'start [shape=point, fillcolor=black]; start -> {machine.initial}',
    ]
    if any(edge.ends for edge in machine.edges):
        lines.append('end [shape=doublecircle, style=filled, fontsize=10]')
    for number, (edge, rank) in enumerate(drawn_edges(machine)):
        colour = '#1a7f37' if edge.reward > 0 else '#c62828' if edge.reward < 0 else '#333333'
        guard, reward = str(edge.guard), f'{edge.reward:.12g}'
        shown = guard[:MAX_CAPTION] + '...' * (len(guard) > MAX_CAPTION)
        caption = _escaped(rank + shown + f' / {reward}' * bool(edge.reward))
        more = f', stays_in={edge.target}' * (edge.ends and edge.target != edge.source)
        more += f', id={number}' * numbered
        if shown != guard or float(reward) != edge.reward:
            exact = _escaped(f'{rank}{guard} / {edge.reward!r}')
            pieces = re.findall(r'.{1,4000}(?: |$)|\S+', exact)  # Graphviz limits a string's size.
            more += ', exactly=' + ' + '.join(f'"{piece}"' for piece in pieces)
        lines.append(
            f'{edge.source} -> {"end" if edge.ends else edge.target} '
            f'[label=" {caption} ", color="{colour}", fontcolor="{colour}"{more}]'
        )
    return 'digraph machine {\n' + ''.join(f'  {line};\n' for line in lines) + '}\n'


def drawn_edges(machine: Automaton) -> Iterator[tuple[Edge, str]]:
    """Edges whose order does not matter if their guards stay short, or else numbered ones."""
    edges = disjoint_edges(machine)
    if edges is not None and all(len(str(edge.guard)) <= MAX_CAPTION for edge in edges):
        yield from ((edge, '') for edge in edges)
        return
    for row in machine.outgoing:
        yield from ((edge, f'({rank}) ' * (len(row) > 1)) for rank, edge in enumerate(row, 1))


def _escaped(text: str) -> str:
    return html.escape(text).replace('\\', '\\\\')


def unescaped(label: str | None) -> str:
    """The text that a label shows."""
    return html.unescape((label or '').replace('\\\\', '\\')).strip()


def from_dot(text: str, path: object) -> Automaton:
    """Read a machine that `to_dot` wrote, or a Mealy machine of AALpy."""
    try:
        graph = _graph(text)
        if not graph.is_directed() or graph.is_strict():
            raise InputError('a machine is a plain `digraph`')
        starts = [node for node in graph.nodes() if node in ('start', '__start0')]
        start = '__start0' if '__start0' in starts else 'start'
        if not starts or len(entries := graph.out_edges(start)) != 1:
            raise InputError('one edge must lead from `start` or `__start0` to the first state')
        ours = start == 'start'
        nodes = [node for node in graph.nodes() if node != start and not (ours and node == 'end')]
        if all(re.fullmatch(r's?\d{1,9}', node) for node in nodes):
            nodes.sort(key=lambda node: int(node.lstrip('s')))
        states = {str(node): number for number, node in enumerate(nodes)}
        arrows = [arrow for arrow in graph.edges() if arrow[0] != start]
        for source, target in [*arrows, (entries[0][1],) * 2]:
            if source not in states or target == start:
                raise InputError(f'an edge cannot lead from {source} to {target}')
        edges = _our_edges(arrows, states) if ours else _mealy_edges(arrows, states, path)
        names = [_given_name(node) for node in nodes] if ours else []
        return Automaton(len(nodes), edges, states[entries[0][1]], names if all(names) else ())
    except InputError as error:
        raise InputError(f'{path}: {error}') from error


def _given_name(node: Any) -> str:
    return unescaped(node.attr['label']).partition(': ')[2]


def _our_edges(arrows: Sequence[Any], states: dict[str, int]) -> list[Edge]:
    ranked = []
    for arrow in arrows:
        place = f'the edge from {arrow[0]} to {arrow[1]}'
        caption = _CAPTION.fullmatch(unescaped(arrow.attr['exactly'] or arrow.attr['label']))
        assert caption
        if len(guard := caption['guard'].strip()) >= MAX_CAPTION and guard.endswith('...'):
            raise InputError(f'{place} has its guard cut short; read the .json file instead')
        try:
            parsed = Guard.parse(guard)
        except InputError as error:
            raise InputError(f'{place}: {error}') from error
        source, ends = states[arrow[0]], arrow[1] not in states
        target = states.get(arrow.attr['stays_in'] or '', source) if ends else states[arrow[1]]
        edge = Edge(source, parsed, target, float(caption['reward'] or 0), ends)
        ranked.append((int(caption['rank'] or 0), edge))
    return [edge for _, edge in sorted(ranked, key=lambda entry: entry[0])]


def _mealy_edges(arrows: Sequence[Any], states: dict[str, int], path: object) -> list[Edge]:
    """Each input is a proposition. Outputs that are not all numbers are numbered."""
    moves: dict[tuple[str, str], tuple[str, str]] = {}
    labels = [composed(arrow.attr['label'] or '').strip() for arrow in arrows]
    numeric = all(re.fullmatch(rf'.*/\s*({_NUMBER}|None|)', label) for label in labels)
    if labels and all(re.search(r':\s*[01]\.\d+$', label) for label in labels):
        raise InputError('its edges have probabilities, and a reward machine is deterministic')
    for arrow, label in zip(arrows, labels, strict=True):
        symbol, slash, output = map(
            str.strip, (label.rpartition if numeric else label.partition)('/')
        )
        if not (symbol and slash):
            raise InputError(
                f'the edge from {arrow[0]} to {arrow[1]} is labelled {label!r:.60}; '
                'a Mealy machine has labels such as "coin/1"'
            )
        if moves.setdefault((arrow[0], symbol), (arrow[1], output)) != (arrow[1], output):
            raise InputError(f'{arrow[0]} has two different edges for the input {symbol!r:.60}')
    outputs = sorted({output for _, output in moves.values()})
    if numeric:
        rewards = {output: float(output.replace('None', '') or 0) for output in outputs}
    else:
        rewards = {output: float(number) for number, output in enumerate(outputs)}
        key = ', '.join(f'{output} = {number}' for number, output in enumerate(outputs))
        warnings.warn(f'{path}: outputs are numbered as rewards: {key:.1000}', stacklevel=2)
    return [
        Edge(states[source], Guard([Term(frozenset([symbol]))]), states[target], rewards[output])
        for (source, symbol), (target, output) in sorted(moves.items())
    ]


def _graph(text: str) -> Any:
    try:
        import pygraphviz
    except ImportError as error:
        raise InputError(
            f'cannot draw or read DOT: {error}; on Debian or Ubuntu, install libglib2.0-0'
        ) from error
    try:
        with _native_warnings_hidden():
            return pygraphviz.AGraph(string=text)
    except ValueError as error:
        raise InputError('not DOT that Graphviz can read') from error


def layout(machine: Automaton, names: Sequence[str] = ()) -> Any:
    """The machine as a pygraphviz graph with positions."""
    engine = 'dot' if len(machine.edges) <= MAX_LAYERED_EDGES else 'twopi'
    return laid_out(to_dot(machine, names), engine)


def laid_out(text: str, engine: str, prepare: Callable[[Any], None] = lambda graph: None) -> Any:
    """DOT as a pygraphviz graph with positions. `prepare` may first change its attributes."""
    prepare(graph := _graph(text))
    with _native_warnings_hidden():
        graph.layout(engine)
    return graph


@contextmanager
def _native_warnings_hidden() -> Iterator[None]:
    """The wheel's fontconfig prints harmless complaints about newer systems' font settings."""
    shown = os.dup(2)
    try:
        with Path(os.devnull).open('wb') as nowhere:
            os.dup2(nowhere.fileno(), 2)
            yield
    finally:
        os.dup2(shown, 2)
        os.close(shown)


def draw(machine: Automaton, picture_format: str, names: Sequence[str] = ()) -> bytes:
    """The bytes of an `svg` or `png` picture."""
    return bytes(layout(machine, names).draw(format=picture_format))
