"""Show a machine in a terminal."""

from collections.abc import Sequence

from rm_learning.machine.automaton import Automaton
from rm_learning.machine.disjoint import disjoint_edges


def describe(machine: Automaton) -> str:
    """The machine's size in words."""
    counts = ((len(machine), 'state'), (len(machine.edges), 'edge'))
    return ', '.join(f'{count} {noun}{"s" * (count != 1)}' for count, noun in counts)


def to_table(machine: Automaton, names: Sequence[str], sentences: Sequence[str]) -> str:
    """One row for each edge. Unless guards would grow too long, their order does not matter."""
    disjoint = disjoint_edges(machine)
    if disjoint is not None:
        machine = Automaton(machine.states, disjoint, machine.initial)

    def state(number: int) -> str:
        name = names[number]
        return str(number) if name == f'state {number}' else f'{number} {name}'

    rows = [('from', 'when', 'to', 'reward')] + [
        (state(source), str(guard), 'end' if ends else state(target), f'{reward:.12g}')
        for source, guard, target, reward, ends in machine.edges
    ]
    widths = [min(60, max(map(len, column))) for column in zip(*rows, strict=True)]
    lines = ['  '.join(map(str.ljust, row, widths)).rstrip() for row in rows]
    title = f'{describe(machine)}; starts in {machine.initial}'
    if not machine.edges:
        return f'{title}; never pays'
    applies = 'The first matching row' if disjoint is None else 'At most one row'
    lines.append(f'{applies} applies; with none, the machine stays and pays 0.')
    return '\n'.join([title, *lines, *[f'Task: {"; ".join(sentences)}.'] * bool(sentences)])
