import copy
import json
from pathlib import Path
from xml.etree import ElementTree

import pytest
from hypothesis import HealthCheck, given, settings
from PIL import Image

from machine_strategies import AWKWARD, machines
from rm_learning import Edge, Guard, InputError, RewardMachine, Trace
from rm_learning.machine.guard import quote

COFFEE = RewardMachine(
    2,
    [
        Edge(0, Guard.parse('coffee'), 1),
        Edge(1, Guard.parse('plant'), 0, 0, ends=True),
        Edge(1, Guard.parse('office'), 0, 1, ends=True),
    ],
)


def test_two_edges_between_the_same_states_keep_their_own_rewards():
    assert COFFEE.step(1, {'office'}) == (0, 1)
    assert COFFEE.step(1, ['plant']) == (0, 0)
    assert COFFEE.step(1, {'plant', 'office'}) == (0, 0)


def test_every_label_has_an_answer():
    assert COFFEE.step(1, {'unheard of'}) == (1, 0)
    assert COFFEE.run([['coffee', 'x'], [], 'office']) == (0, 0, 1)
    assert [COFFEE.ends(state, {'plant'}) for state in (0, 1)] == [False, True]
    assert COFFEE.first_misfit(Trace.of([['coffee'], ['office']], [0, 0])) == 1


def test_a_machine_is_an_immutable_value():
    assert {COFFEE, copy.deepcopy(COFFEE)} == {COFFEE}
    with pytest.raises(AttributeError):
        COFFEE.initial = 1
    with pytest.raises(InputError, match='state 2 is not one of'):
        COFFEE.step(2, set())


@given(machines(AWKWARD))
@settings(max_examples=30, suppress_health_check=[HealthCheck.function_scoped_fixture])
def test_json_round_trips(machine):
    machine.save('machine.json')
    assert RewardMachine.load('machine.json') == machine


def test_names_stay_text_in_pictures():
    edges = [Edge(state, Guard.parse(quote(name)), 0) for state, name in enumerate(AWKWARD)]
    machine = RewardMachine(len(edges), edges)
    for suffix in ('svg', 'png', 'dot'):
        machine.save(f'machine.{suffix}')
    texts = {node.text.strip() for node in ElementTree.parse('machine.svg').findall('.//{*}text')}
    assert {quote(name) for name in AWKWARD} <= texts
    assert Image.open('machine.png').width > 100
    assert all(quote(name) in str(machine) for name in AWKWARD)


@pytest.mark.parametrize(
    ('change', 'message'),
    [
        ({'version': 2}, 'format version 2'),
        ({'format': 'other'}, 'lacks "format"'),
        ({'states': 10**9}, '1 to 10,000 states'),
        ({'initial': 5}, 'state 5 is not one of'),
        ({'edges': [{'from': 0, 'to': 0}]}, 'edges.0.when: is missing'),
        ({'edges': [{'from': 0, 'to': 0, 'when': 'a &'}]}, 'edges.0.when: guard'),
        ({'edges': [{'from': 0, 'to': 0, 'when': 3}]}, 'should be a guard'),
        ({'edges': [{'from': 0, 'to': 0, 'when': 'a', 'rewrd': 1}]}, "did you mean 'reward'"),
        ({'edges': [{'from': 0, 'to': 0, 'when': 'a', 'reward': float('nan')}]}, 'finite'),
    ],
)
def test_a_bad_file_is_named_with_the_place(change, message):
    COFFEE.save('bad.json')
    Path('bad.json').write_text(json.dumps(json.loads(Path('bad.json').read_text()) | change))
    with pytest.raises(InputError, match=f'bad.json: .*{message}'):
        RewardMachine.load('bad.json')
