import json
import math
import re
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from xml.etree import ElementTree

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from rosbags.highlevel import AnyReader

from bag_making import (
    DEFINITIONS,
    STORE,
    amcl,
    battery,
    detector_file,
    make,
    plain,
    pose,
    scan,
    tags,
    told,
    transform,
    words,
    write_bag,
)
from rm_learning import InputError, load_traces
from rm_learning.labeling import is_bag, label_bags
from rm_learning.labeling.recording import STRING, BagWriter
from rm_learning.machine import Trace
from rm_learning.robot.protocol import LabelsMessage, StateMessage

ROBOT = """
propositions:
  bumped:    {topic: /bumper}                                     # a Bool
  charging:  {topic: /mode, field: data, equals: charging}
  low_power: {topic: /battery, field: percentage, below: 0.2}
  near_wall: {topic: /scan, field: ranges, below: 1.0}            # any valid reading
  parcel:    {topic: /tags, field: 'detections[].id', equals: 3}
  at_lab:    {topic: /amcl_pose, field: pose.pose.position, within: {center: [4.0, 7.5], radius: 0.5}}
step: {every: change}             # or a period in seconds, or 'action'
episode: {ends_on: charging}      # or a topic, or a timeout; without it, one episode per bag
reward: {topic: /reward}          # or a proposition, or a file of outcomes per bag
"""  # noqa: E501
EVENTS = 'names: {topic: /events}\nreward: {topic: /reward}\nepisode: {ends_on: c}\n'
EPISODE = Trace.of([['a'], ['b'], ['c']], [0, 0, 1], terminated=True)


def errand():
    """Header stamps mix zero, simulated and wall time."""
    rows = [(12.03, '/reward', 1.0), (3.5, '/bumper', True), (3.51, '/bumper', False)]
    for t in range(14):
        stamp = [0, 99 - t, 1_600_000_000][t % 3]
        rows += [
            (t, '/scan', scan([0.0, math.nan, math.inf, 0.5 if t == 2 else 2.0], stamp=stamp)),
            (t, '/battery', battery(0.15 if t >= 10 else 0.9, stamp)),
            (t, '/tags', tags(1, 3) if t == 5 else tags()),
            (t, '/amcl_pose', amcl(4.0, 7.4 if t == 8 else 0.0)),
            (t, '/mode', 'charging' if t >= 12 else 'driving'),
        ]
    return sorted(rows, key=lambda row: row[0])


def rounds(count, padding=0):
    rows = []
    for start in range(0, 3 * count, 3):
        rows += [(start + n, '/events', name) for n, name in enumerate('abc')]
        rows += [(start + 2.1, '/reward', 1.0), (start + 2.2, '/noise', 'x' * padding)]
    return rows


def label(*paths, text=EVENTS):
    return label_bags(paths, detector_file(text))


def split(folder, rows, size, first=0):
    """A bag with no metadata, in parts of `size` rows."""
    Path(folder).mkdir()
    for number, start in enumerate(range(0, len(rows), size), first):
        part = write_bag(f'part{number}', rows[start : start + size])
        shutil.move(part / f'{part.name}.mcap', f'{folder}/{folder}_{number}.mcap')
    return Path(folder)


def strip_definitions(bag):
    with closing(sqlite3.connect(next(bag.glob('*.db3')))) as database, database:
        database.execute('DELETE FROM message_definitions')
    return bag


@pytest.mark.parametrize(
    ('name', 'storage', 'compression'),
    [
        ('run', 'mcap', None),
        ('run', 'mcap', 'file'),
        ('run', 'mcap', 'message'),
        ('run', 'mcap', 'storage'),
        ('50% #1?', 'sqlite3', None),
        ('run', 'sqlite3', 'file'),
        ('run', 'sqlite3', 'message'),
        ('run.bag', None, None),
        ('run.bag', None, 'lz4'),
    ],
)
def test_every_format_gives_the_same_trace(name, storage, compression):
    if '?' in name:
        bag = write_bag('run', errand(), storage).rename(name)
    else:
        bag = write_bag(name, errand(), storage, compression)
    inner = [] if bag.is_file() else sorted(bag.iterdir())
    for path in bag, *inner:
        assert is_bag(path)
        result = label(path, text=ROBOT)
        assert result.problems == []
        (trace,) = result.traces
        assert words(trace.labels) == [
            'near_wall', '', 'bumped', '', 'parcel', '', 'at_lab', '', 'low_power',
            'charging low_power',
        ]  # fmt: skip
        assert (trace.rewards, trace.terminated) == ((0,) * 9 + (1,), True)


