"""Which files are one recording."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from uuid import uuid4

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rosbags import rosbag1

from bag_making import STORE, labelled, told, words, write_bag, write_mcap
from rm_learning.labeling import is_bag

NAMES = 'names: {topic: /events}'


def part(name, start, letters='abc'):
    rows = [(start + n, '/events', letter) for n, letter in enumerate(letters)]
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    return (write_bag if name.endswith('.bag') else write_mcap)(name, rows)


def stories(*paths):
    return [''.join(words(trace.labels)) for trace in labelled(NAMES, *paths).traces]


@pytest.mark.parametrize('apart', [0, 0.5, 40, 600])
@pytest.mark.parametrize(
    'name', ['all/trial_{}.mcap', 'trial/trial_{}.mcap', 'trial/trial_{}.bag']
)
def test_separate_trials_are_never_joined(name, apart):
    files = [part(name.format(number), number * apart) for number in (0, 1, 3, 4)]
    assert stories(files[0].parent) == stories(*files) == ['abc'] * 4


@pytest.mark.parametrize(
    'names',
    [
        ['run_0.mcap', 'run_1.mcap', 'run_2.mcap'],
        ['run_9.bag', 'run_10.bag', 'run_11.bag.active'],
        ['z.mcap', 'y.mcap', 'x.mcap'],
        ['demo_0.mcap', 'demo_1.mcap', 'demo_2.mcap'],
        [f'go_2026-01-01-10-0{n}-00_{n}.bag' for n in range(3)],
    ],
)
def test_parts_are_joined_in_order_of_time_whatever_their_names(names):
    for start, name, letters in zip((0, 3, 6), names, ('abc', 'def', 'ghi'), strict=True):
        part(f'copied/{name.removesuffix(".active")}', start, letters).rename(f'copied/{name}')
    assert stories('copied') == stories(*Path('copied').iterdir()) == ['abcdefghi']


def test_two_split_trials_of_a_simulation_in_one_folder_stay_two():
    for name, letters in ('first', 'abcdef'), ('second', 'uvwxyz'):
        part(f'sim/{name}_0.mcap', 0, letters[:3])
        part(f'sim/{name}_1.mcap', 3, letters[3:])
    assert stories('sim') == ['abcdef', 'uvwxyz']


def test_parts_that_overlap_a_little_are_one_episode():
    part('run/run_0.mcap', 0, 'abcdef')
    part('run/run_1.mcap', 4.7, 'ghi')
    assert stories('run') == ['abcdef ghi']


def test_a_stray_trial_in_a_bags_folder_is_a_bag_of_its_own():
    write_bag('run', [(t, '/events', letter) for t, letter in enumerate('abc')])
    part('run/run_1.mcap', 3, 'def')
    part('run/other.mcap', 6, 'xyz')
    assert stories('run') == ['abcdef', 'xyz']


def test_bags_are_found_at_any_depth_and_once_each():
    part('disk/2026/may/one.mcap', 0, 'a')
    Path('disk/2026/june/robot').mkdir(parents=True)
    write_bag('disk/2026/june/robot/two', [(0, '/events', 'b')])
    Path('disk/2026/loop').symlink_to('..')
    Path('disk/metadata.yaml').write_text('title: a data set')
    Path('disk/2026/may/._one.mcap').write_text('what macOS leaves on a stick')
    shutil.copytree('disk/2026/may', 'disk/.Trash')
    assert is_bag('disk/2026')
    assert stories('disk', 'disk/2026/may/one.mcap') == ['b', 'a']
    assert labelled(NAMES, 'disk').problems == []


@pytest.mark.parametrize(
    ('head', 'name'),
    [(b'\x1f\x8b\x08', 'gzip'), (b'#ROSRECORD V1.2\n', 'format 1'), (b'ULog\x01', 'PX4')],
)
def test_a_format_that_is_not_read_is_named(head, name):
    Path('flight.bag').write_bytes(head + bytes(50))
    result = labelled(NAMES, 'flight.bag')
    assert told(result, name)
    assert not told(result, 'damaged')


def test_a_recording_of_bursts_may_be_split_in_one_of_its_silences():
    for number in range(2):
        times = [40 * number + 20 * burst + n / 100 for burst in range(2) for n in range(30)]
        write_mcap(f'copy/run_{number}.mcap', [(time, '/events', 'a') for time in times])
    assert stories('copy') == ['a' * 120]


def stream(name, start):
    return write_mcap(name, [(start + n / 10, '/events', 'a') for n in range(20)])


@pytest.mark.parametrize(
    ('first', 'second', 'pause'),
    [
        ('trial_1', 'trial_2', 0.1),
        ('demo_0', 'demo_1', 1.5),
        ('run1', 'run2', 0.1),
        ('episode-7_0', 'episode-8_1', 0.1),
        ('good', 'bad', 0.1),
        ('left_0', 'right_0', 0.1),
        ('alice', 'bob', 0.18),
        ('run_0', 'run_1', 1.5),
    ],
)
def test_trials_that_are_close_in_time_are_told_apart_by_name_or_by_a_pause(first, second, pause):
    stream(f'all/{first}.mcap', 0)
    stream(f'all/{second}.mcap', 1.9 + pause)
    assert stories('all') == ['a' * 20] * 2


@pytest.mark.parametrize('storage', ['mcap', 'sqlite3'])
def test_a_files_own_metadata_outweighs_a_name_that_it_was_given_later(storage):
    Path('run').mkdir()
    for number, name in enumerate(['monday_0', 'tuesday_0']):
        bag = write_bag(name, [(3 * number + n, '/events', 'a') for n in range(3)], storage)
        (file,) = bag.glob(f'{name}.*')
        file.rename(f'run/run_{number}{file.suffix}')
    assert stories('run') == ['aaa'] * 2


def test_parts_that_list_each_other_are_joined_across_any_silence():
    Path('copy').mkdir()
    for number in range(2):
        bag = write_bag(f'go_{number}', [(500 * number, '/events', 'a')], 'sqlite3')
        file = next(bag.glob('*.db3')).rename(f'copy/{"xy"[number]}.db3')
        listed = ''.join(f'  - go_{n}.db3\n' for n in range(number + 1))
        with closing(sqlite3.connect(file)) as database, database:
            text = f'relative_file_paths:\n{listed}files:\n  - path: go_0.db3\n'
            database.execute('UPDATE metadata SET metadata = ?', [text])
    assert stories('copy') == ['aa']


def test_a_lost_part_is_noticed_where_the_number_comes_first():
    for number in 0, 1, 3:
        part(f'copy/{number}_run_2026_01_01-10_00_0{3 * number}.mcap', 3 * number)
    assert stories('copy') == ['abcabc']


def test_parts_of_one_message_each_go_by_their_names():
    for number, letter in enumerate('abc'):
        part(f'run/run_{number}.mcap', 30 * number, letter)
    assert stories('run') == ['abc']


def events(name, *rows):
    return write_mcap(name, [(time, '/events', word) for time, word in rows])


def streams_with_a_hole(folder, series):
    stream(f'{folder}/{series}_0.mcap', 0)
    stream(f'{folder}/{series}_1.mcap', 2.5)


def events_that_start_over(folder, series):
    events(f'{folder}/{series}_0.mcap', (0, 'a'), (1.3, 'b'), (4, 'c'))
    events(f'{folder}/{series}_1.mcap', (4.4, 'a'), (5, 'b'), (7.5, 'c'))


def events_with_a_long_silence(folder, series):
    events(f'{folder}/{series}_0.mcap', (0, 'a'), (1.3, 'b'), (2, 'c'))
    events(f'{folder}/{series}_1.mcap', (9, 'd'), (9.5, 'e'), (11, 'f'))


@pytest.mark.parametrize(
    ('make', 'folder', 'series'),
    [
        (streams_with_a_hole, 'renamed', 'run'),
        (streams_with_a_hole, 'renamed', 'demo'),
        (streams_with_a_hole, 'pick', 'pick'),
        (streams_with_a_hole, 'trial', 'trial'),
        (events_that_start_over, 'all', 'pick'),
        (events_that_start_over, 'all', 'demo'),
        (events_that_start_over, 'pick', 'pick'),
        (events_with_a_long_silence, 'renamed', 'run'),
    ],
)
def test_files_that_could_be_parts_or_trials_are_not_guessed_at(make, folder, series):
    make(f'disk/{folder}', series)
    part('disk/other/one.mcap', 0, 'z')
    result = labelled(NAMES, 'disk')
    assert [words(trace.labels) for trace in result.traces] == [['z']]
    assert told(result, f'{series}_1.mcap begins .*`loose_files: parts`')
    for answer, count in ('parts', 1), ('trials', 2):
        result = labelled(f'{NAMES}\nloose_files: {answer}', f'disk/{folder}')
        assert len(result.traces) == count
        assert not told(result, 'loose_files')


@pytest.mark.parametrize('repeated', [False, True])
def test_only_a_new_recorder_is_sent_a_latched_message_again(repeated):
    Path('all').mkdir()
    for number in range(2):
        with rosbag1.Writer(f'all/run_{number}.bag') as writer:
            kind, start = 'std_msgs/msg/String', 10**12 + number * 25 * 10**8
            fixed = writer.add_connection('/map', kind, typestore=STORE, latching=1)
            moving = writer.add_connection('/events', kind, typestore=STORE)
            data = STORE.serialize_ros1(STORE.types[kind]('a'), kind)
            if repeated or not number:
                writer.write(fixed, start, data)
            for n in range(20):
                writer.write(moving, start + n * 10**8, data)
    assert stories('all') == (['a' * 20] * 2 if repeated else ['a' * 40])


def test_numbered_files_that_lie_far_apart_are_not_split_in_silence():
    part('renamed/run_0.mcap', 0)
    part('renamed/run_1.mcap', 600)
    result = labelled(NAMES, 'renamed')
    assert len(result.traces) == 2
    assert told(result, 'does not follow on from run_0.mcap')
    assert len(labelled(f'{NAMES}\nloose_files: parts', 'renamed').traces) == 1


@given(st.lists(st.integers(11, 60), min_size=2, max_size=4), st.randoms(use_true_random=True))
@settings(max_examples=20, deadline=None)
def test_a_stream_is_one_recording_wherever_it_is_cut_and_whatever_the_names(sizes, random):
    folder, time = uuid4().hex, 0
    for number, size in enumerate(sizes):
        times = [time := time + random.uniform(0.018, 0.022) for _ in range(size)]
        events(f'{folder}/{"wxyz"[-number]}.mcap', *((each, 'a') for each in times))
    assert stories(folder) == ['a' * sum(sizes)]
