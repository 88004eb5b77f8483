"""The live labeler and the monitor, on topics that the tests publish."""

import json
import math
import signal
import time
from collections import Counter
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path

import pytest

import rm_learning
from bag_making import detector_file
from rm_learning.labeling import label_bags
from rm_learning.machine import Edge, Guard, RewardMachine
from ros.graph_processes import Graph, wait_until

pytest.importorskip('rclpy', reason='needs a sourced ROS 2 or the ros extra (x86-64 Linux)')

from geometry_msgs.msg import PoseStamped
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import BatteryState, LaserScan
from std_msgs.msg import Bool, Empty, Float32, Float64, Int32, String
from visualization_msgs.msg import MarkerArray

from rm_learning.ros.io.senses import Senses
from rm_learning.ros.io.taps import Tap
from ros.probe import Probe


@contextmanager
def probing(folder):
    with Graph(folder) as graph, Probe(graph.namespace) as probe:
        yield graph, probe


def monitor(graph, detectors, *arguments):
    return graph.run(
        'monitor', '-m', 'rm_learning', 'graph', 'monitor', '--out=run', '--json',
        f'--detectors={detector_file(detectors)}', f'--namespace={graph.namespace}', *arguments,
    )  # fmt: skip


def stop(graph):
    graph.processes['monitor'].send_signal(signal.SIGINT)
    assert graph.statuses(['monitor']) == {'monitor': 130}, graph.output('monitor')
    assert 'Traceback' not in graph.output('monitor')
    return rm_learning.load_traces('run')


def holds(probe, name, truth='true'):
    wait_until(lambda: probe.says('labeler', f'{name}: holds') == truth)


def rises(trace):
    pairs = pairwise((trace.initial_label, *trace.labels))
    return Counter(name for before, label in pairs for name in label - before)


def test_any_publisher_is_heard_and_a_silent_or_misread_topic_is_named(tmp_path):
    detectors = """
        propositions:
          on: {topic: switch}
          near: {topic: scan, below: 1, stale_after: never}
          n: {topic: bell}
          absent: {topic: nothing}
          low: {topic: battery, field: percent, below: 0.2}
          lab: {topic: pose, within: {center: [1, 2], radius: 0.5}}
          hall: {topic: pose, within: {polygon: [[4, 4], [5, 4], [5, 5]]}}
    """
    with probing(tmp_path) as (graph, probe):
        probe.publisher(Bool, 'switch', latched=True).publish(Bool(data=True))
        probe.publisher(Bool, 'switch')
        markers = probe.listen(MarkerArray, 'regions', latched=True)
        monitor(graph, detectors)
        holds(probe, 'on')

        scanner = probe.publisher(LaserScan, 'scan', reliable=False)
        scan = LaserScan(range_min=0.1, range_max=9.0, ranges=[0.0, math.nan, math.inf, 2.0])
        probe.node.create_timer(0.1, lambda: scanner.publish(scan))
        holds(probe, 'near', 'false')
        scan.ranges = [2.0, -math.inf]
        holds(probe, 'near')

        bells = [probe.publisher(Empty, 'bell', reliable=each) for each in (True, False)]
        battery, poses = (
            probe.publisher(BatteryState, 'battery'),
            probe.publisher(PoseStamped, 'pose'),
        )
        probe.connect(battery, poses, *bells)
        wait_until(lambda: bells[0].get_subscription_count() == 2)
        bells[0].publish(Empty())
        battery.publish(BatteryState(percentage=0.5))
        pose = PoseStamped()
        pose.header.frame_id, pose.pose.position.x, pose.pose.position.y = 'map', 1.0, 2.0
        poses.publish(pose)
        wait_until(lambda: markers and any(each.color.g > 0.7 for each in markers[-1].markers))
        wait_until(lambda: "did you mean 'percentage'" in probe.says('labeler'))
        wait_until(lambda: 'nothing has no publisher' in probe.says('labeler'))
        assert probe.says('labeler', 'absent: age (s)') == 'never'
        assert float(probe.says('labeler', 'on: age (s)')) > 0
        drawn = {(m.ns, m.header.frame_id, m.color.g > 0.7) for m in markers[-1].markers}
        assert drawn == {('lab', 'map', True), ('hall', 'map', False)}
        (trace,) = stop(graph)
    assert sum('n' in label for label in trace.labels) == 1
    assert trace.actions == trace.rewards == trace.observations == ()


