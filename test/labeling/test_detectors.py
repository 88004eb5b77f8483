import math
from pathlib import Path
from uuid import uuid4

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bag_making import (
    amcl,
    battery,
    detector_file,
    events_of,
    feed,
    header,
    labeler_of,
    make,
    pose,
    scan,
    steps_of,
    tags,
    transform,
    truths,
)
from rm_learning.errors import InputError
from rm_learning.labeling.detector_file import SECOND, load_detectors, parse_detectors
from rm_learning.labeling.labeler import Labeler

NAN, INF = math.nan, math.inf
CIRCLE = 'within: {center: [4, 0], radius: 0.5, frame: map}'


def fault(rule, message):
    labeler = labeler_of(f'propositions: {{p: {{topic: /t, {rule}}}}}')
    feed(labeler, [(0, '/t', message)] * 2)
    assert labeler.status()[0].holds is None
    (cause,) = labeler.stale()
    return cause


@pytest.mark.parametrize(
    ('ranges', 'near'),
    [
        ([0.0, NAN, INF, 2.0], False),
        ([2.0, -INF], True),
        ([-0.0, -NAN, -INF], True),
        ([NAN, 0.5, 0.0], True),
        ([0.05, -1.0], False),
        ([NAN], False),
        ([], False),
    ],
)
def test_only_valid_readings_of_a_scan_are_near(ranges, near):
    assert truths('field: ranges, below: 1.0', scan(ranges)) == [near]


@given(st.lists(st.floats(width=32) | st.floats(0, 12, width=32), max_size=6), st.booleans())
def test_the_quick_scan_test_agrees_with_rep_117(ranges, below):
    rule = {'topic': '/t', 'below' if below else 'above': 2.0}
    labeler = Labeler(parse_detectors({'propositions': {'p': rule}}))
    labeler.feed('/t', scan(ranges), 0)
    valid = [value for value in ranges if 0.125 <= value <= 10 or math.isinf(value)]
    assert ('p' in labeler.label) == any(v < 2 if below else v > 2 for v in valid)


@pytest.mark.parametrize(('first', 'ahead', 'behind'), [(-math.pi, 3, 0), (0.0, 7, 4)])
def test_a_sector_is_the_same_wherever_the_scanner_starts(first, ahead, behind):
    front, back = (
        scan([0.5 if n == beam else 5 for n in range(8)], first) for beam in (ahead, behind)
    )
    assert truths('below: 1, degrees: [-45, 45]', front, back) == [True, False]
    assert truths('below: 1, degrees: [170, -170]', front, back) == [False, True]


def test_a_range_sensor_follows_the_same_rule():
    readings = [
        make('sensor_msgs/Range', header(), 0, 1, 0.1, 4, r, 0) for r in (0, 0.5, -INF, INF)
    ]
    assert truths('below: 1', *readings) == [False, True, True, False]


def test_a_battery_is_not_low_at_nan_or_before_its_first_reading():
    levels = map(battery, [0.0, 0.15, NAN, 15.0, 0.0])
    assert truths('field: percentage, below: 0.2', *levels) == [False, True, False, False, True]


@pytest.mark.parametrize('field', ['detections[].id', 'detections[].name', 'detections[0].ids'])
@pytest.mark.parametrize('wanted', ['3', '"3"', '[3]', '3.0', '[9, 3]'])
def test_a_class_id_matches_however_it_is_written(field, wanted):
    rule = f'field: "{field}", equals: {wanted}'
    assert truths(rule, tags(3, 1), tags(), tags(1)) == [True, False, False]


def test_equality_forgives_float32_and_the_spelling_of_true():
    assert truths('field: percentage, equals: 0.7', battery(float(np.float32(0.7)))) == [True]
    assert truths('equals: true', 'true', 'on') == [True, False]
    assert truths('equals: 20', *range(22))[19:] == [False, True, False]


def test_a_band_needs_one_element_inside_it():
    rule = 'field: "detections[].score", above: 0.2, below: 0.6'
    assert truths(rule, tags(1, 9), tags(1, 4), tags()) == [False, True, False]


def test_with_no_test_any_nonzero_value_is_true():
    assert truths('field: data', 0, 2, NAN) == [False, True, False]


def test_hysteresis_holds_a_threshold_until_the_value_is_clear_of_it():
    assert truths('below: 1, hysteresis: 0.2', 1.1, 0.9, 1.1, 1.3) == [False, True, True, False]
    assert truths('above: 5, hysteresis: 2', 6, 4, 3) == [True, True, False]


