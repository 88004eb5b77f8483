"""Runs are recorded, and bags are replayed through the graph with nothing lost."""

import json
import subprocess
import sys
import time
from pathlib import Path

import pytest

import rm_learning
from bag_making import detector_file, write_bag, write_mcap
from rm_learning.labeling import label_bags
from rm_learning.ros.graphs import config_folder
from ros.graph_processes import Graph, wait_until

pytest.importorskip('rclpy', reason='needs a sourced ROS 2 or the ros extra (x86-64 Linux)')

from std_msgs.msg import String

from rm_sim.robot.body import TASK
from rm_sim.robot.tour import write_tour
from ros.probe import Probe, qos

MOCK_DETECTORS = config_folder() / 'detectors' / 'mock_robot.yaml'


@pytest.fixture
def graph(cli):
    def run(*arguments):
        done = cli('graph', *arguments, '--json')
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    return run


def assert_replays(graph, bag, traces, *arguments):
    summary = graph('replay', f'--bag={bag}', '--out=replayed', *arguments)
    assert rm_learning.load_traces('replayed') == traces
    machine = rm_learning.RewardMachine.load('replayed/machine.json')
    assert all(machine.first_misfit(trace) is None for trace in traces)
    assert summary['counterexamples'] == 0
    return machine


def test_a_recorded_simulation_gives_the_same_traces_offline_and_replayed(graph):
    graph('jirp_vehicle', '--steps=1500', '--out=run', '--record')
    traces = rm_learning.load_traces('run')
    labelled = label_bags(['run/bag'])
    assert (labelled.traces, labelled.problems) == (traces, [])
    assert_replays(graph, 'run/bag', traces)
    warm = rm_learning.train('vehicle', steps=10, experience='run/bag', out=False)
    assert warm.traces[: len(traces)] == traces


def test_bags_with_verdicts_replay_into_a_task(graph):
    runs = {'good': ['ab', 'xab', 'axb', 'abx'] * 2, 'bad': ['a', 'xb', 'ba', 'bxa']}
    for folder, words in runs.items():
        for at, word in enumerate(words):
            write_bag(
                f'bags/{folder}/run{at}', [(t + 1, '/events', e) for t, e in enumerate(word)]
            )
    detectors = detector_file('names: {topic: /events}')
    summary = graph('replay', '--bag=bags', f'--detectors={detectors}', '--out=replayed')
    assert rm_learning.RewardMachine.load('replayed').sentences == ('a, then b',)
    assert (summary['successes'], summary['counterexamples']) == (8, 0)
    assert summary['failures'] == {'still needs b': 3, 'still needs a, then b': 1}


def test_the_mock_robot_learns_and_its_recording_replays(graph):
    command = [sys.executable, '-m', 'rm_learning', 'graph', 'jirp_robot', '--steps=40', '--json']
    done = subprocess.run(
        [*command, '--out=run', '--record', '--set=mock_speed=100'],
        capture_output=True, text=True, timeout=400, check=False,
    )  # fmt: skip
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)['steps'] == 40
    run = rm_learning.load_run('run')
    for trace in run.traces:
        goals = [{f'at_{run.interface.action_names[action]}'} for action in trace.actions]
        assert (list(trace.labels), trace.rewards) == (goals, TASK.run(goals))
        assert run.machine.first_misfit(trace) is None
    assert label_bags(['run/bag']).traces == run.traces
    again = label_bags(['run/bag'], MOCK_DETECTORS)
    assert again.traces == run.traces
    assert_replays(graph, 'run/bag', run.traces)


def test_a_robots_bag_replays_as_it_is_labelled_offline(graph):
    write_tour(Path('tour'), minutes=20)
    traces = label_bags(['tour'], MOCK_DETECTORS).traces
    machine = assert_replays(graph, 'tour', traces, f'--detectors={MOCK_DETECTORS}')
    assert machine.run([['at_shelf'], ['at_desk'], ['at_dock']])[-1] == 1


@pytest.fixture
def parameters():
    """Those of a replay that is longer than the nodes' queues."""
    write_bag('bag', [(tick / 10, '/events', 'ab'[tick % 2]) for tick in range(3000)])
    detector_file('names: {topic: /events}\nreward: {proposition: b}\nepisode: {timeout: 5}')
    return {'graph': 'replay', 'bag': 'bag', 'detectors': 'detectors.yaml', 'out': 'out'}


