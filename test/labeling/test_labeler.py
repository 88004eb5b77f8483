import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bag_making import (
    amcl,
    battery,
    events_of,
    feed,
    labeler_of,
    make,
    plain,
    pose,
    scan,
    steps_of,
    transform,
    turn,
)
from rm_learning.labeling.detector_file import SECOND, nanoseconds, parse_detectors
from rm_learning.labeling.labeler import Labeler
from rm_learning.labeling.steps import End, Start, Step

AB = 'propositions: {a: {topic: /a}, b: {topic: /b}}\n'
PAID = AB + 'reward: {topic: /r}\n'


def blip(time, topic, length=0.01):
    return [(time, topic, True), (time + length, topic, False)]


def episodes(events):
    """Each episode as (steps, terminated)."""
    starts = [index for index, event in enumerate(events) if isinstance(event, Start)]
    spans = [events[a:b] for a, b in zip(starts, [*starts[1:], None], strict=True)]
    return [(steps_of(span), span[-1].terminated) for span in spans]


def test_changes_at_one_instant_are_one_step_unless_one_undoes_another():
    rows = [(1, '/a', True), (1, '/b', True), (2, '/a', False), (2, '/a', True)]
    assert steps_of(events_of(AB, rows)) == ['a b', 'b', 'a b']


def test_settle_joins_changes_that_are_close_together():
    rows = [(1, '/a', True), (1.02, '/b', True), (2, '/a', False)]
    assert steps_of(events_of(AB + 'step: {settle: 0.05}', rows)) == ['a b', 'b']


def test_a_pulse_shorter_than_a_step_is_kept():
    rows = [(0, '/a', False), *blip(1.5, '/a'), (2.5, '/b', True), (4.5, '/b', False)]
    assert steps_of(events_of(AB + 'step: {every: 1}', rows)) == ['', 'a', 'b', 'b', '']


@pytest.mark.parametrize('every', ['change', 1, 0.1])
@pytest.mark.parametrize('event', [1.99, 2.0, 2.01])
@pytest.mark.parametrize('lag', [-0.3, -0.02, 0, 0.02, 0.3])
def test_a_reward_just_before_or_after_its_event_lands_on_it(every, event, lag):
    rows = sorted([(0, '/a', False), *blip(event, '/a', 0.005), (event + lag, '/r', 1.0)])
    steps = steps_of(events_of(PAID + f'step: {{every: {every}}}', rows, end=5))
    assert [step for step in steps if step] == [('a', 1)]


def test_a_reward_goes_to_the_nearest_event_and_stays_in_its_episode():
    rows = sorted(
        [*blip(1, '/a'), *blip(1.4, '/b'), (1.1, '/r', 2.0), (1.5, '/r', 1.0), *blip(3, '/a')]
    )
    assert episodes(events_of(PAID + 'episode: {ends_on: b}', rows)) == [
        ([('a', 2), '', ('b', 1)], True),
        (['a', ''], False),
    ]


def test_a_reward_with_no_event_is_kept():
    rows = [(1, '/a', True), (3, '/r', 1.0), (3.1, '/r', 0.0), (5, '/a', False), (5.1, '/r', 2.0)]
    assert steps_of(events_of(PAID, rows)) == ['a', ('a', 1), ('', 2)]


def test_a_reward_on_every_step_does_not_gather_on_events():
    rows = sorted([*((n / 10, '/r', -1.0) for n in range(10)), *blip(0.55, '/a')])
    steps = steps_of(events_of(PAID + 'step: {every: 0.1}', rows))
    assert [reward for _, reward in steps] == [-1] * 10


def test_a_float32_reward_reads_as_it_was_written_and_nan_is_a_fault():
    tenth = make('std_msgs/Float32', float(np.float32(0.1)))
    assert steps_of(events_of(PAID, [(1, '/a', True), (1, '/r', tenth)])) == [('a', 0.1)]
    labeler = labeler_of(PAID)
    feed(labeler, [(0, '/r', float('nan'))])
    assert 'finite' in labeler.stale()[0]


