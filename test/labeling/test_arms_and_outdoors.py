"""Elements by name, 3-D and GPS regions, heading, results, memories and confidences."""

import math
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bag_making import (
    events_of,
    feed,
    fix,
    goals,
    header,
    joints,
    labeler_of,
    labelled,
    make,
    pose,
    scan,
    steps_of,
    tags,
    told,
    truths,
    turn,
    words,
    write_bag,
)
from rm_learning.errors import InputError
from rm_learning.labeling.detector_file import parse_detectors
from rm_learning.labeling.labeler import Labeler
from rm_learning.labeling.steps import Start, Step

NAMES = 'names: {topic: /e}\n'


def point(x, y, z):
    return make('geometry_msgs/PointStamped', header('base'), make('geometry_msgs/Point', x, y, z))


def diagnostics(name, level, heat):
    values = [make('diagnostic_msgs/KeyValue', 'Temp (C)', heat)]
    status = make('diagnostic_msgs/DiagnosticStatus', level, name, '', '', values)
    return make('diagnostic_msgs/DiagnosticArray', header(), [status])


def odometry(yaw, forward, sideways=0.0):
    placed, vector = pose(0, 0).pose, make('geometry_msgs/Vector3', forward, sideways, 0.0)
    placed.orientation = turn(math.radians(yaw))
    twist = make(
        'geometry_msgs/TwistWithCovariance',
        make('geometry_msgs/Twist', vector, vector),
        np.zeros(36),
    )
    estimate = make('geometry_msgs/PoseWithCovariance', placed, np.zeros(36))
    return make('nav_msgs/Odometry', header('odom'), 'base', estimate, twist)


def letters(text, start=0):
    return [(start + time, '/e', letter) for time, letter in enumerate(text)]


@pytest.mark.parametrize(
    'rule',
    [
        "field: 'position[name=claw]', above: 0.5",
        "field: 'position[claw]', equals: 0.8",
        "function: 'claw.py:shut'",
    ],
)
def test_messages_without_the_joint_say_nothing(rule):
    source = "def shut(m):\n    if 'claw' in m.name:\n        return m.position[-1] > 0.5\n"
    Path('claw.py').write_text(source)
    arm, shut, wide = joints(elbow=0.8), joints(wrist=0, claw=0.8), joints(claw=0)
    assert truths(rule, arm, shut, arm, wide, arm) == [False, True, True, False, False]


def test_a_diagnostic_and_a_class_are_chosen_by_name():
    motor = 'base: motor 1.left'
    reports = (
        diagnostics(motor, 2, '81.5'),
        diagnostics('lidar', 0, '20'),
        diagnostics(motor, 0, '60'),
    )
    for path, limit in ('level', 1), ('values[key=Temp (C)].value', 80):
        rule = f"field: 'status[name={motor}].{path}', above: {limit}"
        assert truths(rule, *reports) == [True, True, False]
    assert truths("field: 'detections[id=7].score', above: 0.5", tags(1, 7), tags(2)) == [1, 1]


def test_a_name_that_never_comes_and_an_index_that_changes_joint_are_reported():
    bag = write_bag('run', [(0, '/j', joints(elbow=1)), (1, '/j', joints(finger=0))])
    rules = "a: {topic: /j, field: 'position[fingre]'}, b: {topic: /j, field: 'position[0]'}"
    result = labelled(f'propositions: {{{rules}}}', bag)
    assert told(result, "a: no message has 'fingre'; did you mean 'finger'")
    assert told(result, r'b: .*position\[name=finger\]')