def test_a_machine_is_followed_and_the_recording_labels_the_same(tmp_path):
    edges = [Edge(0, Guard.parse('key'), 1), Edge(1, Guard.parse('door'), 0, 1)]
    RewardMachine(2, edges).save('machine.json')
    detectors = """
        names: {topic: events}
        reward: {topic: reward, window: 1}
        episode: {topic: over}
    """
    with probing(tmp_path) as (graph, probe):
        states = probe.listen(Int32, 'machine_state', latched=True)
        predictions = probe.listen(Float64, 'predicted_reward')
        surprises = probe.listen(String, 'counterexamples')
        explanations = probe.listen(String, 'explanation', latched=True)
        kinds = {'events': String, 'reward': Float32, 'over': Empty}
        events, reward, over = (probe.publisher(kind, name) for name, kind in kinds.items())
        monitor(graph, detectors, '--machine=machine.json', '--record')
        probe.connect(events, reward, over)
        wait_until(lambda: probe.says('monitor') and 'yet' not in probe.says('labeler'))
        for count, messages in enumerate(
            [
                [(events, String(data='key'))],
                [(events, String(data='door')), (reward, Float32(data=1.0))],
                [(reward, Float32(data=2.0)), (events, String(data='door')), (over, Empty())],
                [(events, String(data='key'))],
            ]
        ):
            for publisher, message in messages:
                publisher.publish(message)
            wait_until(lambda count=count: len(predictions) > count)
        wait_until(lambda: surprises and probe.says('monitor', 'counterexamples') == '1')
        published = {
            topic
            for node in ('labeler', 'monitor')
            for topic, _ in probe.node.get_publisher_names_and_types_by_node(node, graph.namespace)
        }
        traces = stop(graph)
    assert not {topic.rpartition('/')[2] for topic in published} & {
        'cmd_vel',
        'goal_pose',
        'reward',
    }
    assert [message.data for message in predictions] == [0, 1, 0, 0]
    assert [message.data for message in states][:3] == [0, 1, 0]
    told = [json.loads(message.data) for message in explanations]
    assert [(its['episode'], its['status'], its['needs']) for its in told][:4] == [
        (0, 'unfinished', ['key', 'door']),
        (0, 'unfinished', ['door']),
        (0, 'succeeded', []),
        (1, 'unfinished', ['key', 'door']),
    ]
    summary = json.loads(Path('run/summary.json').read_text())
    assert (summary['successes'], summary['failures']) == (1, {'still needs door': 1})
    expected = {'episode': 0, 'step': 3, 'machine_state': 0, 'label': ['door']}
    assert json.loads(surprises[0].data) == {**expected, 'predicted': 0, 'reward': 2}
    assert Path('run/counterexamples.jsonl').read_text() == surprises[0].data + '\n'
    assert [(trace.rewards, trace.terminated) for trace in traces] == [
        ((0, 1, 2), True),
        ((0,), False),
    ]
    assert label_bags(['run/bag']).traces == traces
    assert label_bags(['run/bag'], 'detectors.yaml').traces == traces


def test_twenty_detectors_at_100_hz_lose_no_pulse_even_if_the_labeler_stalls(tmp_path):
    names = [f'p{number}' for number in range(20)]
    entries = ', '.join(f'{name}: {{topic: {name}, stale_after: never}}' for name in names)
    with probing(tmp_path) as (graph, probe):
        publishers = [probe.publisher(Bool, name) for name in names]
        process = monitor(graph, f'propositions: {{{entries}}}')
        probe.connect(*publishers)
        began = time.monotonic()
        for tick in range(300):
            time.sleep(max(0, began + tick / 100 - time.monotonic()))
            if tick in (100, 150):
                process.send_signal(signal.SIGSTOP if tick == 100 else signal.SIGCONT)
            for number, publisher in enumerate(publishers):
                publisher.publish(Bool(data=tick % 25 == number + 2))
        for publisher in publishers:
            publisher.wait_for_all_acked()
        (trace,) = stop(graph)
    assert rises(trace) == dict.fromkeys(names, 12)
    assert not trace.labels[-1]


def test_ten_thousand_events_in_one_burst_are_all_stored(tmp_path):
    with probing(tmp_path) as (graph, probe):
        events = probe.publisher(String, 'events', depth=20_000)
        monitor(graph, 'names: {topic: events}')
        probe.connect(events)
        wait_until(lambda: probe.says('monitor'))
        for name in [*'ab' * 5000, 'later']:
            events.publish(String(data=name))
        events.wait_for_all_acked()
        wait_until(lambda: probe.says('labeler', 'steps') == '10001')
        (trace,) = stop(graph)
    assert rises(trace) == {'a': 5000, 'b': 5000, 'later': 1}