def test_propositions_pay_once_on_becoming_true_even_when_hidden():
    text = """
    propositions: {a: {topic: /a}, b: {topic: /b}, won: {topic: /w, hidden: true}}
    reward: {proposition: {won: 5, b: -1}}
    """
    rows = [(1, '/b', True), (3, '/a', True), (3.2, '/w', True)]
    assert steps_of(events_of(text, rows)) == [('b', -1), ('a b', 5)]


def test_a_time_limit_truncates_and_does_not_terminate():
    rows = [(time, '/r', 1.0) for time in range(10)]
    events = events_of(PAID + 'step: {every: 1}\nepisode: {timeout: 5}', rows, end=10)
    assert episodes(events) == [([('', 1)] * 5, False)] * 2
    assert [step.truncated for step in events[1:6]] == [False] * 4 + [True]


def test_a_timeout_between_changes_adds_no_step():
    labeler = labeler_of(AB + 'episode: {timeout: 5}')
    feed(labeler, [(0, '/a', True)])
    assert labeler.tick(6 * SECOND)[-1] == End(5 * SECOND, False, 'the episode timed out')
    feed(labeler, [(103, '/b', True)])
    assert labeler.tick(104 * SECOND)[0] == Start(100 * SECOND, frozenset('a'), None)


@pytest.mark.parametrize('lag', [-0.1, 0.1, 2])
def test_an_episode_topic_terminates_once_however_often_it_repeats(lag):
    ending = [(1 + lag, '/done', True), (1.05 + lag, '/done', True), (1.1, '/r', 1.0)]
    rows = sorted([(1, '/a', True), *ending, (9, '/b', True), (9.9, '/done', True)])
    assert episodes(events_of(PAID + 'episode: {topic: /done}', rows)) == [
        ([('a', 1)], True),
        (['a b'], True),
    ]


def test_cut_on_truncates():
    events = events_of(AB + 'episode: {cut_on: b}', [(1, '/a', True), (2, '/b', True)])
    assert (events[-1].truncated, events[-1].terminated) == (True, False)


@pytest.mark.parametrize('debounce', [0, 0.5])
def test_starting_on_the_dock_is_not_an_episode(debounce):
    text = f"""
    propositions:
      low: {{topic: /battery, field: percentage, below: 0.2}}
      dock: {{topic: /dock, debounce: {debounce}}}
    episode: {{ends_on: dock}}
    reward: {{proposition: dock}}
    """
    rows = [
        (0, '/battery', battery(0.1)),
        (0.3, '/dock', True),
        (5, '/dock', False),
        (9, '/dock', True),
    ]
    assert episodes(events_of(text, rows, end=12)) == [(['low', 'low', ('dock low', 1)], True)]


def test_events_on_the_dock_belong_to_the_next_episode():
    rows = [(0, '/b', False), (3, '/b', True), (4, '/a', True), (5, '/b', False), (6, '/b', True)]
    assert episodes(events_of(AB + 'episode: {ends_on: b}', rows)) == [
        (['b'], True),
        (['a b', 'a', 'a b'], True),
    ]


def test_actions_close_steps_and_the_driver_starts_episodes():
    labeler = labeler_of(PAID + 'step: {every: action}\nepisode: {ends_on: b}')
    feed(labeler, [(0, '/a', True)])
    assert labeler.begin(SECOND) == [Start(SECOND, frozenset('a'), None)]
    assert not feed(labeler, [(2, '/a', False)])
    assert not labeler.action_finished(3 * SECOND)
    feed(labeler, [(3.2, '/r', -1.0)])
    assert steps_of(labeler.tick(4 * SECOND)) == [('', -1)]
    feed(labeler, [*blip(5, '/a'), (6, '/b', True)])
    labeler.action_finished(7 * SECOND)
    assert labeler.tick(8 * SECOND) == [Step(7 * SECOND, frozenset('ab'), 0, None, True, False)]
    labeler.action_finished(9 * SECOND)
    assert not labeler.tick(20 * SECOND)


def test_with_no_reward_topic_a_step_comes_as_soon_as_it_has_settled():
    labeler = labeler_of(AB + 'step: {every: action}')
    labeler.begin(0)
    assert steps_of(labeler.action_finished(SECOND)) == ['']
    assert labeler.begin(2 * SECOND)[0] == End(2 * SECOND, False, 'a new episode began')
    labeler = labeler_of(AB + 'step: {every: action, settle: 0.2}')
    labeler.begin(0)
    assert not labeler.action_finished(SECOND)
    assert steps_of(feed(labeler, [(1.1, '/a', True), (1.3, '/b', True)])) == ['a']


