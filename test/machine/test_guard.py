import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from machine_strategies import AWKWARD, LABELS, PLAIN, guards
from rm_learning import Guard, InputError

FORMULAS = st.recursive(
    st.sampled_from(PLAIN).map(lambda name: (name, {x for x in LABELS if name in x})),
    lambda inner: st.one_of(
        inner.map(lambda f: (f'!{f[0]}', set(LABELS) - f[1])),
        st.tuples(inner, inner).map(lambda f: (f'({f[0][0]} & {f[1][0]})', f[0][1] & f[1][1])),
        st.tuples(inner, inner).map(lambda f: (f'({f[0][0]}|{f[1][0]})', f[0][1] | f[1][1])),
    ),
    max_leaves=8,
)


@given(FORMULAS)
def test_a_guard_holds_where_its_formula_does(formula):
    text, models = formula
    assert set(filter(Guard.parse(text).holds, LABELS)) == models


def test_and_binds_tighter_than_or_also_under_negation():
    assert Guard.parse('c | !b & a') == Guard.parse('(a & !b) | c')
    assert Guard.parse('!(c | b & a)') == Guard.parse('!c & !b | !c & !a')


@given(guards(AWKWARD))
def test_any_names_round_trip(guard):
    assert Guard.parse(str(guard)) == guard


@given(st.text('ab!&|() "\\u', max_size=12))
def test_any_text_parses_or_is_refused_clearly(text):
    with contextlib.suppress(InputError):
        assert Guard.parse(str(Guard.parse(text))) == Guard.parse(text)


@pytest.mark.parametrize(
    ('text', 'message'),
    [
        ('a &', 'expected a proposition, found the end'),
        ('a b', "expected & or |, found 'b'"),
        ('(a', 'closing bracket'),
        ('(' * 99 + 'a' + ')' * 99, 'limit of 32'),
        (' & '.join(f'(a{i} | b{i})' for i in range(40)), 'limit of 10,000 terms'),
    ],
)
def test_errors_name_the_cause(text, message):
    with pytest.raises(InputError, match=message):
        Guard.parse(text)