@given(st.lists(st.tuples(*[st.floats(-0.4, 0.4)] * 3), max_size=25))
def test_spheres_and_boxes_have_a_height(moves):
    shapes = {
        'ball': {'center': [0, 0, 0.2], 'radius': 0.3},
        'box': {'box': [[0.3, -0.2, 0.1], [-0.1, 0.2, 0.5]]},
        'disc': {'center': [0, 0], 'radius': 0.3},
    }
    rules = {name: {'topic': '/t', 'within': shape} for name, shape in shapes.items()}
    labeler = Labeler(parse_detectors({'propositions': rules}))
    for x, y, z in np.cumsum(moves, axis=0).tolist():
        labeler.feed('/t', point(x, y, z), 0)
        depths = {
            'ball': 0.3 - math.hypot(x, y, z - 0.2),
            'box': min(x + 0.1, 0.3 - x, 0.2 - abs(y), z - 0.1, 0.5 - z),
            'disc': 0.3 - math.hypot(x, y),
        }
        assert all((n in labeler.label) == (d > 0) for n, d in depths.items() if abs(d) > 1e-9)


def test_a_gps_region_is_in_metres_and_readings_with_no_fix_say_nothing():
    # At 60 degrees, a degree is 111,412 m to the north and 55,800 m to the east.
    north, east = 1 / 111_412, 1 / 55_800
    path = [
        fix(60 + 9.9 * north, 180),
        fix(0, 0, -1),
        fix(math.nan, 0),
        fix(60 + 10.1 * north, 180),
    ]
    path += [fix(60, 180, -1), fix(60, -180 + 9.9 * east), fix(60, 180 - 10.1 * east)]
    assert truths('within: {center: [60, 180], radius: 10}', *path) == [1, 1, 1, 0, 0, 1, 0]
    assert truths('field: latitude, above: 59', *path[:3]) == [True] * 3
    assert truths('field: status.status, below: 0', *path[:2]) == [False, True]
    field = 'within: {polygon: [[48, 11], [48.001, 11], [48, 11.001]]}, hysteresis: 2'
    walk = [fix(latitude, 11.0002) for latitude in (47.99999, 48.0001, 47.99999, 47.9999)]
    assert truths(field, *walk) == [False, True, True, False]


def test_speed_and_heading_are_fields_of_whatever_has_a_twist_or_a_pose():
    moves = odometry(175, 0.3, 0.5), odometry(-175, -0.6), odometry(90, 0.4)
    assert truths('field: speed, above: 0.5', *moves) == [True, True, False]
    assert truths('field: heading, degrees: [170, -170]', *moves) == [True, True, False]
    assert truths('field: heading, above: 89, below: 91', *moves) == [False, False, True]


@pytest.mark.parametrize(
    'rule', ['result: succeeded', "field: 'status_list[].status', equals: 4, pulse: true"]
)
def test_each_result_of_an_action_counts_once_and_old_ones_not_at_all(rule):
    history = [(4,), (4, 2), (4, 4), (4, 4, 2), (4, 4, 6), (4, 4, 6, 4), (4, 4, 6, 4)]
    text = f'propositions: {{won: {{topic: /s, {rule}}}, lost: {{topic: /s, result: [aborted]}}}}'
    rows = [(time, '/s', goals(*statuses)) for time, statuses in enumerate(history)]
    assert steps_of(events_of(text, rows)) == ['won', 'lost', 'won']


@pytest.mark.parametrize('window', ['', 'reward: {topic: /r}'])
@pytest.mark.parametrize('step', ['change', '1'])
@pytest.mark.parametrize('ending', ['ends_on: z', 'cut_on: z', 'topic: /over', 'timeout: 3.9'])
def test_what_has_happened_holds_until_the_episode_ends(ending, step, window):
    text = f'{NAMES}propositions: {{had: {{happened: a}}}}\nepisode: {{{ending}}}\n{window}\n'
    rows = sorted([*letters('babzbaz'), (3.1, '/over', True)][: 7 + ('over' in ending)])
    events = events_of(text + f'step: {{every: {step}}}', rows, end=6.5)
    assert steps_of(events) == ['b', 'a had', 'b had', 'had z', 'b', 'a had', 'had z']
    assert [event.label for event in events if isinstance(event, Start)] == [set(), set()]