def test_is_bag_is_cheap_and_leaves_traces_and_run_folders_alone():
    write_bag('run/bag', rounds(1))
    assert is_bag('run')
    Path('run/traces.jsonl').touch()
    assert not is_bag('run')
    assert not is_bag('run/traces.jsonl')
    script = 'import sys, rm_learning.labeling; assert not {"numpy", "rosbags"} & set(sys.modules)'
    subprocess.run([sys.executable, '-c', script], check=True)


def test_parts_9_and_10_are_read_in_order_and_an_episode_crosses_them():
    bag = split('run', rounds(4), size=7, first=8)
    assert label(bag).traces == [EPISODE] * 4
    assert told(label(bag), 'no metadata.yaml; 3 files')
    assert label(*sorted(bag.iterdir())).traces == [EPISODE] * 4


def test_an_episode_that_lacks_a_part_is_not_learned_from():
    bag = split('run', rounds(4), size=3)
    (bag / 'run_1.mcap').unlink()
    result = label(bag)
    assert result.traces[1:] == [EPISODE] * 2
    assert told(result, 'cannot read run_1.mcap')
    assert told(result, 'after the loss are left out')


def test_a_folder_of_bags_is_several_bags_and_one_bad_bag_stops_nothing():
    Path('disk').mkdir()
    for name in 'run_1.bag', 'run_2.bag', 'other':
        write_bag(f'disk/{name}', rounds(1)[:2])
    Path('disk/broken.mcap').write_text('hello')
    Path('disk/empty.db3').touch()
    Path('nothing').mkdir()
    result = label('absent', 'nothing', write_bag('blank', []), 'disk', 'disk')
    assert [len(trace) for trace in result.traces] == [2, 2, 2]
    for pattern in (
        'absent: No such',
        'nothing: not a bag',
        'broken.mcap: not an',
        'is empty',
        'no messages',
    ):
        assert told(result, pattern)


@pytest.mark.parametrize(
    ('old', 'new', 'problem'),
    [
        ('storage_identifier: mcap', "storage_identifier: ''", None),
        ('run.mcap', 'old/name.mcap', None),
        ('rosbag2_bagfile_information', '[', 'metadata.yaml is damaged'),
        ('message_count: 6', 'message_count: 9', '/events has 6 of 9'),
    ],
)
def test_faulty_metadata_does_not_hide_the_messages(old, new, problem):
    metadata = write_bag('run', rounds(2)) / 'metadata.yaml'
    assert old in metadata.read_text()
    metadata.write_text(metadata.read_text().replace(old, new))
    result = label('run')
    assert result.traces == [EPISODE] * 2
    assert told(result, problem) if problem else not result.problems


@pytest.mark.parametrize(
    ('name', 'storage', 'compression'),
    [
        ('run', 'mcap', None),
        ('run', 'mcap', 'storage'),
        ('run', 'mcap', 'file'),
        ('run', 'sqlite3', None),
        ('run.bag', None, None),
    ],
)
def test_a_file_cut_by_power_loss_gives_what_is_readable_and_says_so(name, storage, compression):
    bag = write_bag(
        name, rounds(600, padding=500 if storage == 'sqlite3' else 2000), storage, compression
    )
    file = bag if bag.is_file() else next(bag.glob('run*'))
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    result = label(bag)
    assert 200 < len(result.traces) < 600
    assert result.traces[:-1] == [EPISODE] * (len(result.traces) - 1)
    assert told(result, 'is cut short')


def test_a_damaged_chunk_costs_only_the_episodes_that_it_touches():
    file = write_bag('run', rounds(30, padding=100_000), compression='storage') / 'run.mcap'
    data = file.read_bytes()
    offset = [frame.start() for frame in re.finditer(rb'\x28\xb5\x2f\xfd', data)][1]
    file.write_bytes(data[:offset] + b'oops' + data[offset + 4 :])
    result = label('run')
    assert result.traces == [EPISODE] * 18
    assert told(result, 'is damaged')