def test_a_listener_that_starts_late_misses_nothing(tmp_path, parameters):
    with Graph(tmp_path) as graph:
        for node in 'player', 'inference', 'monitor':
            time.sleep(3 * (node == 'monitor'))
            graph.start(node, **parameters)
        assert set(graph.statuses(graph.processes).values()) == {0}
    assert rm_learning.load_traces('out') == label_bags(['bag'], 'detectors.yaml').traces


def test_a_replay_waits_until_hypotheses_reach_the_monitor(tmp_path, parameters):
    with Graph(tmp_path) as graph, Probe(graph.namespace) as probe:
        graph.start('player', **parameters)
        graph.start('inference', **parameters)
        graph.start('monitor', '-r', 'hypothesis:=relayed', **parameters)
        wait_until(lambda: 'waiting for the inference node' in graph.output('monitor'))
        assert graph.processes['inference'].poll() is None
        relay = probe.publisher(String, 'relayed', latched=True)
        probe.node.create_subscription(String, 'hypothesis', relay.publish, qos(latched=True))
        assert set(graph.statuses(graph.processes).values()) == {0}
    assert rm_learning.RewardMachine.load('out/machine.json').run([['a'], ['b']]) == (0, 1)


def test_a_rate_paces_the_replay_and_lrm_needs_no_reward(graph):
    write_bag('bag', [(tick, '/events', 'ab'[tick % 2]) for tick in range(21)])
    detector_file('names: {topic: /events}')
    began = time.monotonic()
    summary = graph(
        'replay', '--bag=bag', '--detectors=detectors.yaml', '--rate=20', '--method=lrm'
    )
    assert time.monotonic() - began >= 1
    assert (summary['steps'], summary['counterexamples']) == (21, None)


def test_verdicts_and_confidences_reach_the_graph(graph):
    for folder, story in ('success', 'ab'), ('failure', 'ba'):
        rows = [(time, '/events', json.dumps({name: 0.9})) for time, name in enumerate(story)]
        write_mcap(f'runs/{folder}/one.mcap', rows)
    traces = label_bags(['runs'], detector_file('names: {topic: /events}')).traces
    assert [(each.success, each.confidences[0]) for each in traces] == [
        (0, {'b': 0.9}),
        (1, {'a': 0.9}),
    ]
    graph('replay', '--bag=runs', '--detectors=detectors.yaml', '--out=out')
    assert rm_learning.load_traces('out') == traces


def test_outcomes_from_a_file_are_paid(graph):
    write_bag('bag', [(0, '/events', 'a'), (1, '/events', 'b')])
    detector_file('bag: 3', 'outcomes.yaml')
    detector_file('names: {topic: /events}\nreward: {file: outcomes.yaml}')
    traces = label_bags(['bag'], 'detectors.yaml').traces
    assert traces[0].rewards == (0, 3)
    assert_replays(graph, 'bag', traces, '--detectors=detectors.yaml')


@pytest.mark.parametrize(
    ('detectors', 'cause'),
    [
        ('propositions: {a: {topic: /events, field: date}}', 'their labels would be wrong'),
        ('propositions: {a: {topic: /event}}', "did you mean '/events'"),
        ('names: {topic: /events}', 'reward'),
        (None, 'needs a detector file'),
    ],
)
def test_a_bag_that_cannot_be_learnt_from_gives_no_machine(cli, detectors, cause):
    write_bag('bag', [(0, '/events', 'a'), (1, '/events', 'b')])
    given = [f'--detectors={detector_file(detectors)}'] if detectors else []
    done = cli('graph', 'replay', '--bag=bag', '--out=out', *given)
    assert done.returncode == 1
    assert cause in done.stderr
    assert not Path('out/machine.json').exists()


@pytest.mark.parametrize(
    ('namespace', 'remap'), [('', ()), ('/mock_robot', ('-r', 'goal_pose:=/elsewhere/goal_pose'))]
)
def test_an_actuator_enables_itself_only_beside_the_mock_robot(tmp_path, namespace, remap):
    with Graph(tmp_path) as graph:
        graph.namespace += namespace
        graph.start('actuator', *remap, graph='practice', detectors=MOCK_DETECTORS)
        assert graph.statuses(['actuator']) == {'actuator': 1}
    assert 'the practice graph enables itself' in graph.output('actuator')