def test_guards_rewards_and_endings_can_use_what_has_happened():
    text = """
    propositions:
      held: {topic: /grip}
      bin: {topic: /bin}
      picked: {happened: held, hidden: true}
      visited: {happened: bin, hidden: true}
    reward: {proposition: picked & bin}
    episode: {ends_on: picked & visited}
    """
    changes = ['grip+', 'grip-', 'bin+', 'grip+', 'grip-', 'bin-', 'bin+']
    rows = [(3 + time, f'/{word[:-1]}', word[-1] == '+') for time, word in enumerate(changes)]
    steps = [event for event in events_of(text, rows) if isinstance(event, Step)]
    assert [step.terminated for step in steps] == [0, 0, 1, 0, 0, 0, 1]
    assert steps[2].reward == steps[6].reward == 1


def confidences(text, rows):
    (trace,) = labelled(text, write_bag('run', rows)).traces
    return list(zip(words(trace.labels), trace.confidences, strict=True))


@pytest.mark.parametrize(
    'rule',
    [
        "field: 'detections[].id', equals: [3, 9], confidence: 'detections[].score'",
        "function: 'scores.py:best', confidence: true",
    ],
)
def test_a_score_is_the_confidence_of_what_it_scores(rule):
    source = (
        'def best(m):\n    return max([d.score for d in m.detections if d.id in (3, 9)] + [0])'
    )
    Path('scores.py').write_text(source)
    rows = [(0, '/t', tags(9, 10)), (1, '/t', tags(8)), (2, '/t', tags(3, 8))]
    steps = confidences(f'propositions: {{cup: {{topic: /t, pulse: true, {rule}}}}}', rows)
    assert steps == [('cup', {'cup': 0.9}), ('', {'cup': 0.3})]


def test_a_step_has_the_highest_confidence_of_what_held_and_the_last_of_what_did_not():
    rows = [(t / 2, '/t', p) for t, p in enumerate([0.4, 0.1, 0.9, 0.6, 0.2, 0.0, 0.0, 1.0, 0.0])]
    steps = confidences(
        'propositions: {cup: {topic: /t, confidence: data}}\nstep: {every: 1}', rows
    )
    assert steps[:2] + steps[3:4] == [('', {'cup': 0.1}), ('cup', {'cup': 0.9}), ('cup', {})]


def test_a_names_topic_may_give_confidences():
    rows = letters(['{"a": 0.93, "b": 0.02}', 'a', '{"b": 0.4}'])
    assert confidences(NAMES, rows) == [('a', {'a': 0.93, 'b': 0.02}), ('a', {}), ('', {'b': 0.4})]


def test_a_score_that_is_no_confidence_is_a_fault():
    labeler = labeler_of('propositions: {cup: {topic: /t, confidence: true}}')
    feed(labeler, [(0, '/t', 93.0)])
    assert 'from 0 to 1, found 93' in labeler.stale()[0]


_RANGE = st.sampled_from([0.0, math.nan, -math.nan, math.inf, -math.inf, -1.0, 0.1, 1.0, 11.0])


@given(
    st.lists(st.lists(_RANGE | st.floats(0.5, 2, width=32), min_size=8, max_size=8), max_size=12)
)
def test_sectors_that_share_a_scan_agree_with_each_alone(scans):
    sectors = {
        'left': ([0, 135], range(4, 8)),
        'back': ([130, -130], (7, 0, 1)),
        'all': (None, range(8)),
    }
    rules = {
        name: {'topic': '/t', 'below': 1, 'degrees': each[0]} for name, each in sectors.items()
    }
    labeler = Labeler(parse_detectors({'propositions': rules}))
    for ranges in scans:
        labeler.feed('/t', scan(ranges), 0)
        near = {beam for beam, r in enumerate(ranges) if 0.125 <= r < 1 or r == -math.inf}
        assert labeler.label == {name for name, (_, beams) in sectors.items() if near & set(beams)}