def test_a_write_ahead_log_is_part_of_its_database():
    file = write_bag('run', rounds(2), 'sqlite3') / 'run.db3'
    with closing(sqlite3.connect(file)) as database:
        database.execute('PRAGMA journal_mode = WAL')
        with database:
            database.execute(
                'INSERT INTO messages (topic_id, timestamp, data) '
                'SELECT topic_id, timestamp + 9000000000, data FROM messages'
            )
        shutil.copytree('run', 'crashed')
    assert label('crashed').traces == [EPISODE] * 4


def test_a_file_that_yields_too_few_messages_is_never_silent():
    file = write_bag('run', rounds(2)) / 'run.mcap'
    record = b'\x05' + (22 + 12).to_bytes(8, 'little')  # A reward becomes a record of no kind.
    file.write_bytes(file.read_bytes().replace(record, b'\x80' + record[1:], 1))
    assert told(label('run'), 'gave 7 of the 8 messages')


@settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sampled_from(['mcap', 'sqlite3', 'bag']), st.floats(0, 1), st.binary(max_size=8))
def test_damage_anywhere_in_a_file_never_raises(storage, where, junk):
    bag = Path(f'sound.{storage}')
    if not bag.exists():
        write_bag(bag, rounds(3), storage)
    data = (bag if bag.is_file() else next(bag.glob('sound*'))).read_bytes()
    at = int(where * len(data))
    Path('damaged.mcap').write_bytes(data[:at] + junk + data[at + len(junk) :] * bool(junk))
    result = label('damaged.mcap')
    assert result.traces or result.problems


def test_a_bag_without_definitions_opens_despite_an_unknown_type_on_an_unused_topic():
    bag = strip_definitions(write_bag('run', [(0, '/tags', tags(3)), *rounds(1)], 'sqlite3'))
    result = label(bag)
    assert (result.traces, result.problems) == ([EPISODE], [])


def test_an_undefined_type_in_use_is_found_in_msg_files_or_named(monkeypatch):
    bag = strip_definitions(write_bag('run', [(0, '/tags', tags(3))], 'sqlite3'))
    text = 'propositions: {parcel: {topic: /tags, field: "detections[].id", equals: 3}}\n'
    assert not label(bag, text=text).traces
    assert told(label(bag, text=text), 'does not define demo_msgs/msg/Tags')
    Path('install/share/demo_msgs/msg').mkdir(parents=True)
    for kind, definition in DEFINITIONS.items():
        Path(f'install/share/{kind}.msg').write_text(definition)
    assert label(bag, text=text + 'messages: [install/share]').traces == [Trace.of([['parcel']])]
    monkeypatch.setenv('AMENT_PREFIX_PATH', 'install')
    assert label(bag, text=text).traces == [Trace.of([['parcel']])]


def test_an_older_release_of_a_standard_type_still_decodes():
    reading = make('sensor_msgs/Range', battery(1).header, 0, 1, 0.1, 4, 0.5, 0)
    bag = strip_definitions(write_bag('run', [(0, '/sonar', reading)], 'sqlite3'))
    with closing(sqlite3.connect(bag / 'run.db3')) as database, database:
        database.execute('UPDATE messages SET data = substr(data, 1, length(data) - 4)')
    text = 'propositions: {near: {topic: /sonar, below: 1}}'
    assert label(bag, text=text).traces == [Trace.of([['near']])]


def test_idl_definitions_are_read():
    bag = write_bag('run', rounds(1), 'sqlite3')
    idl = 'module std_msgs { module msg { struct String { string data; }; }; };'
    with closing(sqlite3.connect(bag / 'run.db3')) as database, database:
        database.execute(
            "UPDATE message_definitions SET encoding = 'ros2idl', encoded_message_definition = ? "
            'WHERE topic_type = ?',
            (f'{"=" * 80}\nIDL: {STRING}\n{idl}\n', STRING),
        )
    assert label(bag).traces == [EPISODE]


def test_topics_match_without_a_slash_and_relative_names_in_a_namespace():
    bag = write_bag('run', [(0, 'AAA', True), (1, '/r1/bumper', True)])
    result = label(bag, text='propositions: {a: {topic: /AAA}, b: {topic: bumper}}')
    assert result.traces == [Trace.of([['a'], ['a', 'b']])]


