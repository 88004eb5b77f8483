import csv
import json
import tracemalloc
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rm_learning
from rm_learning.errors import InputError
from rm_learning.experiments.plots.series import Curve, quartiles, read_series
from rm_learning.experiments.plots.tables import read_table, write_table

HEADER = 'world,method,seed,step,value,reward\n'
VALUES = {0: (0.96, 0.5, 1), 1: (0, 0.95, 1), 2: (1, 1, 0.4)}
TABLE = HEADER + ''.join(
    f'café,mine,{seed},{100 * (index + 1)},{value},{seed}\n'
    for seed, values in VALUES.items()
    for index, value in enumerate(values)
)


def rows_of(text):
    Path('table.csv').write_bytes(text.encode())
    return rm_learning.plot('table.csv', out=False).rows


def test_a_run_that_ends_below_optimal_counts_against_the_median():
    [row] = rows_of(TABLE)
    assert (row['steps_to_optimal'], row['optimal_runs'], row['value']) == (300, 2, 1)
    assert row['reward'] == 100
    rows_of(TABLE + 'café,mine,3,100,0,0\n')
    assert 'never' in str(rm_learning.plot('table.csv', out=False))


def test_quartiles_are_over_the_steps_that_all_runs_span():
    rows_of(TABLE + 'café,mine,3,150,0,0\ncafé,mine,3,250,1,0\n')
    [curves] = read_series(['table.csv']).values()
    steps, (low, middle, high) = quartiles(curves, 'value')
    assert steps.tolist() == [150, 200, 250]
    assert middle.tolist() == pytest.approx([0.48, 0.725, 0.975])
    assert (low[0], high[0]) == pytest.approx((0, 0.97))


@pytest.mark.parametrize(
    'resave',
    [
        lambda text: '\ufeff' + text.replace('\n', '\r\n'),
        lambda text: '\n' + text.replace('\n', '\n,,,\n'),
        lambda text: text.replace(',', ', ').replace('world', 'World'),
        lambda text: text.replace(',', ';').replace('é', 'e\u0301', 1),
        lambda text: '\ufeff' + text.replace(',', '\t'),
        lambda text: 'My results, so far\n\n' + text,
        lambda text: 'sep=;\n' + text.replace(',', ';').replace('.', ','),
        lambda text: text.replace(',1,', ',1.0,', 1),
        lambda text: HEADER + ''.join(reversed(text.splitlines(keepends=True)[1:])),
    ],
)
def test_a_table_saved_another_way_gives_the_same_summary(resave):
    assert rows_of(resave(TABLE)) == rows_of(TABLE)


@pytest.mark.parametrize(
    ('text', 'message'),
    [
        ('', 'should name the columns'),
        (TABLE.replace('step', 'time'), "with method, seed, step among them; found 'world,"),
        (TABLE.replace('reward', 'value'), "should name the column 'value' once"),
        (HEADER + 'w,m,0,1.05.2024,1,1', 'table.csv:2: step: should be a number'),
        (HEADER + 'w,m,0,"1,200",1,1', r"table.csv:2: step: '1,200' could be 1.2 or 1200"),
        (HEADER + 'w,m,0,1,inf,1', 'table.csv:2: value: should be a number'),
        (HEADER + 'w,m,0,1,0,5,1', 'table.csv:2: more cells'),
        (HEADER + 'w,m,0,,1,1', 'table.csv:2: a row needs'),
        (HEADER + 'w,m,0,1,1,1\n' * 2, 'table.csv:3: step 1 of this run is given twice'),
        (HEADER + 'w' * 200_000, 'table.csv:2: bad CSV'),
        (HEADER, 'no finished run'),
        (HEADER + ''.join(f'w,m{n},0,1,1,1\n' for n in range(33)), 'at most .* 32 lines'),
    ],
    ids=range(12),
)
def test_a_faulty_table_is_refused_with_its_place(text, message):
    Path('table.csv').write_text(text)
    with pytest.raises(InputError, match=message):
        rm_learning.plot('table.csv')


@given(st.text('01,.-\n"em ', max_size=30))
def test_any_table_gives_a_summary_or_a_message(tmp_path_factory, body):
    path = tmp_path_factory.getbasetemp() / 'fuzzed.csv'
    path.write_text('method,seed,step,value\n' + body)
    try:
        summary = rm_learning.plot(path, out=False)
    except InputError as error:
        assert 'fuzzed.csv' in str(error)  # noqa: PT017
    else:
        assert len(str(summary).splitlines()) == 2 + len(summary.rows)