def test_a_clock_that_jumps_back_cuts_the_episode_and_clears_the_detectors():
    labeler = labeler_of(PAID + 'observation: [{topic: /a}]')
    events = feed(labeler, [(50, '/a', True), (49.99, '/r', 1.0), (1, '/b', True)])
    assert steps_of(events) == [('a', 1)]
    assert events[-1] == End(50 * SECOND, False, 'the clock jumped back by 49.0 s')
    start, step = labeler.tick(2 * SECOND)
    assert (start.label, step.label, step.observation) == (set(), {'b'}, (None,))


def test_a_clock_that_leaps_to_wall_time_makes_no_flood_of_steps():
    events = events_of(AB + 'step: {every: 0.1}', [(0, '/a', True), (1.7e9, '/b', True)])
    assert [steps for steps, _ in episodes(events)] == [['a'], ['b']]


def test_a_silent_stream_is_stale_and_keeps_its_value():
    labeler = labeler_of('propositions: {near: {topic: /scan, below: 1}}')
    feed(labeler, [(n / 10, '/scan', scan([0.5])) for n in range(11)])
    assert labeler.ready
    labeler.tick(4 * SECOND)
    assert labeler.status() == [('near', '/scan', True, 3.0, '/scan has been silent for 3.0 s')]
    assert not labeler.ready
    feed(labeler, [(5, '/scan', scan([0.5]))])
    assert not labeler.stale()


@pytest.mark.parametrize(
    ('rule', 'message', 'latched', 'stale'),
    [
        ('field: data', False, False, True),
        ('field: data', False, True, False),
        ('field: data', True, False, False),
        ('field: data', None, False, False),
        ('pulse: true', False, False, False),
        ('stale_after: never', False, False, False),
        ('stale_after: 30', True, True, True),
        ('within: {center: [9, 9], radius: 1}', amcl(0, 0), False, False),
        ('within: {center: [9, 9], radius: 1}', pose(0, 0), False, True),
    ],
)
def test_only_streams_go_stale(rule, message, latched, stale):
    rule = 'hidden: false' if message is None else rule
    labeler = labeler_of(f'propositions: {{p: {{topic: /t, {rule}}}}}')
    labeler.advertise('/t', plain(message).__msgtype__, latched)
    feed(labeler, [(n / 20, '/t', message) for n in range(60)])
    labeler.tick(60 * SECOND)
    assert bool(labeler.stale()) == stale


def test_a_topic_that_never_speaks_is_named_within_seconds_unless_it_tells_of_events():
    labeler = labeler_of("""
    propositions:
      near: {topic: /scan, below: 1}
      typo: {topic: /bumpr}
      bumped: {topic: /bumper}
      calm: {when: '!bumped'}
    reward: {topic: /reward}
    """)
    assert labeler.topics == ['/scan', '/bumpr', '/bumper', '/reward']
    labeler.advertise('/scan', 'sensor_msgs/msg/LaserScan')
    labeler.advertise('/bumper', 'std_msgs/msg/Bool')
    labeler.tick(0)
    assert not labeler.stale()
    assert not labeler.ready
    assert labeler.label == {'calm'}
    labeler.tick(4 * SECOND)
    assert labeler.stale() == [
        '/scan has sent nothing after 4.0 s',
        '/bumpr has no publisher after 4.0 s',
    ]


def test_a_node_of_the_users_own_may_publish_names():
    texts = ['coffee', 'coffee', '', 'mail office', 'a b, c', '["x,y"]']
    rows = [(time, '/events', text) for time, text in enumerate(texts)]
    text = 'names: {topic: /events}\nreward: {proposition: office}'
    assert steps_of(events_of(text, rows)) == [
        'coffee',
        'coffee',
        ('mail office', 1),
        'a b c',
        'x,y',
    ]
    text = 'names: {topic: /events, pulse: false}'
    assert steps_of(events_of(text, rows[:4])) == ['coffee', '', 'mail office']