def test_frames_are_converted_or_the_bag_is_refused():
    text = 'propositions: {lab: {topic: /odom, within: {center: [4, 0], radius: 1, frame: map}}}'
    rows = [(0, '/tf', transform('map', 'odom', 4, 0)), (1, '/odom', pose(0, 0, 'odom'))]
    result = label(write_bag('with', rows), write_bag('without', rows[1:]), text=text)
    assert result.traces == [Trace.of([['lab']])]
    assert told(result, "^without: .*frame 'odom'")


def test_doubts_about_a_bag_are_reported():
    rows = [(t / 5, '/scan', scan([0.5])) for t in (*range(9), *range(50, 59))] + [(5, '/r', 1.0)]
    text = """
    propositions: {near: {topic: /scan, below: 1}, bumped: {topic: /scam}}
    reward: {topic: /r}
    step: {every: action}
    observation: [near]
    """
    result = label(write_bag('run', rows), text=text)
    assert words(result.traces[0].labels) == ['near', 'near']
    assert result.traces[0].observations == ((0,), (1,), (1,))
    for pattern in (
        'silent 1 time.*8.4 s',
        "did you mean '/scan'",
        'no change of label',
        'each change',
    ):
        assert told(result, pattern)


def test_rewards_are_empty_unless_some_bag_has_the_reward_topic():
    unpaid = write_bag('unpaid', rounds(1)[:3])
    assert label(unpaid).traces[0].rewards == ()
    assert label(unpaid, write_bag('paid', rounds(1))).traces[0].rewards == (0, 0, 0)


def test_a_file_of_outcomes_pays_on_each_episodes_last_event():
    Path('outcomes.yaml').write_text('won: true\n2: [0, 3]\nshort: [1, 1]\nidle: 1\n')
    text = 'propositions: {a: {topic: /a}, b: {topic: /b}}\nepisode: {ends_on: b}\n'
    once = [(0, '/a', True), (1, '/a', False)]
    twice = [(0, '/b', False), (3, '/b', True), (4, '/b', False), (5, '/b', True)]
    rows = {'won.bag': once, '2': twice, 'short': once, 'wan': once, 'idle': once[1:]}
    result = label(
        *map(write_bag, rows, rows.values()), text=text + 'reward: {file: outcomes.yaml}'
    )
    assert [trace.rewards for trace in result.traces] == [(1, 0), (0,), (3,)]
    for pattern in 'short: .*1 episodes and 2', "wan: .*did you mean 'won'", 'idle: .*no step':
        assert told(result, pattern)


def documents(namespace='/', episodes=3, steps=7):
    """(topic, document) pairs of a run whose episodes end by a time limit and a goal in turn."""
    for episode in range(episodes):
        for step in range(steps + 1):
            place = {'version': 1, 'run': 'r', 'episode': episode, 'step': step}
            place['sequence'] = episode * (steps + 1) + step
            ending = {'terminated' if episode % 2 else 'truncated': step == steps}
            kind = 'step' if step else 'start'
            state = StateMessage(
                **place, **ending, kind=kind, observation=(step, 0), action=1, reward=1.0
            )
            yield f'{namespace}state', state
            yield f'{namespace}labels', LabelsMessage(**place, label=[f'p{step}'])


def record(pairs):
    with BagWriter('recorded') as writer:
        for time, (topic, document) in enumerate(pairs):
            text = document if isinstance(document, str) else document.encode()
            writer.write(topic, STRING, bytes(STORE.serialize_cdr(plain(text), STRING)), time)
    return label_bags(['recorded'])


def test_a_recorded_run_needs_no_detectors_in_any_namespace_order_or_number_of_copies():
    pairs = [*documents('/r1/'), *documents('/r2/')]
    result = record([*reversed(pairs), *pairs[::3]])
    assert result.problems == []
    assert [trace.terminated for trace in result.traces] == [False, True, False] * 2
    trace = result.traces[0]
    assert (trace.initial_label, words(trace.labels)[-1]) == ({'p0'}, 'p7')
    assert (trace.observations[0], trace.actions, trace.rewards) == ((0, 0), (1,) * 7, (1,) * 7)
    assert label('recorded').traces == result.traces


