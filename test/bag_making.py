"""Messages, bags and detector files for tests. Times are in seconds."""

import math
import re
import struct
import textwrap
from pathlib import Path

import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from rm_learning.labeling import label_bags
from rm_learning.labeling.detector_file import load_detectors, nanoseconds
from rm_learning.labeling.labeler import Labeler
from rm_learning.labeling.steps import Step

EPOCH = 1_700_000_000
DEFINITIONS = {
    'demo_msgs/msg/Tag': 'int32 id\nstring name\nint32[] ids\nfloat64 score',
    'demo_msgs/msg/Tags': 'std_msgs/Header header\ndemo_msgs/Tag[] detections',
}
STORE = get_typestore(Stores.LATEST)
for _name, _text in DEFINITIONS.items():
    STORE.register(get_types_from_msg(_text, _name))


def make(kind, *fields):
    return STORE.types[kind.replace('/', '/msg/')](*fields)


def header(frame='', stamp=0):
    return make('std_msgs/Header', make('builtin_interfaces/Time', stamp, 0), frame)


def plain(value):
    """A std_msgs message for a Python value. Any other message stays as it is."""
    if value is None:
        return make('std_msgs/Empty')
    kind = {bool: 'Bool', int: 'Int32', float: 'Float64', str: 'String'}.get(type(value))
    return make(f'std_msgs/{kind}', value) if kind else value


def scan(ranges, first=-math.pi, stamp=0):
    geometry = first, first + math.tau, math.tau / max(len(ranges), 1), 0, 0.1, 0.125, 10
    arrays = np.array(ranges, np.float32), np.empty(0, np.float32)
    return make('sensor_msgs/LaserScan', header('laser', stamp), *geometry, *arrays)


def battery(percentage, stamp=0):
    none = np.empty(0, np.float32)
    fields = *[1.0] * 6, percentage, 0, 0, 0, True, none, none, '', ''
    return make('sensor_msgs/BatteryState', header('', stamp), *fields)


def turn(yaw):
    return make('geometry_msgs/Quaternion', 0.0, 0.0, math.sin(yaw / 2), math.cos(yaw / 2))


def pose(x, y, frame='map'):
    bare = make('geometry_msgs/Pose', make('geometry_msgs/Point', x, y, 0.0), turn(0))
    return make('geometry_msgs/PoseStamped', header(frame), bare)


def amcl(x, y, frame='map'):
    estimate = make('geometry_msgs/PoseWithCovariance', pose(x, y).pose, np.zeros(36))
    return make('geometry_msgs/PoseWithCovarianceStamped', header(frame), estimate)


def transform(parent, child, x, y, yaw=0.0):
    motion = make('geometry_msgs/Transform', make('geometry_msgs/Vector3', x, y, 0.0), turn(yaw))
    link = make('geometry_msgs/TransformStamped', header(parent), child, motion)
    return make('tf2_msgs/TFMessage', [link])


def tags(*ids):
    found = [make('demo_msgs/Tag', n, str(n), np.array([n], np.int32), n / 10) for n in ids]
    return make('demo_msgs/Tags', header(), found)


def write_bag(path, rows, storage='mcap', compression=None):
    """Write (time, topic, message) rows as a bag folder, or as a ROS 1 file named `.bag`."""
    path, ros1 = Path(path), str(path).endswith('.bag')
    if ros1:
        writer = rosbag1.Writer(path)
        if compression:
            writer.set_compression(writer.CompressionFormat[compression.upper()])
    else:
        plugin = rosbag2.StoragePlugin[storage.upper()]
        writer = rosbag2.Writer(path, version=9, storage_plugin=plugin)
        if compression:
            mode = rosbag2.CompressionMode[compression.upper()]
            writer.set_compression(mode, rosbag2.CompressionFormat.ZSTD)
    serialize, connections = STORE.serialize_ros1 if ros1 else STORE.serialize_cdr, {}
    with writer:
        for time, topic, value in rows:
            kind = (message := plain(value)).__msgtype__
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, kind, typestore=STORE)
            stamp = EPOCH * 10**9 + nanoseconds(time)
            writer.write(connections[topic], stamp, serialize(message, kind))
    return path