@pytest.mark.parametrize(
    ('rule', 'cause'),
    [
        ('topic: /t, within: {box: [[0, 0, 0], [1, 1]]}', 'two opposite corners'),
        ('topic: /t, result: done', "'succeeded', 'aborted' or 'canceled'"),
        ('topic: /t, above: 1, confidence: true', 'names the field'),
        ('happened: absent', "no proposition 'absent'"),
        ("topic: /t, field: 'a[b'", 'not a field path'),
    ],
)
def test_a_bad_entry_names_its_fault(rule, cause):
    with pytest.raises(InputError, match=cause):
        labeler_of(f'propositions: {{p: {{{rule}}}}}')


@pytest.mark.parametrize(
    ('entry', 'telling', 'mute'),
    [
        ("propositions: {p: {topic: /t, field: 'position[claw]'}}", joints(claw=1), joints(arm=1)),
        ("propositions: {p: {topic: /t, function: 'claw.py:has'}}", joints(claw=1), joints(arm=1)),
        ("observation: [{topic: /t, field: 'position[claw]'}]", joints(claw=1), joints(arm=1)),
        ('observation: [{topic: /t, field: latitude}]', fix(1, 1), fix(1, 1, -1)),
        (
            'propositions: {p: {topic: /t, within: {center: [1, 1], radius: 5}}}',
            fix(1, 1),
            fix(1, 1, -1),
        ),
    ],
)
def test_a_reading_that_stops_coming_goes_stale_on_a_busy_topic(entry, telling, mute):
    Path('claw.py').write_text("def has(m):\n    return 'claw' in m.name or None\n")
    rows = [(n / 10, '/t', mute if n % 2 or 50 < n < 100 else telling) for n in range(120)]
    labeler = labeler_of(NAMES + entry)
    stale = []
    for row in rows:
        feed(labeler, [row])
        stale.append(bool(labeler.stale()))
    assert stale == [70 < n < 100 for n in range(120)]
    assert told(labelled(NAMES + entry, write_bag('run', rows)), 'on /t went silent 1 time')
    never = labeler_of(NAMES + entry)
    feed(never, [(0, '/t', mute)])
    assert not never.ready
    feed(never, [(time, '/t', mute) for time in range(1, 5)])
    assert never.stale()


@pytest.mark.parametrize('limit', ['', ', stale_after: 3'])
def test_a_class_that_is_out_of_sight_is_stale_only_if_asked(limit):
    rule = f"{{topic: /t, field: 'detections[id=7].score', above: 0.9{limit}}}"
    labeler = labeler_of(f'propositions: {{p: {rule}}}')
    feed(labeler, [(n / 5, '/t', tags(7 if n < 25 else 2)) for n in range(100)])
    assert bool(labeler.stale()) == bool(labeler.status()[0].stale) == bool(limit)


def test_a_joint_with_no_value_says_nothing():
    moves = [joints(claw=value) for value in (1, math.nan, 0, math.nan)]
    assert truths("field: 'position[claw]', above: 0.5", *moves) == [True, True, False, False]
    bag = write_bag('run', [(0, '/t', joints(claw=1))])
    assert told(labelled("propositions: {p: {topic: /t, field: 'effort[claw]'}}", bag), 'is empty')


def test_an_element_that_came_back_is_not_blamed_for_a_later_pause():
    rule = "{topic: /t, field: 'detections[id=7].score', above: 0.9, stale_after: 3}"
    labeler = labeler_of(f'propositions: {{p: {rule}}}')
    feed(labeler, [(n / 5, '/t', tags(2 if n == 25 else 7)) for n in range(50)])
    (reading,) = labeler.sources['/t'].readings
    assert not reading.silence(60 * 10**9, 0)
    assert labeler.sources['/t'].silence(60 * 10**9, 0)
