from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from machine_strategies import LABELS, machines
from rm_learning import Edge, Guard, InputError, RewardMachine
from rm_learning.machine.disjoint import disjoint_edges


def machine_of(*rows, **options):
    edges = [Edge(source, Guard.parse(guard), *rest) for source, guard, *rest in rows]
    return RewardMachine(1 + max(edge.target for edge in edges), edges, **options)


CAREFUL = machine_of(
    (0, 'stairs', 3), (0, 'pick', 1), (1, 'stairs', 3), (1, 'place', 2, 1)
)  # fmt: skip


@pytest.mark.parametrize(
    ('labels', 'text'),
    [
        ([], 'still needs pick, then place'),
        (['beep', 'pick'], 'still needs place (done: pick)'),
        (['pick', 'beep', 'place', 'stairs'], 'succeeded at step 2 (done: pick, place)'),
        (['pick', {'stairs', 'beep'}, 'place'], 'spoilt by stairs at step 1 (done: pick)'),
    ],
)
def test_an_episode_is_explained(labels, text):
    assert str(CAREFUL.explain(labels)) == text
    assert CAREFUL.accepts(labels) == text.startswith('succeeded')


def test_step_costs_and_small_rewards_do_not_decide_success():
    machine = machine_of((0, 'a', 1, 0.1), (1, 'b', 1, 1, True), (1, 'true', 1, -0.01))
    assert not machine.accepts('a')
    assert machine.accepts('a' + 'x' * 500 + 'b')


@given(machines(), st.lists(st.sampled_from(LABELS), max_size=6))
def test_any_machine_explains_what_it_accepts_and_can_be_printed(machine, labels):
    assert machine.explain(labels).success == machine.accepts(labels)
    assert len(set(machine.state_names)) == len(machine)
    assert all(sentence in str(machine) for sentence in machine.sentences)


@given(machines(), st.lists(st.sampled_from(LABELS), max_size=3))
def test_an_episode_is_spoilt_just_if_nothing_can_make_it_a_success(machine, labels):
    rests = (rest for size in range(4) for rest in product(LABELS, repeat=size))
    hopeless = not any(machine.accepts([*labels, *rest]) for rest in rests)
    assert (machine.explain(labels).status == 'spoilt') == hopeless


@pytest.mark.parametrize(
    ('rows', 'sentences'),
    [
        ([(0, 'a', 1), (1, 'a', 2), (2, 'b & !c', 3, 1)], 'a 2 times, then b without c'),
        ([(0, 'a', 1), (0, 'b', 2), (1, 'b', 3, 1), (2, 'a', 3, 1)], 'a and b in either order'),
        ([(0, 'a', 1), (0, 'c', 2), (1, 'b', 2), (2, 'd', 2, 1, True)],
         'either (a, then b) or c, then d'),
        ([(0, 'a', 1), (1, 'h', 1, 0, True), (1, 'b', 2), (2, 'c', 3, 1)],
         'a, then b, then c; never h after a and before b'),
        ([(0, 'a', 1), (1, 'b', 2, 1), (2, 'a', 1, -1)], 'a, then b; a undoes b'),
        ([(0, 'a', 1), (1, 'b', 2), (2, 'c', 3, 1), (1, 'h', 0), (2, 'h', 0)],
         'a, then b, then c; h means starting again'),
    ],
)  # fmt: skip
def test_a_task_is_put_into_words(rows, sentences):
    assert str(machine_of(*rows)).endswith(f'Task: {sentences}.')


def test_states_have_names_that_are_found_or_given():
    assert CAREFUL.state_names == ('start', 'after pick', 'done', 'spoilt')
    names = ('empty', 'full: "heavy"', 'delivered', 'fallen')
    named = RewardMachine(4, CAREFUL.edges, names=names)
    assert named == CAREFUL
    for path in 'named.json', 'named.dot':
        named.save(path)
        assert RewardMachine.load(path).state_names == names
    assert '1 full' in str(named)
    with pytest.raises(InputError, match='2 different texts'):
        RewardMachine(2, names=['same', 'same'])


@given(machines())
def test_printed_edges_behave_alike_in_any_order(machine):
    edges = disjoint_edges(machine)
    backwards = RewardMachine(len(machine), edges[::-1])
    for state, label in product(range(len(machine)), LABELS):
        assert backwards.outcome(state, label) == machine.outcome(state, label)
        assert sum(edge.guard.holds(label) for edge in backwards.outgoing[state]) <= 1


def test_an_edge_that_only_shadows_another_is_not_printed():
    text = str(machine_of((0, 'wet', 0), (0, 'door', 1, 1)))
    assert '1 edge;' in text
    assert 'door & !wet' in text
