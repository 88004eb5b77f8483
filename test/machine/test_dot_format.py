from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings

from machine_strategies import AWKWARD, LABELS, machines
from rm_learning import Edge, Guard, InputError, RewardMachine, shortest_witness


def load(body):
    Path('m.dot').write_text(f'digraph g {{\n{body}\n}}', encoding='utf-8')
    return RewardMachine.load('m.dot')


@given(machines() | machines(AWKWARD))
@settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])
def test_machines_survive_dot(machine):
    machine.save('m.dot')
    again = RewardMachine.load('m.dot')
    assert shortest_witness(machine, again) is None
    for state in range(len(machine)):
        assert all(again.outcome(state, x) == machine.outcome(state, x) for x in LABELS)


def test_long_guards_and_rewards_survive_dot():
    guard = Guard.parse(' | '.join(f'proposition_{number}' for number in range(1500)))
    machine = RewardMachine(2, [Edge(0, Guard.parse('x'), 1, 1 / 3), Edge(0, guard, 0, 2)])
    machine.save('m.dot')
    assert RewardMachine.load('m.dot') == machine


def test_numbers_in_captions_give_the_order_of_edges():
    machine = load('start -> 1; 1 -> 0 [label=" (2) a "]; 1 -> end [label="(1) a &amp; b / -2"]')
    assert machine.outcome(1, frozenset('ab')) == (1, -2, True)
    assert machine.step(machine.initial, 'a') == (0, 0)


MEALY = '__start0 -> s1; s1 -> s0 [label="SYN(V,0)/{}"]; s0 -> s0 [label="coin/ {}"]'


def test_a_mealy_machine_pays_its_outputs():
    assert load(MEALY.format(0.5, 2)).run(['coin', 'SYN(V,0)', 'coin']) == (0, 0.5, 2)


def test_no_output_pays_nothing_and_an_input_may_hold_slashes():
    machine = load('__start0 -> s; s -> s [label="/cmd/x/5"]; s -> s [label="wait/None"]')
    assert machine.run(['/cmd/x', 'wait']) == (5, 0)


def test_outputs_that_are_words_are_numbered_aloud():
    with pytest.warns(UserWarning, match='ack = 0, beep = 1'):
        assert load(MEALY.format('beep', 'ack')).run(['SYN(V,0)', 'coin']) == (1, 0)


@pytest.mark.parametrize(
    ('body', 'message'),
    [
        ('a -> -> b', 'not DOT'),
        ('a -> b', 'one edge must lead from `start`'),
        ('__start0 -> a; a -> a [label=x]', 'labels such as "coin/1"'),
        ('__start0 -> a; a -> a [label="x/1"]; a -> b [label="x/1"]', 'two different edges'),
        ('start -> 0; 0 -> 0', 'the edge from 0 to 0: guard'),
        ('__start0 -> a; a -> a [label="x/1:0.5"]', 'probabilities'),
        ('start -> end', 'cannot lead from end'),
        (f'start -> 0; 0 -> 0 [label="{"a" * 120}..."]', 'cut short'),
    ],
)
def test_other_graphs_are_refused(body, message):
    with pytest.raises(InputError, match=f'm.dot: .*{message}'):
        load(body)


def test_an_unread_format_is_answered_with_those_that_are_read():
    Path('m.yaml').write_text('states: 2')
    with pytest.raises(InputError, match=r'\.json, \.txt and \.dot'):
        RewardMachine.load('m.yaml')
