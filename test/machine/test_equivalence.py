import pytest
from hypothesis import given
from hypothesis import strategies as st

from machine_strategies import LABELS, machines
from rm_learning import InputError
from rm_learning.machine import (
    Edge,
    Guard,
    Outcome,
    RewardMachine,
    equivalent_states,
    from_table,
    shortest_witness,
)


def advance(machine, state, label):
    """The next state, None once the episode has ended, and the reward."""
    target, reward, ends = Outcome(0, 0, True) if state is None else machine.outcome(state, label)
    return None if ends else target, reward


def distance(one, other, pair):
    """By brute force over all labels: how many steps until the machines pay differently."""
    frontier = {pair}
    for depth in range(1, (len(one) + 1) * (len(other) + 1) + 1):
        moves = [(advance(one, p, x), advance(other, q, x)) for p, q in frontier for x in LABELS]
        if any(a[1] != b[1] for a, b in moves):
            return depth
        frontier = {(a[0], b[0]) for a, b in moves}
    return None


@given(machines(), machines())
def test_a_witness_is_real_and_shortest(one, other):
    witness, states = shortest_witness(one, other), (one.initial, other.initial)
    assert (witness and len(witness)) == distance(one, other, states)
    for label in witness or ():
        states, rewards = zip(*map(advance, (one, other), states, (label, label)), strict=True)
    assert witness is None or rewards[0] != rewards[1]


@given(machines(), machines())
def test_equivalent_states_are_those_of_definition_4(old, new):
    found = equivalent_states(old, new)
    for state in range(len(new)):
        alike = [p for p in range(len(old)) if distance(old, new, (p, state)) is None]
        assert found.get(state) == next(iter(alike), None)


@given(machines(most=4))
def test_minimising_keeps_behaviour_and_is_final(machine):
    small = machine.minimised()
    assert distance(machine, small, (machine.initial, 0)) is None
    assert len(small) <= len(machine)
    assert small.minimised() == small


@given(machines(most=4, ends=False))
def test_a_minimised_machine_has_no_two_states_alike(machine):
    small = machine.minimised()
    assert equivalent_states(small, small) == {state: state for state in range(len(small))}


def test_many_propositions_cost_no_exponential_time():
    edges = [Edge(0, Guard.parse(f'p{i}'), 0, i + 1) for i in range(60)]
    witness = shortest_witness(RewardMachine(1, edges), RewardMachine(1, edges[:-1]))
    assert witness == (frozenset({'p59'}),)


OUTCOMES = st.builds(Outcome, st.integers(0, 1), st.sampled_from([0.0, 1.0]), st.booleans())


@given(st.lists(st.dictionaries(st.sampled_from(LABELS), OUTCOMES), min_size=2, max_size=2))
def test_a_machine_made_from_a_table_agrees_with_it(table):
    machine = from_table(table)
    for state, row in enumerate(table):
        assert {label: machine.outcome(state, label) for label in row} == row


def test_guards_from_a_table_leave_out_what_does_not_matter():
    row = {label: Outcome(0, float('a' in label and 'b' not in label)) for label in LABELS}
    assert [str(edge.guard) for edge in from_table([row]).edges] == ['a & !b']


def paying_on(*guards):
    return RewardMachine(
        len(guards), [Edge(at, Guard.parse(g), 0, 1) for at, g in enumerate(guards)]
    )


@pytest.mark.parametrize(('inner', 'outer', 'count'), [('|', '&', 11), ('&', '|', 60)])
def test_long_guards_are_compared(inner, outer, count):
    pairs = [f'(a{i} {inner} b{i})' for i in range(count)]
    machine = paying_on(outer.join(pairs))
    assert shortest_witness(machine, machine.minimised()) is None
    assert shortest_witness(machine, paying_on(outer.join(pairs[1:])))


def test_guards_that_no_order_suits_are_refused():
    firsts = ' & '.join(f'a{i}' for i in range(40))
    machine = paying_on(firsts, ' | '.join(f'a{i} & b{i}' for i in range(40)))
    with pytest.raises(InputError, match='too involved to compare'):
        machine.minimised()
