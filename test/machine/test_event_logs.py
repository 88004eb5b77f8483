from datetime import datetime
from pathlib import Path

import openpyxl
import pytest

from rm_learning import InputError, Trace, load_traces
from rm_learning.machine.formats.event_log import load_event_log

RUNS = [Trace.of(['pick', 'place'], success=True), Trace.of(['place'], success=False)]


def load(text, **columns):
    Path('log.csv').write_bytes(text.replace('/ ', '\n').encode())
    return [run.trace for run in load_event_log('log.csv', columns)]


@pytest.mark.parametrize(
    'text',
    [
        'run,event,success/ 1,pick,1/ 2,place,0/ 1,place,1',
        'run,event,success/ 1,pick,/ 1,place,yes/ 2,place,FALSE',
        'run,event,success/ 1,pick,0/ 1,place,1.0/ 2,place,0',
        'run,event,success/ 1,pick,ok/ ,place,/ 2,place,failed',
        'run,event,outcome/ 1,pick/ 1,place/ 2,place/ 1,,success/ 2,,failure/ Total,,1',
        'episode,event,reward/ 1,pick,1/ 1,place,1/ 2,place,0',
        (
            '\ufeffLog of trials;;\r/ \r/  Run ID ; Time (s);Event Name;Success\r/ '
            'A;10,5; Place ;1\r/ A;9,75;pick;1\r/ ;;;\r/ B;3;place;0\r/ '
        ),
        (
            'case:concept:name\tconcept:name\ttime:timestamp\toutcome/ '
            'a\tplace\t2024-03-01T10:00:00Z\tpass/ a\tpick\t2024-03-01T10:30:00+01:00\tpass/ '
            'b\tplace\t2024-03-01T09:00:00Z\tfail'
        ),
        (
            'case,date,time,event_id,event,success/ 1,01/02/2024,00:00:05,7,place,1/ '
            '1,31/01/2024,23:59:58,8,pick,1/ 2,31/01/2024,12:00:00,9,place,0'
        ),
        'run,t,event,success/ 1,5,place,1/ 1,5,pick,1/ 1,2,,1/ run,t,event,success/ 2,1,place,0',
    ],
)
def test_a_log_reads_the_same_however_it_was_saved(text):
    traces = load(text)
    assert [[x.casefold() for label in t.labels for x in label] for t in traces] == [
        ['pick', 'place'], ['place'],
    ]  # fmt: skip
    assert [(t.success, t.rewards) for t in traces] == [(True, ()), (False, ())]


def test_rewards_come_with_their_events():
    traces = load('episode;event;reward/ 1;coffee;/ 1;office;0,5/ 2;office;0')
    assert traces == [Trace.of(['coffee', 'office'], [0, 0.5]), Trace.of(['office'], [0])]


def test_columns_can_be_given():
    text = 'job,what,event,fine/ 1,pick,x,1/ 1,place,x,1/ 2,place,x,0'
    assert load(text, event='What', success='fine') == RUNS


def test_a_workbook_may_have_a_run_on_each_sheet():
    book = openpyxl.Workbook()
    book.active.append(['Notes on the trials'])
    for name, rows in ('a', [(9, 'place', True), (8, 'pick')]), ('b', [(1, 'place', False)]):
        sheet = book.create_sheet(name)
        sheet.append([None, 'Time', 'Event', 'Success'])
        for second, *rest in rows:
            sheet.append([None, datetime(2024, 3, 1, 10, 0, second), *rest])
    book.save('log.xlsx')
    assert load_traces('log.xlsx') == RUNS
    assert load_event_log('log.xlsx')[0].times[0] == '2024-03-01 10:00:08'
    Path('log.xlsx').write_bytes(Path('log.xlsx').read_bytes()[:500])
    with pytest.raises(InputError, match='cannot be read as a workbook'):
        load_traces('log.xlsx')


@pytest.mark.parametrize(
    ('text', 'message'),
    [
        ('', 'log.csv: holds no event'),
        ('run,event', 'log.csv: holds no event'),
        ('run,what/ 1,a', "log.csv:1: no column of events, 'event', among run, what"),
        ('run,episode,event/ 1,1,a', "both 'run' and 'episode' could hold the run"),
        ('run,event/ 1,a/ 1,b/ ,c', 'log.csv:4: the run is blank'),
        ('time,event/ 1,5,a', 'log.csv:2: 3 cells under 2 titles'),
        ('time,event/ 1,a/ soon,b', "log.csv:3: the time 'soon' is not a time"),
        ('time,event/ 01/02/2024,a/ 02/01/2024,b', 'can be read in two ways'),
        ('time,event/ 23:59:58,a/ 00:00:02,b', 'seems to pass midnight'),
        ('event;reward/ a;1,250/ b;0', 'may be 1250 or 1.25'),
        ('event,success/ a,perhaps', "log.csv:2: 'perhaps' is no verdict"),
        ('event,success/ a,1/ b,0', 'log.csv:3: this row calls its run a failure'),
    ],
)
def test_an_ambiguous_log_is_refused_with_the_reason(text, message):
    with pytest.raises(InputError, match=message):
        load(text)