def test_a_loss_is_counted_and_cuts_the_episode_and_later_events_are_kept(tmp_path):
    with probing(tmp_path) as (graph, probe):
        events = probe.publisher(String, 'events', depth=1)
        process = monitor(graph, 'names: {topic: events}')
        probe.connect(events)
        wait_until(lambda: events.publish(String(data='first')) or probe.says('monitor'))
        wait_until(lambda: probe.says('labeler', 'steps') not in ('', '0'))
        process.send_signal(signal.SIGSTOP)
        for _ in range(30_000):  # More than the transport holds, and the publisher keeps one.
            events.publish(String(data='a'))
        process.send_signal(signal.SIGCONT)
        events.wait_for_all_acked()
        events.publish(String(data='later'))
        events.wait_for_all_acked()
        wait_until(lambda: probe.says('labeler', 'lost events') not in ('', '0'))
        process.send_signal(signal.SIGINT)
        assert graph.statuses(['monitor']) == {'monitor': 1}
    traces = rm_learning.load_traces('run')
    stored = sum(label == {'a'} for trace in traces for label in trace.labels)
    assert f'at least {30_000 - stored:,} events were lost' in graph.output('monitor')
    assert (traces[0].labels[0], traces[-1].labels[-1]) == ({'first'}, {'later'})
    assert len(traces) > 1


@pytest.mark.parametrize('ahead', [0, 3 * 10**9], ids=['jazzy', 'humble-with-another-clock'])
def test_order_across_topics_holds_with_the_times_that_cyclone_gives(tmp_path, monkeypatch, ahead):
    drain = Tap.drain

    def as_cyclone(tap):
        for message, facts in drain(tap):
            received, sent = 0 if ahead else time.time_ns(), facts['source_timestamp'] + ahead
            yield message, {'received_timestamp': received, 'source_timestamp': sent}

    monkeypatch.setattr(Tap, 'drain', as_cyclone)
    with probing(tmp_path) as (_, probe):
        publishers = {name: probe.publisher(Bool, name) for name in 'ab'}
        senses, heard = Senses(probe.node, 'ab', lambda _: None), []
        wait_until(
            lambda: (
                list(senses.poll())
                or all(each.get_subscription_count() for each in publishers.values())
            )
        )
        for name in 'babba':
            publishers[name].publish(Bool())
            publishers[name].wait_for_all_acked()
        wait_until(lambda: heard.extend(each[0].name for each in senses.poll()) or heard[4:])
    assert ''.join(heard) == 'babba'


def test_a_message_that_is_sent_again_does_not_override_a_newer_one(tmp_path):
    with probing(tmp_path) as (graph, probe):
        door = probe.publisher(Bool, 'door')
        process = monitor(graph, 'propositions: {open: {topic: door, stale_after: never}}')
        probe.connect(door)
        door.publish(Bool(data=True))
        holds(probe, 'open')
        process.send_signal(signal.SIGSTOP)
        for _ in range(900):  # More than the transport holds, so the last are lost.
            door.publish(Bool(data=True))
        process.send_signal(signal.SIGCONT)
        time.sleep(0.3)
        door.publish(Bool(data=False))
        door.wait_for_all_acked()
        (trace,) = stop(graph)
    assert trace.labels == ({'open'}, set())


def test_a_missing_clock_is_named_and_a_jump_back_cuts_the_episode(tmp_path):
    detector_file('propositions: {a: {topic: a}, b: {topic: b}}')
    with probing(tmp_path) as (graph, probe):
        clock, now = probe.publisher(Clock, 'clock'), Clock()
        a, b = probe.publisher(Bool, 'a'), probe.publisher(Bool, 'b')
        parameters = {'detectors': 'detectors.yaml', 'graph': 'monitor', 'use_sim_time': True}
        for node in 'detector', 'monitor':
            graph.start(node, '-r', '/clock:=clock', **parameters, out='run', steps=2)
        wait_until(lambda: 'nothing publishes /clock' in probe.says('labeler'))
        now.clock.sec = 100
        probe.node.create_timer(0.05, lambda: clock.publish(now))
        probe.connect(a, b)
        a.publish(Bool(data=True))
        holds(probe, 'a')
        now.clock.sec = 10
        holds(probe, 'a', 'false')
        b.publish(Bool(data=True))
        holds(probe, 'b')
        now.clock.sec = 11
        assert graph.statuses(['detector', 'monitor']) == {'detector': 0, 'monitor': 0}
    assert 'the clock jumped back by 90.0 s' in graph.output('detector')
    assert [trace.labels for trace in rm_learning.load_traces('run')] == [({'a'},), ({'b'},)]


@pytest.mark.parametrize(
    ('arguments', 'cause'),
    [
        (['monitor'], 'name the detector file'),
        (['monitor', '--detectors=bad.yaml'], "'a b' cannot name a topic"),
        (['monitor', '--detectors=bad.yaml', '--set=wachdog=1'], "did you mean 'watchdog'"),
        (['monitor', '--render'], 'has no view'),
        (['replay'], 'name the bag'),
        (['jirp_robot', '--discovery=subnet'], 'stays on localhost'),
    ],
)
def test_a_graph_that_cannot_start_says_why(cli, arguments, cause):
    detector_file('propositions: {a: {topic: a b}}', 'bad.yaml')
    done = cli('graph', *arguments, '--namespace=refused')
    assert done.returncode == 1
    assert cause in done.stderr
