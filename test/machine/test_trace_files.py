import contextlib
import gzip
import json
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from machine_strategies import AWKWARD, traces
from rm_learning import InputError, Trace, load_traces, save_traces
from rm_learning.machine.trace_files import format_trace, parse_traces

LINE = '{"labels": [["café"], []], "rewards": [0, 1]}'
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=2),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.just('k'), inner),
    max_leaves=5,
)
KEYS = ['rewards', 'terminated', 'initial_label', 'observations', 'actions', 'version']


@given(
    st.lists(traces(AWKWARD), min_size=1, max_size=3), st.sampled_from(['t.jsonl', 't.jsonl.gz'])
)
@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
def test_traces_round_trip(sample, name):
    save_traces(sample, name)
    assert load_traces(name) == sample


def test_a_file_as_people_save_it_reads_like_a_clean_one():
    spelt_otherwise = LINE.replace('1]', '1.0], "note": 1')
    untidy = f'\ufeff{LINE}\r\n\r\n  {spelt_otherwise}'
    Path('t.jsonl').write_bytes(untidy.encode())
    loaded = load_traces('t.jsonl')
    assert loaded == [Trace.of([['café'], []], [0, 1])] * 2
    assert loaded[1].source == 't.jsonl:3'


@pytest.mark.parametrize(
    ('line', 'message'),
    [
        ('{"labels": [[]', 'not JSON'),
        ('{"labels": ' + '[' * 100_000, 'nested too deeply'),
        ('[1]', 'each line must be one episode'),
        ('{"lables": []}', '"labels"'),
        ('{"labels": ["a"]}', r'labels\[0\] should be a list of names'),
        ('{"labels": [[1]]}', 'proposition names'),
        ('{"labels": [[], []], "rewards": [1]}', '2 labels need 2 rewards, found 1'),
        ('{"labels": [[]], "rewards": []}', 'need 1 rewards, found 0'),
        ('{"labels": [[]], "rewards": ["1"]}', r'rewards\[0\] should be a number'),
        ('{"labels": [[]], "rewards": [NaN]}', 'finite'),
        ('{"labels": [], "terminated": "no"}', 'true or false'),
        ('{"labels": [], "version": 2}', 'format version 2'),
        (json.dumps({'labels': [[f'p{i}'] for i in range(2000)]}), 'limit of 1,024'),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_line_is_named(line, message):
    Path('t.jsonl').write_text(f'{LINE}\n{line}\n', encoding='utf-8')
    with pytest.raises(InputError, match=f't.jsonl:2: .*{message}'):
        load_traces('t.jsonl')


@pytest.mark.parametrize(
    ('name', 'data', 'message'),
    [
        ('t.jsonl', b'\n', 'holds no episode'),
        ('t.jsonl', LINE.encode('utf-16'), 'not UTF-8'),
        ('t.jsonl.gz', gzip.compress(LINE.encode())[:-9], 'ended before'),
        ('t.jsonl.gz', gzip.compress(b'')[:10] + b'\xff' * 9, 'damaged gzip'),
    ],
    ids=['empty', 'utf-16', 'cut', 'damaged'],
)
def test_an_unreadable_file_is_named(name, data, message):
    Path(name).write_bytes(data)
    with pytest.raises(InputError, match=f'{name}: .*{message}'):
        load_traces(name)


@given(
    st.fixed_dictionaries({'labels': st.just([['a']]) | JSON}, optional=dict.fromkeys(KEYS, JSON))
)
@settings(max_examples=400)
def test_any_json_is_read_or_refused_clearly(episode):
    with contextlib.suppress(InputError):
        (trace,) = parse_traces([json.dumps(episode)], 'fuzz')
        assert next(parse_traces([format_trace(trace)], 'again')).labels == trace.labels


def test_two_spellings_of_an_accent_are_one_proposition():
    (trace,) = parse_traces(['{"labels": [["caf\u00e9"], ["cafe\u0301"]]}'], 't')
    assert trace.labels == ({'café'}, {'café'})


def test_a_json_array_over_several_lines_is_told_to_be_one_episode_a_line():
    with pytest.raises(InputError, match='t:1: each line must be one episode'):
        list(parse_traces(['[', LINE, ']'], 't'))


@pytest.mark.parametrize('name', ['cut.jsonl', 'cut.jsonl.gz'])
def test_a_file_cut_short_gives_its_whole_episodes_and_says_so(name):
    traces = [Trace.of([[f'é{n}']] * 9, range(n, n + 9)) for n in range(600)]
    save_traces(traces, name)
    Path(name).write_bytes(Path(name).read_bytes()[:-50])
    with pytest.warns(UserWarning, match=r'cut short: \d+ episodes are whole'):
        kept = load_traces(name)
    assert 500 < len(kept) < 600
    assert kept == traces[: len(kept)]