def test_debounce_drops_blips_and_needs_no_further_message():
    rows = [(0, '/a', False), (1, '/a', True), (1.1, '/a', False), (2, '/a', True)]
    events = events_of('propositions: {a: {topic: /a, debounce: 0.3}}', rows, end=9)
    assert steps_of(events) == ['a']
    assert events[1].time == 2.3 * SECOND


def test_each_message_of_a_pulse_is_an_event():
    rows = [
        (1, '/a', True),
        (2, '/a', True),
        (3, '/a', False),
        (4, '/b', None),
        (5, '/c', pose(0, 0)),
    ]
    text = (
        'propositions: {a: {topic: /a, pulse: true}, b: {topic: /b}, c: {topic: /c, pulse: true}}'
    )
    assert steps_of(events_of(text, rows)) == ['a', 'a', 'b', 'c']


def test_a_timed_pulse_lasts_from_its_latest_message():
    rows = [(1, '/a', True), (1.5, '/a', True)]
    events = events_of('propositions: {a: {topic: /a, pulse: 1}}', rows, end=9)
    assert [(step.time / SECOND, len(step.label)) for step in events[1:3]] == [(1, 1), (2.5, 0)]


def test_a_polygon_may_be_concave_and_has_hysteresis():
    ell = 'within: {polygon: [[0, 0], [4, 0], [4, 1], [1, 1], [1, 4], [0, 4]]}, hysteresis: 0.3'
    path = [(9, 9), (3, 1.2), (5, 5), (5, 5.1), (3, 0.5), (3, 1.2), (3, 1.4), (NAN, 0)]
    assert truths(ell, *(pose(*point) for point in path)) == [0, 0, 0, 0, 1, 1, 0, 0]


@given(st.lists(st.tuples(st.floats(-3, 4), st.floats(-3, 4)), max_size=12))
def test_a_square_holds_the_points_between_its_sides(points):
    rule = {'topic': '/t', 'within': {'polygon': [[0, 0], [1, 0], [1, 1], [0, 1]]}}
    labeler = Labeler(parse_detectors({'propositions': {'p': rule}}))
    for x, y in points:
        labeler.feed('/t', pose(x, y), 0)
        if (margin := min(x, y, 1 - x, 1 - y)) ** 2 > 1e-12:
            assert ('p' in labeler.label) == (margin > 0)


@given(st.lists(st.floats(-0.3, 0.3), max_size=40))
def test_small_moves_miss_no_border_of_any_region(moves):
    rules = {
        f'p{n}': {'topic': '/t', 'within': {'center': [n / 2, 0], 'radius': 0.3}} for n in range(3)
    }
    labeler = Labeler(parse_detectors({'propositions': rules}))
    for x in np.cumsum(moves).tolist():
        labeler.feed('/t', pose(x, 0), 0)
        assert labeler.label == {f'p{n}' for n in range(3) if abs(x - n / 2) <= 0.3}


def test_long_arrays_are_tested_whole():
    grids = [
        make('std_msgs/UInt8MultiArray', None, np.arange(n, dtype='u1')) for n in (1, 99, 255)
    ]
    assert truths('equals: [254, -1, 999]', *grids) == [False, False, True]
    assert truths('above: 100.5', *grids) == [False, False, True]
    assert truths('field: data', *grids) == [False, True, True]


def test_any_pose_of_an_array_may_be_in_the_region():
    poses = make('nav_msgs/Path', header('map'), [pose(0, 0), pose(4, 0)])
    assert truths(f'field: poses, {CIRCLE}', poses) == [True]


def test_a_pose_in_another_frame_goes_through_the_transforms():
    labeler = labeler_of(f'propositions: {{lab: {{topic: /odom, {CIRCLE}}}}}')
    feed(labeler, [(0, '/odom', pose(4, 0, 'odom'))])
    assert not labeler.label
    assert "in frame 'odom', and no transform leads to 'map'" in labeler.stale()[0]
    feed(labeler, [(0.1, '/odom', pose(0, -1, '/odom'))])
    feed(labeler, [(1, '/tf_static', transform('world', 'map', 0, 1, math.pi))])
    feed(labeler, [(5, '/tf', transform('world', 'odom', -3, 1, -math.pi / 2))])
    assert labeler.label == {'lab'}
    assert not labeler.faults
    assert 'for 5.0 s' in labeler.notes[0]


def test_a_topic_that_changes_frame_is_named_when_no_frame_is_stated():
    labeler = labeler_of('propositions: {p: {topic: /t, within: {center: [0, 0], radius: 1}}}')
    feed(labeler, [(0, '/t', pose(5, 5)), (1, '/t', pose(0, 0, 'odom'))])
    assert not labeler.label
    assert "'odom'" in labeler.stale()[0]
    assert labeler.regions['p'].frame == 'map'


