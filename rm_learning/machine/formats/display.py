"""Show a machine as a terminal table or a Graphviz picture."""

import html
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rm_learning.errors import InputError
from rm_learning.machine.automaton import Automaton, Edge

MAX_LAYERED_EDGES = 150  # Past this, Graphviz's layered layout takes minutes.
MAX_CAPTION = 120


def describe(machine: Automaton) -> str:
    """The machine's size in words."""
    counts = ((len(machine), 'state'), (len(machine.edges), 'edge'))
    return ', '.join(f'{count} {noun}{"s" * (count != 1)}' for count, noun in counts)


def to_table(machine: Automaton) -> str:
    """One row for each edge, in the order in which they are tried."""
    rows = [('from', 'when', 'to', 'reward')]
    for state, edges in enumerate(machine.outgoing):
        rows += [
            (str(state), str(edge.guard), 'end' if edge.ends else str(edge.target), _pay(edge))
            for edge in edges
        ]
    widths = [min(60, max(map(len, column))) for column in zip(*rows, strict=True)]
    lines = ['  '.join(map(str.ljust, row, widths)).rstrip() for row in rows]
    title = f'{describe(machine)}; starts in {machine.initial}'
    rule = 'The first matching row applies; with none, the machine stays and pays 0.'
    return '\n'.join([title, *lines, rule] if machine.edges else [f'{title}; never pays'])


def _pay(edge: Edge) -> str:
    return f'{edge.reward:.12g}'


def captioned_edges(machine: Automaton) -> Iterator[tuple[Edge, str]]:
    """Each edge with its text. Where a state's guards overlap, numbers give their order."""
    for edges in machine.outgoing:
        overlap = any(a.guard.overlaps(b.guard) for i, a in enumerate(edges) for b in edges[:i])
        for rank, edge in enumerate(edges, 1):
            guard = str(edge.guard)
            if len(guard) > MAX_CAPTION:
                guard = guard[:MAX_CAPTION] + '...'
            yield edge, f'({rank}) ' * overlap + guard + f' / {_pay(edge)}' * bool(edge.reward)


def to_dot(machine: Automaton) -> str:
    """Graphviz source. Edges that end the episode lead to a node named `end`."""
    lines = [
        'rankdir=LR; pad=0.2',
        'node [shape=circle, fontname=Helvetica, style=filled, fillcolor="#eef2f7"]',
        'edge [fontname=Helvetica, fontsize=11]',
        *(str(state) for state in range(len(machine))),
        f'start [shape=point, fillcolor=black]; start -> {machine.initial}',
    ]
    if any(edge.ends for edge in machine.edges):
        lines.append('end [shape=doublecircle, fontsize=10]')
    for edge, caption in captioned_edges(machine):
        colour = '#1a7f37' if edge.reward > 0 else '#c62828' if edge.reward < 0 else '#333333'
        text = html.escape(caption).replace('\\', '\\\\')
        lines.append(
            f'{edge.source} -> {"end" if edge.ends else edge.target} '
            f'[label=" {text} ", color="{colour}", fontcolor="{colour}"]'
        )
    return 'digraph machine {\n' + ''.join(f'  {line};\n' for line in lines) + '}\n'


def layout(machine: Automaton) -> Any:
    """The machine as a pygraphviz graph with positions."""
    try:
        import pygraphviz
    except ImportError as error:
        raise InputError(
            f'cannot draw: {error}; on Debian or Ubuntu, install libglib2.0-0'
        ) from error

    graph = pygraphviz.AGraph(string=to_dot(machine))
    with _native_warnings_hidden():
        graph.layout('dot' if len(machine.edges) <= MAX_LAYERED_EDGES else 'twopi')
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


def draw(machine: Automaton, picture_format: str) -> bytes:
    """The bytes of an `svg` or `png` picture."""
    return bytes(layout(machine).draw(format=picture_format))
