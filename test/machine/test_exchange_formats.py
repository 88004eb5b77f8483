import contextlib
import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from machine_strategies import AWKWARD, machines
from rm_learning import InputError, RewardMachine, infer, shortest_witness
from rm_learning.machine.formats.abbadingo import load_abbadingo

COFFEE = """0 # initial state
[2, 3] # terminal states
(0,0,'!f&!n',ConstantRewardFunction(0))
(0,1,'f&!n',ConstantRewardFunction(0))
(1,1,'!g&!n',ConstantRewardFunction(0))
(1,2,'g&!n',ConstantRewardFunction(1))
(2,0,'True',ConstantRewardFunction(5))
"""


def load(text):
    Path('f.txt').write_text(text, encoding='utf-8')
    return RewardMachine.load('f.txt')


def test_an_unmatched_label_ends_the_episode_and_pays_nothing():
    machine = load(COFFEE)
    assert machine.run(['f', '', 'g', 'g']) == (0, 0, 1, 0)
    assert machine.run(['f', 'n', 'g']) == (0, 0, 0)
    assert machine.ends(1, {'n'})
    assert machine.ends(1, {'g'})
    assert not machine.ends(0, {'g'})


def test_a_file_as_people_save_it_reads_the_same():
    typed = '\ufeff# my task\r\n\r\n' + COFFEE.replace('&', ' & ').replace('\n', ' \r\n')
    Path('task.TXT').write_bytes(typed.encode())
    assert RewardMachine.load('task.TXT') == load(COFFEE)


def test_the_older_dialect_stays_on_no_match_and_ends_on_a_reward_of_one():
    text = "0\n(0,1,'a',ConstantRewardFunction(0))\n(1,2,'b',ConstantRewardFunction(1))"
    machine = load(text)
    assert machine.run(['b', 'a', 'c', 'b']) == (0, 0, 0, 1)
    assert machine.ends(1, {'b'})


@settings(max_examples=150)
@given(machines() | machines(AWKWARD))
def test_machines_survive_the_text_format(machine):
    machine.save('f.txt')
    text = Path('f.txt').read_text(encoding='utf-8')
    again = load(text)
    assert shortest_witness(machine, again) is None
    assert len(again.minimised()) == len(machine.minimised())
    pairs = re.findall(r'^\((\d+,\d+),', text, re.MULTILINE)
    assert len(pairs) == len(set(pairs))  # The library would keep only one of two.


@pytest.mark.parametrize(
    ('text', 'message'),
    [
        ('', 'f.txt: holds no machine'),
        ('__import__("os")', 'f.txt:1: expected the initial state'),
        ('0\n[1', 'f.txt:2: expected the terminal states'),
        ("0\n[]\n\n(0,0,'a')", 'f.txt:4: expected an edge'),
        ("0\n[]\n(0,0,'a',RewardControl())", 'f.txt:3: RewardControl is no fixed reward'),
        ("0\n[]\n(0,0,'a&',ConstantRewardFunction(0))", 'f.txt:3: guard'),
        ("0\n[]\n(0,0,'a',ConstantRewardFunction(1e999))", 'f.txt:3: rewards must be finite'),
        ("0\n[]\n(0,0,'\\x',ConstantRewardFunction(0))", 'f.txt:3: '),
        ('0' + ' ' * 100_000 + 'x', 'f.txt:1: over the limit'),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_machine_file_names_the_line(text, message):
    with pytest.raises(InputError, match=re.escape(message)):
        load(text)


@settings(max_examples=300)
@given(
    st.integers(0, len(COFFEE)), st.integers(0, 3), st.text('()[],\'"#!&|-19e.\0\n²', max_size=3)
)
def test_a_damaged_machine_file_is_read_or_refused(at, cut, junk):
    with contextlib.suppress(InputError):
        assert len(load(COFFEE[:at] + junk + COFFEE[at + cut :])) >= 1


def test_abbadingo_words_give_a_machine_as_large_as_their_dfa():
    Path('even.txt').write_bytes(b'6 2\r\n1 0\r\n0 1 1\r\n\r\n1 2 1 1\n1 1 0\n0 2 1 0\n-1 1 0\n')
    traces = load_abbadingo('even.txt')
    assert [len(trace) for trace in traces] == [1, 2, 3, 2, 3]
    assert traces[2].source == 'even.txt:5'
    assert len(infer(traces, strict=True).machine) == 2


@pytest.mark.parametrize(
    ('text', 'message'),
    [
        ('', 'should start with'),
        ('2 2\n1 0', 'f.txt:1: promises 2 words, but 1 follow'),
        ('1 2\n1 2 0', 'f.txt:2: expected a class'),
        ('1 2\n² 0', 'f.txt:2: expected a class'),
        ('1 2\n1 1 end', 'rename it'),
        ('1 2\n? 1 0', 'no labelled word'),
        (f'1 2\n1 1001 {" ".join(map(str, range(1001)))}', 'limit of 1,000 symbols'),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_abbadingo_file_names_the_line(text, message):
    Path('f.txt').write_text(text, encoding='utf-8')
    with pytest.raises(InputError, match=re.escape(message)):
        load_abbadingo('f.txt')


def test_a_reward_may_be_a_bare_number():
    machine = load(
        "0 # start\n(0, 1, 'lever', -.5) # pulled\n(1, 2, 'exit', 1)\n(2, 2, 'True', 0)"
    )
    assert machine.run(['exit', 'lever', 'exit']) == (0, -0.5, 1)
