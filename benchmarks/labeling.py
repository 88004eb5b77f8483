"""Labelling speed, against rosbags merely decoding the same topics, and memory on a large bag."""

import argparse
import math
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from rosbags.highlevel import AnyReader
from rosbags.rosbag2 import StoragePlugin, Writer

from benchmarks.report import cpu_seconds, table
from rm_learning.labeling import label_bags
from rm_learning.labeling.detector_file import SECOND, load_detectors
from rm_learning.labeling.labeler import Labeler
from rm_learning.labeling.message_types import standard_types

Messages = Iterator[tuple[str, Any, int]]

ROBOT = """
propositions:
  bumped:    {topic: /bumper}
  charging:  {topic: /mode, field: data, equals: charging}
  low_power: {topic: /battery, field: percentage, below: 0.2}
  near_wall: {topic: /scan, field: ranges, below: 1.0}
  at_lab:    {topic: /pose, field: pose.position, within: {center: [4.0, 0.0], radius: 0.5}}
episode: {ends_on: charging}
reward: {topic: /reward}
"""
SCANS = 'propositions: {near_wall: {topic: /scan, field: ranges, below: 1.0}}'
PLACES = 'propositions:\n' + ''.join(
    f'  p{n}: {{topic: /pose, within: {{center: [{n - 4}, 2], radius: 0.5}}}}\n' for n in range(8)
)
SECTORS = 'propositions:\n' + ''.join(
    f'  p{n}: {{topic: /scan, below: 1, degrees: [{n}, {n + 90}]}}\n' for n in (-135, -45, 45)
)
NUMBERS = 'propositions: {high: {topic: /level, above: 0.9}}'
FLAGS = 'propositions:\n' + ''.join(f'  p{n}: {{topic: /p{n}}}\n' for n in range(20))


def make(kind: str, *fields: Any) -> Any:
    return standard_types().types[kind.replace('/', '/msg/')](*fields)


def header(time: int) -> Any:
    return make('std_msgs/Header', make('builtin_interfaces/Time', *divmod(time, SECOND)), 'map')


def scan(time: int, beams: int, random: np.random.Generator) -> Any:
    """A scan that nears a wall now and then, with the zeros, NaN and inf of a real scanner."""
    ranges = (1.8 + math.sin(time / SECOND / 3) + random.random(beams)).astype(np.float32)
    ranges[random.integers(beams, size=9)] = [0, math.nan, math.inf] * 3
    geometry = 0, math.tau, math.tau / beams, 0, 0.1, 0.12, 10
    return make('sensor_msgs/LaserScan', header(time), *geometry, ranges, ranges)


def robot(seconds: int) -> Messages:
    """Poses at 50 Hz, a bumper and scans at 10 Hz, a battery and a mode at 1 Hz."""
    random, none = np.random.default_rng(0), np.empty(0, np.float32)
    for tick in range(seconds * 50):
        time, phase = tick * SECOND // 50, tick / 500
        position = make('geometry_msgs/Point', 4 * math.cos(phase), 4 * math.sin(phase), 0)
        pose = make('geometry_msgs/Pose', position, make('geometry_msgs/Quaternion', 0, 0, 0, 1))
        yield '/pose', make('geometry_msgs/PoseStamped', header(time), pose), time
        if tick % 5 == 0:
            yield '/scan', scan(time, 360, random), time
            yield '/bumper', make('std_msgs/Bool', tick % 1000 == 500), time
        if tick % 50 == 0:
            battery = *[1.0] * 6, 1 - phase / 20 % 1, 0, 0, 0, True, none, none, '', ''
            yield '/battery', make('sensor_msgs/BatteryState', header(time), *battery), time
            yield '/mode', make('std_msgs/String', 'moving' if tick % 3000 else 'charging'), time
        if tick % 3000 == 0:
            yield '/reward', make('std_msgs/Float64', 1.0), time