@given(st.text('=+-@\'", \t\r\naé', min_size=1).filter(lambda text: text == text.rstrip()))
def test_text_survives_a_table_and_is_never_a_formula(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / 'text.csv'
    write_table(path, ['name', 'number'], [[text, -1.5]])
    [row] = read_table(path, ['name'])
    assert (row.text('name'), row.number('number')) == (text, -1.5)
    with path.open(newline='', encoding='utf-8') as stream:
        assert list(csv.reader(stream))[1][0][0] not in '=+-@\t\r'


def test_names_stay_text_in_a_picture(cli):
    names = [r'$\frac{$', '_hidden', '<b>&amp; 機械', 'a|b']
    rows = [[name, name, 0, step, 0.5] for name in names for step in (1, 2)]
    write_table(Path('t.csv'), ['world', 'method', 'seed', 'step', 'value'], rows)
    done = cli('plot', 't.csv', '--out', 'picture.svg', '--title', '$5 or $6')
    shown = list(ElementTree.parse('picture.svg').getroot().itertext())
    assert [shown.count(name) for name in [*names, '$5 or $6']] == [2, 2, 2, 2, 1]
    assert r'| a\|b ' in done.stdout


def test_run_folders_pool_their_seeds_and_a_repeated_seed_splits_them(cli):
    for folder, seed, steps in ('a', 0, 30), ('b', 1, 30), ('c', 0, 900):
        rm_learning.train('vehicle', method='q', steps=steps, seed=seed, out=folder)
    pooled = json.loads(cli('plot', 'a', 'b', 'a/', '--json').stdout)
    assert [(row['runs'], row['seconds'] > 0) for row in pooled['summary']] == [(2, True)]
    assert Path(pooled['picture']).read_bytes().startswith(b'\x89PNG')
    split = rm_learning.plot(['a', 'c'], 'states.pdf', metric='states', methods='q')
    assert [row['variant'] for row in split.rows] == ['(a)', '(c)']


@pytest.mark.parametrize(
    ('arguments', 'message'),
    [
        (['--metric', 'valeu'], "did you mean 'value'"),
        (['--metric', 'success'], 'no finished run has a success'),
        (['--method', 'mien'], "did you mean 'mine'"),
        (['--out', 'table.csv'], 'must end in .png'),
        (['absent'], 'absent: No such file'),
    ],
)
def test_bad_arguments_get_a_message(cli, arguments, message):
    rows_of(TABLE)
    assert message in cli('plot', 'table.csv', *arguments).stderr
    assert Path('table.csv').read_text(encoding='utf-8') == TABLE


@pytest.mark.parametrize(
    ('rows', 'steps', 'value'),
    [
        ('m;0;1.000;0,5\nm;0;2.000;1', 2000, 1),
        ('m;0;2.000;0\nm;0;1.000.000;1,000', 1e6, 1),
        ('m;0;2,000;0.5\nm;0;3,000;1.000', 3000, 1),
        ("m;0;1\u202f000;50%\nm;0;2'000;95,5 %", 2000, 0.955),
        ('m;0;1,5E+03;\u22120,25', 1500, -0.25),
        ('m;0;100.000;#N/A\nm;0;1000.000;1', 1000, 1),
        ('m,0,"1,200",0.5', 1200, 0.5),
        ('m,0,5,1.000', 5, 1),
    ],
)
def test_a_spreadsheets_numbers_are_read(rows, steps, value):
    [row] = rows_of('method,seed,step,value\n'.replace(',', rows[1]) + rows)
    assert (row['steps'], row['value']) == (steps, value)


@pytest.mark.parametrize(
    'rows',
    [
        'm;0;2.000;1', 'm\t0\t2,000\t1', 'm,0,2.000,1', 'm;0;2.000;0.5', 'm;0;2,000;0,5',
        'm;0;5;1.000', 'm;0;1;1.000\nm;0;2;0,5\nm;0;3;0.5',
    ],
)  # fmt: skip
def test_a_number_that_could_be_two_is_refused(rows):
    with pytest.raises(InputError, match=r'table.csv:2: .* could be \d or \d000'):
        rows_of('method,seed,step,value\n'.replace(',', rows[1]) + rows)


@given(
    st.lists(st.integers(1, 3_000_000), min_size=1, max_size=3, unique=True),
    st.integers(-5_000_000, 5_000_000),
    st.sampled_from(['.,', ',.', ', ', ".'"]),
    st.sampled_from(['.0f', '.3f', ',.0f', ',.2f', ',.3f']),
    st.sampled_from(['.3f', ',.3f', '.4f', '.6E']),
    st.sampled_from(';\t'),
)
def test_a_number_is_never_misread(tmp_path_factory, steps, thousandths, marks, whole, real, gap):
    path, local = tmp_path_factory.getbasetemp() / 'local.csv', str.maketrans('.,', marks)
    rows = [f'm;0;{step:{whole}};{thousandths / 1000:{real}}'.translate(local) for step in steps]
    path.write_text('\n'.join(['method;seed;step;value', *rows]).replace(';', gap))
    try:
        [row] = rm_learning.plot(path, out=False).rows
    except InputError as error:
        assert 'could be' in str(error)  # noqa: PT017
    else:
        assert (row['steps'], row['value']) == (max(steps), pytest.approx(thousandths / 1000))


@given(st.lists(st.dictionaries(st.integers(1, 9), st.integers(0, 3)), min_size=1, max_size=6))
def test_quartiles_are_those_of_each_runs_latest_value(runs):
    runs = [{0: 1, **run, 10: 2} for run in runs]
    curves = [Curve({step: [value] for step, value in run.items()}) for run in runs]
    steps, found = quartiles(curves, 'value')
    held = [[run[max(s for s in run if s <= step)] for step in steps] for run in runs]
    assert found == pytest.approx(np.percentile(held, [25, 50, 75], axis=0))


def test_memory_is_linear_when_seeds_have_different_steps():
    def peak(seeds):
        curves = [Curve({n * seeds + seed: [n] for n in range(20)}) for seed in range(seeds)]
        tracemalloc.start()
        try:
            quartiles(curves, 'value')
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(400) < 6 * peak(100)


@pytest.mark.parametrize('title', [r'costs $\frac{$ and $^$', r'\$1 <b> 100%_{', '$x$ ' * 40])
def test_a_title_is_text(title):
    rows_of(TABLE)
    rm_learning.plot('table.csv', 'picture.svg', title=title)
    assert title.strip() in ' '.join(
        ' '.join(ElementTree.parse('picture.svg').getroot().itertext()).split()
    )