@pytest.mark.parametrize(
    ('message', 'cause'),
    [('[1]', 'JSON list'), (True, 'String'), (' '.join(map(str, range(2000))), 'limit')],
    ids=['numbers', 'bool', 'many'],
)
def test_bad_names_are_a_fault(message, cause):
    labeler = labeler_of('names: {topic: /events}')
    feed(labeler, [(0, '/events', message)])
    assert cause in labeler.stale()[0]


def test_the_observation_joins_propositions_bins_cells_and_values():
    labeler = labeler_of(
        AB
        + """observation:
      - a
      - {topic: /battery, field: percentage, bins: [0.2, 0.5]}
      - {topic: /pose, cell: 2}
      - {topic: /mode}
    """
    )
    rows = [(0, '/a', True), (0, '/battery', battery(0.3)), (0, '/pose', amcl(-0.5, 4.2))]
    feed(labeler, [*rows, (0, '/mode', 'idle'), (0, '/battery', battery(float('nan')))])
    assert labeler.tick(1)[-1].observation == (1, 1, -1, 2, 'idle')
    feed(labeler, [(1, '/mode', make('std_msgs/ByteMultiArray', None, np.arange(2)))])
    assert 'not one number or text' in labeler.stale()[0]


@given(st.floats(-3, 3), st.floats(-3, 3), st.floats(-9, 9), st.booleans())
def test_a_pose_is_observed_as_real_numbers_in_its_frame(yaw, twist, x, by_link):
    source = 'link: base' if by_link else 'topic: /pose'
    labeler = labeler_of(f'{AB}observation: [{{{source}, pose: [y, x, heading], frame: map}}]')
    message = amcl(x, 0, 'odom')
    message.pose.pose.orientation = turn(yaw)
    own = ('/tf', transform('odom', 'base', x, 0, yaw)) if by_link else ('/pose', message)
    rows = [(0, '/tf', transform('map', 'odom', 1, 2, twist)), (0, *own), (0, '/a', True)]
    feed(labeler, rows)
    north, east, degrees = labeler.tick(1)[-1].observation
    assert (east, north) == pytest.approx((1 + x * math.cos(twist), 2 + x * math.sin(twist)))
    assert math.cos(math.radians(degrees) - yaw - twist) == pytest.approx(1)


def test_a_heading_needs_an_orientation():
    labeler = labeler_of(AB + 'observation: [{topic: /point, pose: [x, y, heading]}]')
    feed(labeler, [(0, '/point', make('geometry_msgs/Point', 1.0, 2.0, 0.0))])
    assert 'a heading needs an orientation' in labeler.stale()[0]


@given(
    st.lists(
        st.tuples(st.integers(0, 900), st.sampled_from(['/a', '/b', '/r']), st.booleans()),
        min_size=1,
    ),
    st.sampled_from(['change', 0.25, 2]),
    st.sampled_from([{}, {'ends_on': 'b'}, {'timeout': 1}]),
)
def test_no_reward_or_rise_is_lost_and_ticks_change_nothing(gaps, every, episode):
    document = {
        'propositions': {'a': {'topic': '/a'}, 'b': {'topic': '/b'}},
        'reward': {'topic': '/r'},
        'step': {'every': every},
        'episode': episode,
    }
    times = np.cumsum([gap for gap, _, _ in gaps]).tolist()
    rows = [(0, '/b', False)] + [(t / 1000, *row[1:]) for t, row in zip(times, gaps, strict=True)]
    end = nanoseconds(rows[-1][0] + 3)
    quiet, ticked = (Labeler(parse_detectors(document)) for _ in range(2))
    events, again, before = [*feed(quiet, rows), *quiet.cut(end)], [], 0
    for row in rows:
        again += ticked.tick(nanoseconds((before + row[0]) / 2))
        again += feed(ticked, [row])
        before = row[0]
    assert [*again, *ticked.cut(end)] == events
    steps = [event for event in events if isinstance(event, Step)]
    assert sum(step.reward for step in steps) == sum(v for _, topic, v in rows if topic == '/r')
    assert [step.time for step in steps] == sorted(step.time for step in steps)
    for time, topic, value in rows:
        if value and topic == '/a' and not episode.get('ends_on'):
            assert any('a' in step.label for step in steps if step.time <= nanoseconds(time + 2))