def test_a_link_is_located_by_the_transforms_alone():
    text = f'propositions: {{lab: {{link: base_link, {CIRCLE}}}}}'
    rows = [
        (0, '/tf', transform('map', 'odom', 3, 0)),
        (1, '/tf', transform('odom', 'base_link', 1, 0)),
    ]
    assert steps_of(events_of(text, rows)) == ['lab']


def test_a_loop_of_transforms_is_a_fault():
    labeler = labeler_of(f'propositions: {{lab: {{link: a, {CIRCLE}}}}}')
    feed(labeler, [(0, '/tf', transform('a', 'b', 0, 0)), (1, '/tf', transform('b', 'a', 0, 0))])
    assert 'loop' in labeler.stale()[0]


def test_combinations_wait_for_what_is_unknown_and_see_pulses():
    text = """
    propositions:
      alarm: {when: 'knock & clear'}
      clear: {when: '!near'}
      near: {topic: /scan, below: 1, hidden: true}
      knock: {topic: /knock, hidden: true}
    """
    rows = [
        (0, '/knock', None),
        (1, '/scan', scan([5])),
        (2, '/knock', None),
        (3, '/scan', scan([0.5])),
    ]
    assert steps_of(events_of(text, rows)) == ['clear', 'alarm clear', '']


def test_a_function_beside_the_file_tests_the_message():
    Path('robot').mkdir()
    Path('robot/own_checks.py').write_text('def odd(value):\n    return 1 / value and value % 2\n')
    text = 'propositions: {odd: {topic: /n, field: data, function: "own_checks.py:odd"}}'
    labeler = Labeler(load_detectors(detector_file(text, 'robot/detectors.yaml')))
    feed(labeler, [(0, '/n', 3)])
    assert labeler.label == {'odd'}
    feed(labeler, [(1, '/n', 0)])
    assert 'own_checks.py:odd raised ZeroDivisionError' in labeler.stale()[0]


def answering(answer, head='def', rule=''):
    """A labeler whose function has said no, and then `answer`."""
    name = f'answers_{uuid4().hex}.py'
    body = f'{head} test(value):\n    return ({answer}) if value else False\n'
    Path(name).write_text(f'import re\nimport numpy as np\n{body}')
    labeler = labeler_of(
        f'propositions: {{p: {{topic: /n, field: data, function: "{name}:test", {rule}}}}}'
    )
    feed(labeler, [(0, '/n', 0), (1, '/n', 1)])
    return labeler


@pytest.mark.parametrize(
    ('answer', 'holds'),
    [
        *((each, True) for each in ('np.True_', '2', 'np.array([0.5])', '["cup"]', '[0]')),
        *((each, False) for each in ('np.False_', '0.0', '[]', '""', 'np.array(0)')),
        *((each, False) for each in ('np.nan', 'np.float32("nan")', 'np.array([np.nan])')),
    ],
)
def test_a_function_may_answer_with_a_number_or_with_what_it_found(answer, holds):
    labeler = answering(answer)
    assert (labeler.label == {'p'}, labeler.faults) == (holds, {})


@pytest.mark.parametrize('rule', ['', 'confidence: true', 'confidence: data', 'pulse: true'])
@pytest.mark.parametrize(
    'answer',
    [
        '"no"', 'b"0"', '"0.9"', 'np.str_("no")', '(False, 0.1)', '{"seen": False}', 'np.zeros(2)',
        '(x for x in [])', 'map(bool, [])', 'print', 're.match("", "")', 'np.array(["no"])',
    ],
)  # fmt: skip
def test_a_function_whose_answer_is_no_truth_value_is_a_fault(answer, rule):
    labeler = answering(answer, rule=rule)
    assert not labeler.label
    assert ':test returned ' in labeler.stale()[0]


def test_an_async_function_is_a_fault():
    assert 'is async' in answering('True', head='async def').stale()[0]


@pytest.mark.parametrize(
    ('rule', 'message', 'cause'),
    [
        ('field: percent, below: 1', battery(1), "did you mean 'percentage'?"),
        ('field: "detections[].idd", equals: 1', tags(1), 'detections[].id, detections[].name'),
        ('field: detections.id, equals: 1', tags(1), 'write [] after the array'),
        ('field: "data[]", equals: 1', 1, 'not an array'),
        ('field: data.x, equals: 1', 1, 'follows a plain value'),
        ('field: header, equals: 1', tags(), 'name one of its fields'),
        ('field: header', tags(), 'name one of its fields'),
        ('field: data', 'charging', 'add `equals`'),
        ('below: 1', 'charging', 'need numbers'),
        ('below: 1, degrees: [0, 9]', 1.0, 'LaserScan'),
        ('hidden: true', amcl(0, 0), "no field 'data'"),
        (CIRCLE, 1.0, 'a field with x and y'),
    ],
)
def test_a_message_that_does_not_fit_is_explained_with_its_real_fields(rule, message, cause):
    assert fault(rule, message).startswith('detectors.yaml:1: propositions.p: /t: ')
    assert cause in fault(rule, message)


