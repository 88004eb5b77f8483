"""Other ways to infer a machine. Each takes traces and returns its number of states."""

import contextlib
import io
import tempfile
from collections.abc import Sequence
from itertools import combinations, count, product
from pathlib import Path

from pysat.formula import IDPool
from pysat.solvers import Glucose4

from rm_learning.machine import Trace


def textbook_sat(traces: Sequence[Trace]) -> int:
    """The encoding of the JIRP paper: every prefix, no symmetry breaking, sizes from 1 up."""
    tree: dict[tuple[int, object, float], int] = {}
    for trace in traces:
        node = 0
        for step in zip(trace.labels, trace.rewards, strict=True):
            node = tree.setdefault((node, *step), len(tree) + 1)
    return next(size for size in count(1) if _satisfiable(tree, range(size)))


def _satisfiable(tree: dict[tuple[int, object, float], int], states: range) -> bool:
    variable = IDPool().id
    labels, rewards = (list(dict.fromkeys(key[column] for key in tree)) for column in (1, 2))
    with Glucose4() as solver:
        for p, label, (kind, options) in product(states, labels, [('d', states), ('o', rewards)]):
            choices = [variable((kind, p, label, option)) for option in options]
            solver.append_formula([choices, *([-a, -b] for a, b in combinations(choices, 2))])
        solver.append_formula([[variable((0, p)) * (-1 if p else 1)] for p in states])
        for ((node, label, reward), child), p in product(tree.items(), states):
            there = -variable((node, p))
            solver.add_clause([there, variable(('o', p, label, reward))])
            for q in states:
                solver.add_clause([there, -variable(('d', p, label, q)), variable((child, q))])
        return bool(solver.solve())


def aalpy_rpni(traces: Sequence[Trace]) -> int:
    """AALpy's RPNI for Mealy machines."""
    from aalpy.learning_algs import run_GSM

    steps = [
        [(','.join(sorted(a)), r) for a, r in zip(t.labels, t.rewards, strict=True)]
        for t in traces
    ]
    return len(run_GSM(steps, output_behavior='mealy', data_format='io_traces').states)


def dfa_inductor(traces: Sequence[Trace]) -> int:
    """DFA-Inductor, accepting the prefixes that end in a reward, which can cost one more state."""
    from dfainductor.main import cli

    letters: dict[object, str] = {}
    words = set()
    for trace in traces:
        word = [letters.setdefault(label, str(len(letters))) for label in trace.labels]
        words |= {
            f'{int(reward != 0)} {end} {" ".join(word[:end])}'
            for end, reward in enumerate(trace.rewards, 1)
        }
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
        sample, dfa = Path(folder, 'sample.txt'), Path(folder, 'dfa.dot')
        sample.write_text('\n'.join([f'{len(words)} {len(letters)}', *sorted(words)]) + '\n')
        cli(['-i', str(sample), '-o', str(dfa), '-s', 'glucose4'], standalone_mode=False)
        return len({line.split()[0] for line in dfa.read_text().splitlines() if '->' in line})