def scans(count: int, beams: int = 720) -> Messages:
    random = np.random.default_rng(0)
    for time in range(0, count * SECOND // 10, SECOND // 10):
        yield '/scan', scan(time, beams, random), time


def numbers(count: int) -> Messages:
    for tick in range(count):
        yield '/level', make('std_msgs/Float64', math.sin(tick / 100)), tick * SECOND // 100


def flags(seconds: int) -> Messages:
    """20 topics at 100 Hz. Each is true for one message, every two seconds."""
    for tick in range(seconds * 100):
        for n in range(20):
            yield f'/p{n}', make('std_msgs/Bool', tick % 200 == n * 10), tick * SECOND // 100 + n


def write(path: Path, messages: Messages, storage: StoragePlugin) -> Path:
    store, connections = standard_types(), {}
    with Writer(path, version=9, storage_plugin=storage) as writer:
        for topic, message, time in messages:
            kind = message.__msgtype__
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, kind, typestore=store)
            writer.write(connections[topic], time, store.serialize_cdr(message, kind))
    return path


def decode(bag: Path) -> int:
    count = 0
    with AnyReader([bag]) as reader:
        for connection, _, data in reader.messages():
            reader.deserialize(data, connection.msgtype)
            count += 1
    return count


def speed(folder: Path) -> None:
    rows = []
    for name, text, messages in (
        ('a robot, 5 detectors', ROBOT, lambda: robot(600)),
        ('scans of 720 beams', SCANS, lambda: scans(10_000)),
        ('the same, 3 sectors', SECTORS, lambda: scans(10_000)),
        ('poses, 8 regions', PLACES, lambda: (each for each in robot(600) if each[0] == '/pose')),
        ('20 Bool topics', FLAGS, lambda: flags(30)),
        ('one Float64 topic', NUMBERS, lambda: numbers(60_000)),
    ):
        (detectors := folder / 'detectors.yaml').write_text(text)
        for storage in StoragePlugin.MCAP, StoragePlugin.SQLITE3:
            bag = write(folder / f'{name} {storage.name}', messages(), storage)
            count = decode(bag)
            jobs = partial(decode, bag), partial(label_bags, [bag], detectors)
            theirs, ours = np.min([list(map(cpu_seconds, jobs)) for _ in range(5)], axis=0)
            rates = (f'{round(count / seconds, -3):,.0f}' for seconds in (theirs, ours))
            rows.append([name, storage.name.lower(), f'{count:,}', *rates, f'{theirs / ours:.0%}'])
    table(['bag', 'storage', 'messages', 'decoded a second', 'labelled a second', 'ratio'], rows)


def live(folder: Path) -> None:
    (detectors := folder / 'detectors.yaml').write_text(FLAGS + 'step: {every: 0.5}')
    labeler, messages, events = Labeler(load_detectors(detectors)), list(flags(60)), []
    cost = cpu_seconds(lambda: [events.extend(labeler.feed(*each)) for each in messages])
    events += labeler.cut(messages[-1][2])
    kept = sum(len(getattr(event, 'label', ())) for event in events)
    sent = sum(message.data for _, message, _ in messages)
    row = ['20 detectors at 100 Hz, fed directly', sent, kept, f'{cost / 60:.2%}']
    table(['load', 'pulses sent', 'pulses kept', 'share of a core'], [row])


def memory(folder: Path, gigabytes: float) -> None:
    (detectors := folder / 'detectors.yaml').write_text(SCANS)
    count = round(gigabytes * 1e9 / (8 * 720))
    bag = write(folder / 'large', scans(count), StoragePlugin.MCAP)
    # The kernel's high-water mark of this program alone: getrusage would count its parent's.
    script = (
        'import atexit, pathlib; from rm_learning.cli import main; '
        "atexit.register(lambda: print(pathlib.Path('/proc/self/status').read_text())); main()"
    )
    command = ['label', bag, '--detectors', detectors, '--out', folder / 'traces.jsonl']
    output = subprocess.check_output([sys.executable, '-c', script, *command], text=True)
    peak = int(output.partition('VmHWM:')[2].split()[0]) * 1024
    size = sum(file.stat().st_size for file in bag.iterdir())
    row = [f'{size / 1e9:.1f} GB of scans, mcap', f'{count:,}', f'{peak / 1e6:.0f} MB']
    table(['bag', 'messages', 'peak memory of `rm-learning label`'], [row])


def main(gigabytes: float = 2.0) -> None:
    with TemporaryDirectory() as name:
        speed(Path(name))
        live(Path(name))
        if gigabytes:
            memory(Path(name), gigabytes)


if __name__ == '__main__':
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--gigabytes', type=float, default=2.0, help='size of the large bag')
    main(parser.parse_args().gigabytes)