@pytest.mark.parametrize('step', [0, 5, 7])
@pytest.mark.parametrize('topics', ['/state', '/labels', '/state /labels'])
def test_an_episode_with_a_missing_step_is_reported_and_left_out(step, topics):
    result = record(
        (topic, each)
        for topic, each in documents()
        if not (topic in topics and (each.episode, each.step) == (1, step))
    )
    assert [trace.source for trace in result.traces] == [
        'recorded: episode 0',
        'recorded: episode 2',
    ]
    assert told(result, f'episode 1 is left out: .*step {step} .*missing')


def test_other_losses_in_a_recorded_run_are_reported():
    pairs = [pair for pair in documents(episodes=4) if pair[1].episode != 1][:-5]
    disputed = pairs[3][1].model_copy(update={'label': ['other']})
    result = record([*pairs, ('/labels', disputed), ('/state', '{')])
    assert [len(trace) for trace in result.traces] == [7, 4]
    for pattern in 'episode 1 is missing', 'twice, differently', 'ends before step 5', 'malformed':
        assert told(result, pattern)


def test_the_writer_makes_a_standard_bag_and_replaces_none():
    with BagWriter('recorded') as writer:
        writer.write('/a', STRING, bytes(STORE.serialize_cdr(plain('x'), STRING)), 5, latched=True)
    writer.close()
    with AnyReader([Path('recorded')]) as reader:
        ((connection, time, data),) = reader.messages()
        assert (time, reader.deserialize(data, STRING).data) == (5, 'x')
        assert connection.ext.offered_qos_profiles[0].durability.name == 'TRANSIENT_LOCAL'
    with pytest.raises(InputError, match='exists'):
        BagWriter('recorded')


def test_label_writes_traces_a_preview_and_a_timeline(cli):
    bag, detectors = write_bag('a<b', errand()), detector_file(ROBOT)
    done = cli('label', bag, 'absent.mcap', '--detectors', detectors, '--out', 'traces.jsonl')
    assert done.returncode == 0
    assert 'absent.mcap' in done.stderr
    assert re.search(r'low_power +1 +23% +0.15 to 0.9', done.stdout)
    assert load_traces('traces.jsonl') == label_bags([bag], detectors).traces
    texts = set(ElementTree.parse('traces.timeline.svg').getroot().itertext())
    assert {'a<b', 'at_lab', 'reward > 0', 'episode end'} <= texts


def test_the_preview_points_out_never_always_chatter_and_a_battery_in_percent(cli):
    rows = [(t / 10, '/battery', battery([0.0, math.nan, 15.0][min(t, 2)])) for t in range(20)]
    rows += [(t / 10, '/x', 1 + (-1) ** t / 100) for t in range(20)]
    text = """
    propositions:
      low: {topic: /battery, field: percentage, below: 0.2}
      edgy: {topic: /x, above: 1}
      sure: {topic: /x, above: 0}
    """
    arguments = 'label', write_bag('run', rows), '--detectors', detector_file(text)
    out = cli(*arguments).stdout
    for hint in (
        'low: never true',
        '0 to 100: write 20',
        'edgy: chatters',
        'sure: always',
        'no reward source',
    ):
        assert hint in out
    low = json.loads(cli(*arguments, '--json').stdout)['propositions'][0]
    assert (low['fired'], low['low'], low['high']) == (0, 0, 15)


def test_a_wrong_field_lists_the_real_ones_and_replaces_no_file(cli):
    Path('traces.jsonl').write_text('kept')
    detectors = detector_file(ROBOT.replace('percentage', 'percent'))
    done = cli(
        'label', write_bag('run', errand()), '--detectors', detectors, '--out', 'traces.jsonl'
    )
    assert done.returncode == 1
    assert "detectors.yaml:5: propositions.low_power: /battery: no field 'percent'" in done.stderr
    assert 'voltage, temperature' in done.stderr
    assert Path('traces.jsonl').read_text() == 'kept'


def test_without_detectors_label_lists_topics_and_fields(cli):
    bag = write_bag('run', errand())
    out = cli('label', bag).stdout
    assert re.search('/tags +demo_msgs/msg/Tags +14 messages', out)
    assert 'detections[].id' in out
    assert 'needs a detector file' in cli('label', bag, '--out', 'traces.jsonl').stderr
    assert cli('label', 'absent').returncode == 1
    assert 'named .jsonl' in cli('label', bag, '--out', 'run/run.mcap').stderr
    assert '.svg' in cli('label', bag, '--timeline', 'a.png').stderr