def detector_file(text, name='detectors.yaml'):
    path = Path(name)
    path.write_text(textwrap.dedent(text), encoding='utf-8')
    return path


def labeler_of(text):
    return Labeler(load_detectors(detector_file(text)))


def feed(labeler, rows):
    return [
        event
        for time, topic, value in rows
        for event in labeler.feed(topic, plain(value), nanoseconds(time))
    ]


def events_of(text, rows, end=None):
    labeler = labeler_of(text)
    events = feed(labeler, rows)
    assert not labeler.faults
    return [*events, *labeler.cut(nanoseconds(rows[-1][0] if end is None else end))]


def words(labels):
    return [' '.join(sorted(label)) for label in labels]


def steps_of(events):
    """Each step as its propositions, or as (propositions, reward) if it pays."""
    steps = [event for event in events if isinstance(event, Step)]
    names = words(step.label for step in steps)
    return [(n, step.reward) if step.reward else n for n, step in zip(names, steps, strict=True)]


def channel_of(topic, message, definition=None, kind=None):
    """(topic, type, definition, encoding), as `write_mcap` takes it."""
    own = message.__msgtype__
    text = STORE.generate_msgdef(own, ros_version=2)[0] if definition is None else definition
    return topic, kind or own, text, 'cdr'


def cdr(message):
    return bytes(STORE.serialize_cdr(message, message.__msgtype__))


def write_mcap(path, rows, profile='ros2'):
    """A bare MCAP file with no chunks or summary, of (time, channel or topic, bytes or value)."""

    def text(value):
        data = value if isinstance(value, bytes) else value.encode()
        return struct.pack('<I', len(data)) + data

    def record(operation, body):
        return struct.pack('<BQ', operation, len(body)) + body

    magic, numbers = b'\x89MCAP0\r\n', {}
    records = [magic, record(1, text(profile) + text(''))]
    for time, where, value in rows:
        channel = channel_of(where, plain(value)) if isinstance(where, str) else where
        if channel not in numbers:
            number = struct.pack('<H', numbers.setdefault(channel, len(numbers) + 1))
            topic, kind, definition, encoding = channel
            records.append(record(3, number + text(kind) + text('any') + text(definition)))
            records.append(record(4, number * 2 + text(topic) + text(encoding) + text('')))
        stamp = EPOCH * 10**9 + nanoseconds(time)
        data = value if isinstance(value, bytes) else cdr(plain(value))
        records.append(record(5, struct.pack('<HIQQ', numbers[channel], 0, stamp, stamp) + data))
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(b''.join([*records, record(15, bytes(4)), record(2, bytes(20)), magic]))
    return Path(path)


def labelled(text, *paths, **options):
    return label_bags(paths, detector_file(text), **options)


def told(result, pattern):
    return any(re.search(pattern, problem) for problem in result.problems)


def joints(**positions):
    none, values = np.empty(0), np.array(list(positions.values()), float)
    return make('sensor_msgs/JointState', header(), list(positions), values, none, none)


def fix(latitude, longitude, status=0):
    state = make('sensor_msgs/NavSatStatus', status, 1)
    return make(
        'sensor_msgs/NavSatFix', header('gps'), state, latitude, longitude, 0, np.zeros(9), 0
    )


def goals(*statuses):
    """The status of an action server whose goals are numbered from 0."""
    stamp, listed = header().stamp, []
    for number, status in enumerate(statuses):
        identity = make('unique_identifier_msgs/UUID', np.full(16, number, np.uint8))
        listed.append(
            make('action_msgs/GoalStatus', make('action_msgs/GoalInfo', identity, stamp), status)
        )
    return make('action_msgs/GoalStatusArray', listed)


def truths(rule, *messages):
    labeler = labeler_of(f'propositions: {{p: {{topic: /t, {rule}}}}}')
    held = []
    for time, message in enumerate(messages):
        labeler.feed('/t', plain(message), nanoseconds(time))
        held.append('p' in labeler.label)
    assert not labeler.faults
    return held
