"""A message gives the same label through rclpy and through a bag, whatever its fields."""

import importlib
import math
import random

import pytest

from bag_making import detector_file, words
from rm_learning.labeling import label_bags
from rm_learning.labeling.detector_file import SECOND, load_detectors
from rm_learning.labeling.labeler import Labeler
from rm_learning.labeling.recording import BagWriter
from rm_learning.labeling.steps import Step

pytest.importorskip('rclpy', reason='needs a sourced ROS 2 or the ros extra (x86-64 Linux)')

from rclpy.serialization import deserialize_message, serialize_message

from rm_learning.ros.io.installed_types import installed_definition

FUNCTION = 'def big(x):\n    return x == 200 if isinstance(x, str | int | float) else 200 in x'
NUMBERS = [f'{sign}Int{bits}' for sign in ('', 'U') for bits in (8, 16, 32, 64)]
NUMBERS += ['Byte', 'Float32', 'Float64']
FIELDS = [(f'std_msgs/msg/{name}', 'data', name) for name in (*NUMBERS, 'Bool', 'Char', 'String')]
FIELDS += [(f'std_msgs/msg/{name}MultiArray', 'data', f'{name}[]') for name in NUMBERS]
FIELDS += [
    ('rcl_interfaces/msg/ParameterValue', 'bool_array_value', 'Bool[]'),
    ('rcl_interfaces/msg/ParameterValue', 'string_array_value', 'String[]'),
    ('diagnostic_msgs/msg/DiagnosticStatus', 'level', 'Byte'),
    ('sensor_msgs/msg/Imu', 'orientation_covariance', 'Float64[9]'),
    ('sensor_msgs/msg/LaserScan', 'ranges', 'Float32[]'),
]


def values_of(name):
    if name.startswith('Float'):
        return [0.0, 0.1, 1.0, -2.5, 200.0, math.nan, math.inf, -math.inf]
    if 'Int' in name:
        bits, signed = int(name.partition('Int')[2]), name[0] != 'U'
        return [0, 1, 100, -signed * 2 ** (bits - 1), 2 ** (bits - signed) - 1]
    codes = [0, 1, 127, 200, 255]
    plain = {'Bool': [False, True], 'String': ['', '1', 'é', '200'], 'Char': codes}
    return plain.get(name) or [bytes([code]) for code in codes]


def draw(form, rng):
    name, bracket, size = form.removesuffix(']').partition('[')
    if not bracket:
        return rng.choice(values_of(name))
    pool = rng.sample(values_of(name), 2)
    return rng.choices(pool, k=int(size or rng.choice([0, 1, 3, 50])))


@pytest.mark.parametrize('embedded', [False, True])
@pytest.mark.parametrize(('kind', 'field', 'form'), FIELDS)
def test_generated_messages_get_the_same_labels(kind, field, form, embedded):
    rng, (module, _, name) = random.Random(form), kind.replace('/', '.').rpartition('.')
    made = getattr(importlib.import_module(module), name)
    tests = ['equals: 200', 'equals: [0.1, 255, é]', 'equals: true', "function: 'sizes.py:big'"]
    tests += ['hidden: false', 'above: 127', 'below: 0.1', 'above: 0.1, below: 201'] * (
        'Str' not in form
    )
    paths = [field, f'{field}[]', f'{field}[-1]'] if '[' in form else [field]
    rules = [f"{{topic: /t, field: '{path}', {test}}}" for path in paths for test in tests]
    rules += [f"{{topic: /t, function: 'sizes.py:whole{n}'}}" for n in range(2)]
    whole = f'whole0 = lambda m: big(m.{field})\nwhole1 = lambda m: hasattr(m.{field}, "dtype")'
    detector_file(f'{FUNCTION}\n{whole}', 'sizes.py')
    file = detector_file(
        'propositions:\n' + ''.join(f'  p{n}: {r}\n' for n, r in enumerate(rules))
    )
    labeler, events = Labeler(load_detectors(file)), []
    labeler.advertise('/t', kind)
    with BagWriter('run') as bag:
        for time in range(SECOND, 30 * SECOND, SECOND):
            data = serialize_message(made(**{field: draw(form, rng)}))
            bag.write('/t', kind, data, time, definition=installed_definition(kind) * embedded)
            events += labeler.feed('/t', deserialize_message(data, made), time)
    live = [event.label for event in [*events, *labeler.cut(time)] if isinstance(event, Step)]
    result = label_bags(['run'], file)
    assert (result.problems, labeler.faults) == ([], {})
    assert len(live) > 3
    assert words(result.traces[0].labels) == words(live)


@pytest.mark.parametrize('test', ['s.level == 2', 's.level == s.ERROR', 's.level > s.WARN'])
def test_a_function_reads_a_nested_byte_as_a_number_or_a_constant(test):
    kinds = importlib.import_module('diagnostic_msgs.msg')
    detector_file(f'def bad(m):\n    return any({test} for s in m.status)', 'levels.py')
    file = detector_file("propositions: {bad: {topic: /t, function: 'levels.py:bad'}}")
    labeler = Labeler(load_detectors(file))
    for level in b'\1', b'\2':
        message = kinds.DiagnosticArray(status=[kinds.DiagnosticStatus(level=level)])
        labeler.feed('/t', message, SECOND)
        assert (labeler.faults, bool(labeler.label)) == ({}, level == b'\2')
        assert message.status[0].level is level