@pytest.mark.parametrize(
    ('text', 'cause'),
    [
        ('', 'detects nothing'),
        ('propositions:\n  a: {topic: /a, bellow: 1}',
         ":2: propositions.a.bellow: unknown key; did you mean 'below'"),
        ('propositions: {a: {}}', 'exactly one of topic'),
        ('propositions: {a: {topic: /a, equals: 1, below: 2}}', 'one test'),
        ('propositions: {a: {topic: /a, equals: }}', 'equals takes'),
        ('propositions: {a: {topic: /a, above: 2, below: 1}}', 'both above and below'),
        ('propositions: {a: {topic: /a, field: a..b}}', 'not a field path'),
        ('propositions: {a: {topic: /a, within: {radius: 1}}}', 'center and radius'),
        ('propositions: {a: {topic: /a, function: "absent.py:f"}}', 'no such file'),
        ('propositions: {a: {when: b}, b: {when: a}}', 'depends on itself'),
        ('propositions: {a: {when: "a &"}}', 'propositions.a.when: guard'),
        ('propositions: {dock: {topic: /a}}\nepisode: {ends_on: dok}',
         ":2: episode.ends_on: no proposition 'dok'; did you mean 'dock'"),
        ('names: {topic: /a}\nstep: {every: 0}', 'at least 0.001'),
        ('names: {topic: /a}\nobservation: [{topic: /a, bins: [2, 1]}]', 'bins must rise'),
        ('names: {topic: /a}\nobservation: [{link: base}]', 'needs cell and frame'),
        ('names: {topic: /a}\nobservation: [{cell: 1}]', 'exactly one of'),
    ],
)  # fmt: skip
def test_a_bad_detector_file_names_the_place_and_the_fix(text, cause):
    with pytest.raises(InputError) as raised:
        labeler_of(text)
    assert cause in str(raised.value)


def test_names_that_yaml_1_1_would_change_stay_names():
    text = '\ufeffpropositions:\r\n  n: {topic: /a}\r\n  on: {topic: /a}\r\n  7: {topic: /a}\r\n'
    text += '  café, "x": {topic: /a}\r\nreward: {proposition: \'café, "x"\'}\r\n'
    assert steps_of(events_of(text, [(0, '/a', True)])) == [('7 café, "x" n on', 1)]


_VALUES = st.recursive(
    st.sampled_from([None, True, 0, -1, 1.5, 10**400, INF, '', 'a', '/t', 'never', 'a[', '!']),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(['topic', 'every', 'center', 'proposition']), inner)
    ),
    max_leaves=4,
)
_KEYS = 'field link when equals above below degrees within function debounce pulse stale_after'


@given(
    st.dictionaries(st.sampled_from(_KEYS.split()), _VALUES, max_size=2),
    st.dictionaries(
        st.sampled_from(['step', 'reward', 'episode', 'observation']), _VALUES, max_size=1
    ),
)
def test_any_document_is_refused_or_labels_without_raising(rule, sections):
    try:
        labeler = Labeler(
            parse_detectors({'propositions': {'a': {'topic': '/t', **rule}}, **sections})
        )
    except InputError:
        return
    feed(labeler, [(0, '/t', 1.0), (1, '/t', 'a')])
    assert labeler.label <= {'a'}


def test_rclpy_messages_are_read_like_those_of_bags():
    sensors = pytest.importorskip('sensor_msgs.msg')
    from geometry_msgs.msg import PoseWithCovarianceStamped
    from std_msgs.msg import Byte, Int32MultiArray

    scans = [sensors.LaserScan(ranges=[0.0, NAN, r], range_max=9.0) for r in (2.0, 0.5)]
    assert truths('field: ranges, below: 1', *scans) == [False, True]
    assert truths('equals: 3', Int32MultiArray(data=[1, 3]), Byte(data=b'\x03')) == [True, True]
    estimate = PoseWithCovarianceStamped()
    estimate.pose.pose.position.x = 4.0
    assert truths(CIRCLE, estimate) == [True]
    assert 'sensor_msgs/msg/BatteryState has: header.stamp.sec' in fault(
        'below: 1', sensors.BatteryState()
    )
