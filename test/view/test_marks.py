"""Verdicts go into an outcomes file as its owner wrote it, and every command reads them."""

import json
from pathlib import Path

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rm_learning
from bag_making import detector_file, labelled, write_mcap
from rm_learning import InputError, Trace, save_traces
from rm_learning.experiments.pages import judged
from rm_learning.experiments.pages.opening import open_subject
from rm_learning.experiments.pages.subject import Request
from rm_learning.experiments.snapshot import load_recording
from rm_learning.labeling.marking import save_marks
from rm_learning.labeling.outcomes import Outcomes, key_of

ROUNDS = 'names: {topic: /events}\nepisode: {ends_on: z}'


@pytest.mark.parametrize(
    ('name', 'before', 'after'),
    [
        ('o.csv', None, 'run,success\na,failure\nnew,success\n'),
        ('o.csv', 'a,1\nb,0', 'a,0\nb,0\nnew,1\n'),
        (
            'o.csv',
            '\ufeffT;;\r\n\r\nNotes;Result;Bag\r\n"x;\ny";PASS;a\r\n é ;fail; b\r\n',
            '\ufeffT;;\r\n\r\nNotes;Result;Bag\r\n"x;\ny";fail;a\r\n é ;fail; b\r\n;pass;new\r\n',
        ),
        ('o.tsv', 'bag\tsuccess\na\t\nb\tyes\n', 'bag\tsuccess\na\tno\nb\tyes\nnew\tyes\n'),
        (
            'o.yaml',
            '# Monday\na: success  # lucky\nb: [1, 0]\n',
            '# Monday\na: failure  # lucky\nb: [1, 0]\nnew: success\n',
        ),
        ('o.yaml', '# To do', '# To do\na: failure\nnew: success\n'),
        ('o.yaml', 'good: [a, b]  # sure\n', 'good: [b, new] # sure\nfailure:\n- a\n'),
    ],
)
def test_all_else_stays_as_it_was_typed(name, before, after):
    if before:
        Path(name).write_bytes(before.encode())
    save_marks(Path(name), {'a': False, 'new': True})
    assert Path(name).read_bytes().decode() == after


def test_a_workbook_is_changed_only_if_nothing_in_it_can_be_lost():
    book = openpyxl.Workbook()
    for row in ('notes', 'bag', 'success'), ('wet', 'a', 'yes'):
        book.active.append(row)
    book.save(path := Path('o.xlsx'))
    save_marks(path, {'a': False, '=b': True})
    rows = list(openpyxl.load_workbook(path).active.values)
    assert rows[1:] == [('wet', 'a', 'no'), (None, './=b', 'yes')]
    book.active['D1'] = '=1+1'
    book.save(path)
    before = path.read_bytes()
    with pytest.raises(InputError, match='formulas'):
        save_marks(path, {'a': False})
    assert path.read_bytes() == before


NAMES = ['a', '007', 'b/c d', '=1', 'x,"y"', 'true', 'é:2', '#3', 'success']


@settings(max_examples=30)
@given(
    st.sampled_from(['o.csv', 'o.yaml']),
    st.lists(st.tuples(st.sampled_from(NAMES), st.sampled_from([True, False, None])), max_size=8),
)
def test_the_file_gives_back_the_last_mark_of_each_run(name, marks):
    (path := Path(name)).unlink(missing_ok=True)
    for run, verdict in marks:
        save_marks(path, {run: verdict})
    wanted = {key_of(run): [float(v)] for run, v in dict(marks).items() if v is not None}
    assert Outcomes(path, to_fill=True).values == wanted


def mark(request, marks):
    subject = open_subject(request)
    subject.content()
    for name, verdict in marks.items():
        subject.marker().mark(name, verdict)
    return {each.name: each.trace.success for each in subject.content().episodes}


