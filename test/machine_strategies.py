"""Hypothesis strategies for labels, guards, machines and traces."""

from itertools import combinations

from hypothesis import strategies as st

from rm_learning.machine import Edge, Guard, RewardMachine, Term, Trace

PLAIN = ['a', 'b', 'c']
AWKWARD = [
    'n',
    'true',
    'two words',
    'say "hi"',
    "it's",
    'a,b:c/d',
    '<b>&amp;',
    'café',
    '\\N',
    '!',
    '\n',
]
LABELS = [frozenset(names) for size in range(4) for names in combinations(PLAIN, size)]


def labels(names=PLAIN):
    return st.frozensets(st.sampled_from(names), max_size=2)


def guards(names=PLAIN):
    return st.lists(st.builds(Term, labels(names), labels(names)), max_size=2).map(Guard)


@st.composite
def machines(draw, names=PLAIN, most=3, ends=True):
    states = st.integers(0, (size := draw(st.integers(1, most))) - 1)
    rewards, ending = st.sampled_from([0, 0, 1, -0.1]), st.sampled_from([False, False, ends])
    edges = st.builds(Edge, states, guards(names), states, rewards, ending)
    return RewardMachine(size, draw(st.lists(edges, max_size=6)), draw(states))


@st.composite
def traces(draw, names=PLAIN):
    steps = draw(st.lists(st.tuples(labels(names), st.floats(-1e9, 1e9)), max_size=5))
    first, terminated = draw(labels(names)), draw(st.booleans())
    return Trace.of(
        [s[0] for s in steps], [s[1] for s in steps], terminated=terminated, initial_label=first
    )
