import json
from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rm_learning
from rm_learning import InputError, RewardMachine
from rm_learning.experiments.sweeps.attachments import Attachments

NAMES = 'abc'
LABELS = [frozenset(n for n, on in zip(NAMES, bits, strict=True) if on)
          for bits in product((0, 1), repeat=3)]  # fmt: skip
formulas = st.recursive(
    st.sampled_from([*NAMES, *NAMES, 'true', 'false']),
    lambda inner: (
        st.tuples(st.sampled_from('!XFG'), inner)
        | st.tuples(st.sampled_from(['&', '|', 'U', '->', '<->']), inner, inner)
    ),
    max_leaves=7,
)
episodes = st.lists(st.lists(st.sampled_from(LABELS), min_size=1, max_size=7), min_size=5)


def spelt(formula):
    if isinstance(formula, str):
        return formula
    operator, *operands = formula
    texts = [f'({spelt(operand)})' for operand in operands]
    return operator + texts[0] if len(texts) == 1 else f' {operator} '.join(texts)


def holds(formula, labels):
    """The textbook meaning on a finite trace."""
    if isinstance(formula, str):
        return formula == 'true' or formula in labels[0]
    operator, p, q = formula[0], formula[1], formula[-1]
    rests = [labels[step:] for step in range(len(labels))]
    return {
        '!': lambda: not holds(p, labels),
        'X': lambda: len(labels) > 1 and holds(p, labels[1:]),
        'F': lambda: any(holds(p, rest) for rest in rests),
        'G': lambda: all(holds(p, rest) for rest in rests),
        '&': lambda: holds(p, labels) and holds(q, labels),
        '|': lambda: holds(p, labels) or holds(q, labels),
        '->': lambda: not holds(p, labels) or holds(q, labels),
        '<->': lambda: holds(p, labels) == holds(q, labels),
        'U': lambda: any(
            holds(q, rest) and all(holds(p, earlier) for earlier in rests[:step])
            for step, rest in enumerate(rests)
        ),
    }[operator]()


@settings(max_examples=150, derandomize=True, deadline=None)
@given(formulas, episodes)
def test_a_machine_means_what_its_formula_does(formula, sample):
    machine = RewardMachine.from_formula(spelt(formula))
    for labels in sample:
        truth = holds(formula, labels)
        assert sum(machine.run(labels)) == truth
        assert machine.accepts(labels) == truth
        status = machine.explain(labels).status
        assert (status == 'succeeded') == truth
        if status == 'spoilt':
            assert not any(holds(formula, labels + more) for more in sample)
        if machine.ends(machine.state_after(labels[:-1]), labels[-1]):
            assert all(holds(formula, labels + more) == truth for more in sample)


def test_explain_finds_a_way_on_that_needs_two_things_at_once():
    machine = RewardMachine.from_formula('F(a & b) & G(a <-> b)')
    assert machine.explain([set()]).needs == ('a with b',)
    assert machine.explain([set(), {'a'}]).status == 'spoilt'


@pytest.mark.parametrize(
    ('plain', 'bracketed'),
    [
        ('F a & b', '(F a) & b'),
        ('!a U b & c', '((!a) U b) & c'),
        ('a U b U c', 'a U (b U c)'),
        ('a || b && X c', 'a | (b & X c)'),
        ('a->b->X c', 'a -> (b -> X c)'),
        ('GF a\n<-> b | c', '(G(F(a))) <-> (b | c)'),
    ],
)
def test_operators_bind_as_usual(plain, bracketed):
    assert RewardMachine.from_formula(plain) == RewardMachine.from_formula(bracketed)


def test_names_may_be_anything_in_quotes():
    machine = RewardMachine.from_formula('F("F" & "a b" & Fridge & door-1.open & café)')
    assert machine.propositions == {'F', 'a b', 'Fridge', 'door-1.open', 'café'}


def test_the_machine_is_the_smallest_and_its_guards_are_short():
    machine = RewardMachine.from_formula('F(a | b) & F(b | a) & (F c | !F c)')
    assert [(str(edge.guard), *edge.outcome) for edge in machine.edges] == [('a | b', 1, 1, True)]
    chain = ''.join(f'F(p{n} & X ' for n in range(40)) + 'F last' + ')' * 40
    assert len(RewardMachine.from_formula(chain)) == 42
    assert len(RewardMachine.from_formula(' & '.join(f'F p{n}' for n in range(8)))) == 256


@pytest.mark.parametrize(
    ('text', 'character'),
    [('', 1), ('F(a & )', 7), ('F(a', 4), ('a b', 3), ('a ) b', 3), ('a U U', 5), ('a & Fb', 5),
     ('F "a', 3), ('F ""', 3), ('a $ b', 3), ('F(a & G)', 8), ('a & ' * 30 + '%', 121)],
)  # fmt: skip
def test_an_error_points_at_the_character(text, character):
    with pytest.raises(InputError, match=f'character {character}:') as caught:
        RewardMachine.from_formula(text)
    *_, shown, pointer = str(caught.value).split('\n')
    assert shown[len(pointer) - 1 :] == text[character - 1 :]


@pytest.mark.parametrize(
    ('text', 'limit'),
    [
        ('a' * 10**6, '10,000 characters'),
        ('!' * 5000 + 'a', '256 names'),
        ('(' * 5000, 'limit of 64'),
        (' & '.join(f'F p{n}' for n in range(40)), '150,000 cases'),
        (' <-> '.join(f'p{n}' for n in range(128)), '150,000 cases'),
        ('F(a & ' + 'X ' * 30 + 'b)', '1,000 states'),
    ],
    ids=range(6),
)
def test_a_formula_that_is_too_large_is_refused(text, limit):
    with pytest.raises(InputError, match=limit):
        RewardMachine.from_formula(text)


def test_a_formula_stands_wherever_a_machine_is_named(tmp_path):
    formula = 'F(a & X F b) & G !c'
    machine = RewardMachine.from_formula(formula)
    assert RewardMachine.load(formula) == machine
    task = {'map': 'Sabc', 'legend': {name: name for name in NAMES}, 'machine': formula}
    (tmp_path / 'task.yaml').write_text(json.dumps({**task, 'episode_steps': 20}))
    run = rm_learning.train(
        tmp_path / 'task.yaml', method='qrm', machine=formula, steps=50, out=tmp_path / 'run'
    )
    assert run.machine == machine
    assert rm_learning.train(None, out=run.folder, resume=True, steps=60).machine == machine


def test_a_file_wins_over_a_formula_and_a_missing_file_is_no_formula(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    RewardMachine(3).save('F a/machine.json')
    assert len(RewardMachine.load('F a')) == 3
    for name in ('coffee', 'a & b.json', 'runs/a & b', 'my run (2)'):
        with pytest.raises(InputError, match=r'(?i)no such file'):
            RewardMachine.load(name)


def test_a_sweep_takes_formulas_in_settings_and_in_task_files(tmp_path):
    task = {'map': 'Sab', 'legend': {'a': 'a', 'b': 'b'}, 'machine': 'F(b & X F a)'}
    (tmp_path / 'task.yaml').write_text(json.dumps(task))
    attachments = Attachments(tmp_path)
    given = {'world': 'task.yaml', 'machine': 'F "a/b"'}
    assert attachments.located(given)[0]['machine'] == given['machine']
    assert list(attachments.digests(given)) == ['world content']
    assert attachments.archive()