def test_marked_bags_keep_their_folders_verdicts_and_are_told_apart():
    for name, letters in ('good/run', 'az'), ('x/run', 'bz'), ('x/y/run', 'cz'), ('two', 'azbz'):
        write_mcap(f'bags/{name}.mcap', [(t, '/events', x) for t, x in enumerate(letters)])
    request = Request(Path('bags'), Path(detector_file(ROUNDS)))
    assert mark(request, {'x/run.mcap': False, 'two.mcap:1': True}) == {
        'two.mcap:0': None, 'two.mcap:1': True, 'good/run.mcap': True, 'x/run.mcap': False,
        'x/y/run.mcap': None,
    }  # fmt: skip
    traces = labelled(ROUNDS, 'bags', outcomes='bags/outcomes.csv').traces
    assert [(min(t.labels[0]), t.success) for t in traces] == [('b', 1), ('a', 1), ('b', 0)]


def test_the_runs_of_a_log_are_marked_by_name(cli):
    Path('log.csv').write_text('run,event,success\nr1,a,1\nr2,b,\nr3,c,0\n')
    marked = mark(Request(Path('log.csv')), {'log.csv/r2': True, 'log.csv/r1': False})
    assert list(marked.values()) == [False, True, False]
    told = cli('explain', 'F b', 'log.csv', '--json')
    assert 'using the verdicts in' in told.stderr
    assert [run['verdict'] for run in json.loads(told.stdout)['runs']] == [False, True, False]


def test_commands_take_the_marks_of_a_folder_of_bags_unless_it_has_rewards(cli):
    for name, letters in ('good/1', 'az'), ('good/2', 'bz'):
        write_mcap(f'bags/{name}.mcap', [(t, '/events', x) for t, x in enumerate(letters)])
    mark(Request(Path('bags'), Path(detector_file(ROUNDS))), {'good/2.mcap': False})
    for more, failures in ('', 1), ('\nreward: {proposition: a}', 0):
        done = cli('label', 'bags', '--detectors', detector_file(ROUNDS + more), '--json')
        assert json.loads(done.stdout)['failures'] == failures
        assert ('give it as --outcomes' in done.stderr) == bool(more)


def test_a_problem_of_many_bags_is_said_once(cli):
    for number in range(5):
        write_mcap(f'bags/{number}.mcap', [(0, '/events', 'a')])
    for command in 'report', 'infer':
        said = cli(command, 'bags').stderr
        assert said.count('needs a detector file') == said.count('0.mcap and 4 more') == 1


def test_the_episode_that_a_run_ends_in_is_no_failure():
    run = rm_learning.train('vehicle', method='q', steps=25, episode_limit=10, out='run')
    episodes = open_subject(Request(Path('run'))).content().episodes
    assert [each.under_way for each in episodes] == [False] * run.summary['episodes'] + [True]


def test_a_search_that_is_cut_short_says_so(monkeypatch):
    monkeypatch.setattr(judged, '_UNHURRIED_STEPS', 0)
    monkeypatch.setattr(judged, '_SEARCH_SECONDS', 0)
    save_traces([Trace.of('ab', success=True), Trace.of('ba', success=False)] * 5, 'runs.jsonl')
    (machine,) = open_subject(Request(Path('runs.jsonl'))).content().machines
    assert 'searches for longer' in machine.notes[-1]


def lesson(*words):
    moves = ((Trace.of(w).labels, (0,) * len(w), (0,) * (len(w) + 1)) for w in words)
    traces = [Trace(w, actions=a, observations=o, success=True) for w, a, o in moves]
    save_traces(traces, 'shown/traces.jsonl')


def test_practice_starts_from_a_lesson_as_it_was_marked():
    lesson('ab', 'b')
    mark(Request(Path('shown')), {'traces.jsonl:2': False})
    assert [trace.success for trace in load_recording('shown')] == [True, False]


def test_the_episode_after_a_discarded_one_does_not_get_its_verdict():
    lesson('ab', 'b')
    subject = open_subject(Request(Path('shown')))
    subject.content()
    subject.marker().mark('traces.jsonl:2', False)
    lesson('ab', 'aab')
    assert [each.trace.success for each in subject.content().episodes] == [True, True]
