"""Which files are one recording."""

import shutil
from pathlib import Path

import pytest

from bag_making import labelled, told, words, write_bag, write_mcap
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
    part('run/later.mcap', 3, 'def')
    part('run/other.mcap', 900, 'xyz')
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
