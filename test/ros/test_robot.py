"""The robot graph, as separate processes, driving the mock robot."""

import signal
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

import rm_learning
from rm_learning.labeling import label_bags
from ros.graph_processes import Graph, wait_until

pytest.importorskip('rclpy', reason='needs a sourced ROS 2 or the ros extra (x86-64 Linux)')

from action_msgs.msg import GoalStatus, GoalStatusArray
from action_msgs.srv import CancelGoal
from geometry_msgs.msg import PoseStamped, Twist, TwistStamped
from rosgraph_msgs.msg import Clock
from std_msgs.msg import Bool

from rm_learning.ros.graphs import ROBOT_NODES
from ros.probe import Probe

EXECUTING, CANCELED = GoalStatus.STATUS_EXECUTING, GoalStatus.STATUS_CANCELED
STATUS = 'navigate_to_pose/_action/status'
SENSES = """
propositions:
  at_lab: {topic: odom, within: {center: [1.6, -1.2], radius: 0.45, frame: odom}, stale_after: 60}
  door: {topic: door, stale_after: PATIENCE}
reward: {topic: reward, window: 0.05}
observation: [at_lab]
"""
GOALS = 'actions: {goals: {lab: at_lab, corner: [2, 2]}}'
TWISTS = 'actions: {twists: {spin: {angular: 0.5, linear: 0.1, seconds: 60}}}'


class Rig:
    """The mock robot, a door sensor that can fall silent, and the nodes under test."""

    def __init__(self, graph, probe, actions, twist=Twist, patience=60, **mock):
        self.graph, self.probe = graph, probe
        Path(graph.folder, 'robot.yaml').write_text(
            SENSES.replace('PATIENCE', str(patience)) + actions
        )
        self.parameters = {
            'graph': 'robot',
            'detectors': 'robot.yaml',
            'watchdog': patience,
            'out': 'run',
        }
        self.parameters['method'] = 'q'  # It starts soonest.
        mock = {'mock_speed': 0.01, 'mock_stamped': twist is TwistStamped, **mock}
        arguments = [word for k, v in mock.items() for word in ('-p', f'{k}:={v}')]
        namespace = f'__ns:={graph.namespace}'
        command = ['-m', 'rm_sim.robot', '--ros-args', '-r', namespace, *arguments]
        self.start_mock = lambda: graph.run('mock', *command)
        self.start_mock()
        self.sensing = True
        door = probe.publisher(Bool, 'door')
        probe.node.create_timer(0.1, lambda: self.sensing and door.publish(Bool()))
        self._twists = probe.listen(twist, 'cmd_vel')
        self.statuses = probe.listen(GoalStatusArray, STATUS, latched=True)
        self.goals = probe.listen(PoseStamped, 'goal_pose')

    def start(self, *nodes, **parameters):
        for node in nodes or ROBOT_NODES:
            self.graph.start(node, **self.parameters | parameters)

    def command(self):
        return self.graph.run(
            'command', '-m', 'rm_learning', 'graph', 'robot', '--detectors=robot.yaml',
            '--out=run', f'--namespace={self.graph.namespace}', '--method=q',
            f'--set=watchdog={self.parameters["watchdog"]}',
        )  # fmt: skip

    @property
    def goal(self):
        """The status of the navigator's latest goal."""
        return self.statuses[-1].status_list[-1].status if self.statuses else None

    @property
    def twist(self):
        return getattr(self._twists[-1], 'twist', self._twists[-1]) if self._twists else None

    @property
    def status(self):
        return self.probe.call('status').message

    def drive(self):
        self.probe.insist('enable')
        self.probe.insist('confirm_reset')
        wait_until(lambda: self.goal == EXECUTING or self.twist not in (None, Twist()))

    def await_stop(self):
        wait_until(lambda: self.twist == Twist() and self.goal in (None, CANCELED))

    def assert_stays_still(self):
        before = len(self.goals), self.goal
        time.sleep(0.5)
        assert (len(self.goals), self.goal) == before
        assert self.twist in (None, Twist())

    def steps(self):
        return [state for state in self.probe.documents('state') if state['kind'] == 'step']


@contextmanager
def rigged(folder, actions, **mock):
    with Graph(folder) as graph, Probe(graph.namespace) as probe:
        yield Rig(graph, probe, actions, **mock)


@contextmanager
def frozen(process):
    process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        process.send_signal(signal.SIGCONT)


@pytest.fixture(scope='module')
def _stack(tmp_path_factory):
    with rigged(tmp_path_factory.mktemp('robot'), GOALS, patience=3) as rig:
        rig.start()
        yield rig


@pytest.fixture
def rig(_stack):
    """One running graph serves many tests; each leaves it disabled."""
    wait_until(lambda: 'ready to be enabled' in _stack.status)
    yield _stack
    _stack.sensing = True
    _stack.probe.call('disable')
    cancel_all(_stack)
    wait_until(lambda: _stack.goal != EXECUTING)


def cancel_all(rig):
    rig.probe.request(CancelGoal, 'navigate_to_pose/_action/cancel_goal', CancelGoal.Request())


def test_nothing_moves_until_it_is_enabled_and_the_reset_is_confirmed(rig, cli):
    rig.assert_stays_still()
    for refused in 'resume', 'pause', 'confirm_reset':
        assert not rig.probe.call(refused).success
    where = f'--namespace={rig.graph.namespace}'
    assert 'was refused: it is disabled' in cli('robot', 'resume', where).stderr
    assert 'enabled' in cli('robot', 'enable', where, '--wait=60').stdout
    rig.assert_stays_still()
    assert 'confirm_reset' in rig.status
    assert cli('robot', 'confirm-reset', where, '--wait=60').returncode == 0
    wait_until(lambda: rig.goal == EXECUTING and rig.goals)
    sent = rig.goals[-1]
    assert (sent.header.frame_id, sent.pose.position.x) in [('odom', 1.6), ('map', 2)]


def test_pause_cancels_the_goal_and_resume_sends_it_again(rig):
    rig.drive()
    assert rig.probe.call('pause').success
    rig.await_stop()
    rig.assert_stays_still()
    count = len(rig.goals)
    rig.probe.insist('resume')
    wait_until(lambda: rig.goal == EXECUTING and len(rig.goals) > count)
    assert rig.goals[-1].pose == rig.goals[-2].pose


def test_stale_input_stops_the_robot_and_its_return_does_not_restart_it(rig):
    rig.drive()
    rig.sensing = False
    rig.await_stop()
    assert 'door has been silent' in rig.status
    assert not rig.probe.call('enable').success
    rig.sensing = True
    wait_until(lambda: 'ready to be enabled' in rig.status)
    rig.assert_stays_still()
    assert not rig.steps()


@pytest.mark.parametrize('node', ['policy', 'labeler'])
def test_a_node_that_falls_silent_stops_the_robot(rig, node):
    rig.drive()
    with frozen(rig.graph.processes[f'robot_{node}']):
        rig.await_stop()
        assert f'the {node} node has been silent' in rig.status
    wait_until(lambda: 'ready to be enabled' in rig.status)
    rig.assert_stays_still()


def test_another_clients_goal_is_neither_cancelled_nor_replaced(rig):
    rig.drive()
    theirs = PoseStamped()
    theirs.header.frame_id, theirs.pose.position.x = 'map', 2.5
    publisher = rig.probe.publisher(PoseStamped, 'goal_pose')
    wait_until(lambda: publisher.get_subscription_count() == 2)
    publisher.publish(theirs)
    wait_until(lambda: rig.status.startswith('disabled') and rig.goals[-1] == theirs)
    assert "another client's goal" in rig.probe.call('enable').message
    rig.probe.call('disable')
    time.sleep(0.5)
    assert (rig.goal, rig.goals[-1]) == (EXECUTING, theirs)


def test_a_goal_that_the_operator_cancels_is_not_sent_again(rig):
    rig.drive()
    cancel_all(rig)
    wait_until(lambda: 'another client cancelled' in rig.status and rig.goal == CANCELED)
    rig.assert_stays_still()


def test_a_goal_that_a_stalled_navigator_takes_up_late_is_cancelled(rig):
    rig.probe.insist('enable')
    count = len(rig.statuses)
    with frozen(rig.graph.processes['mock']):
        rig.probe.insist('confirm_reset')
        wait_until(lambda: 'disabled: the navigator did not accept the goal' in rig.status)
        time.sleep(2)
    wait_until(lambda: len(rig.statuses) > count and rig.goal == CANCELED)


def test_a_goal_that_the_navigator_loses_in_a_restart_does_not_block_the_next(rig):
    rig.drive()
    rig.graph.processes['mock'].terminate()
    wait_until(lambda: rig.status.startswith('disabled'))
    rig.start_mock()
    count = len(rig.goals)
    rig.drive()
    wait_until(lambda: len(rig.goals) > count)


def test_a_restarted_actuator_is_disabled_and_ignores_the_latched_action(rig):
    rig.drive()
    rig.graph.processes['actuator'].kill()
    rig.graph.processes['actuator'].wait()
    cancel_all(rig)
    wait_until(lambda: rig.goal == CANCELED)
    rig.start('actuator')
    wait_until(lambda: 'not been enabled; ready' in rig.probe.says('actuator', 'status'))
    wait_until(lambda: rig.probe.documents('action'))
    rig.probe.insist('enable')
    rig.assert_stays_still()


@pytest.mark.parametrize(
    ('number', 'actions', 'twist'),
    [
        (signal.SIGINT, GOALS, Twist),
        (signal.SIGTERM, TWISTS, TwistStamped),
        (signal.SIGKILL, TWISTS, Twist),
    ],
    ids=['SIGINT-goal', 'SIGTERM-stamped', 'SIGKILL-twist'],
)
def test_a_signal_to_the_command_stops_the_robot(tmp_path, number, actions, twist):
    with rigged(tmp_path, actions, twist=twist) as rig:
        command = rig.command()
        rig.drive()
        command.send_signal(number)
        status = rig.graph.statuses(['command'])['command']
        rig.await_stop()
        rig.assert_stays_still()
    assert status == (-number if number == signal.SIGKILL else 128 + number)
    assert 'Traceback' not in rig.graph.output('command')
    assert rm_learning.load_run('run').interface.action_names


def test_a_hang_up_of_the_actuator_alone_stops_the_robot_and_ends_the_run(tmp_path):
    with rigged(tmp_path, GOALS) as rig:
        rig.start()
        rig.drive()
        rig.graph.processes['actuator'].send_signal(signal.SIGHUP)
        assert rig.graph.statuses(ROBOT_NODES) == dict.fromkeys(ROBOT_NODES, 0)
        rig.await_stop()
    assert Path('run/summary.json').exists()


def test_a_base_that_reads_the_other_twist_is_named(tmp_path):
    with rigged(tmp_path, TWISTS.replace('{twists', '{stamped: true, twists')) as rig:
        rig.start()
        wait_until(lambda: 'read as geometry_msgs/msg/Twist,' in rig.probe.call('enable').message)
        assert rig.twist is None


def test_goals_that_abort_time_out_or_miss_their_region_are_labelled_failed(tmp_path):
    goals = 'wall: [9, 9], slow: [2, 2], miss: {region: at_lab, at: [-2, 0]}, stay: [-2, 0]'
    actions = f'actions: {{goals: {{{goals}}}, timeout: 1, reset: {{goal: stay, confirm: false}}}}'
    with rigged(tmp_path, actions, mock_speed=0.001) as rig:
        rig.start(epsilon=1, steps=12, seed=1)
        rig.probe.insist('enable')
        assert rig.graph.statuses(ROBOT_NODES) == dict.fromkeys(ROBOT_NODES, 0)
    (trace,) = rm_learning.load_run('run').traces
    failed = dict(
        zip(trace.actions, ('goal_failed' in label for label in trace.labels), strict=True)
    )
    assert failed == {0: True, 1: True, 2: True, 3: False}


def test_discarded_episodes_vanish_and_finished_ones_outlast_a_power_cut(tmp_path):
    actions = 'actions: {twists: {left: {angular: 1, seconds: 0.05}, on: {seconds: 0.05}}}'
    with rigged(tmp_path, actions) as rig:

        def play(episodes):
            for _ in range(episodes):
                count = len(rig.steps())
                rig.probe.insist('confirm_reset')
                wait_until(lambda count=count: len(rig.steps()) == count + 3)

        def kept():
            return [trace for trace in rm_learning.load_run('run').traces if len(trace) == 3]

        rig.start(method='jirp', episode_limit=3, resume=True, record=True)
        rig.probe.insist('enable')
        with frozen(rig.graph.processes['inference']):  # Control does not wait for it.
            play(2)
            rig.probe.insist('discard')
        play(1)
        last = [step.get('action', 0) for step in rig.steps()[-3:]]
        wait_until(lambda: rm_learning.load_run('run').summary['steps'] == 9)
        for node in ROBOT_NODES:
            rig.graph.processes[node].kill()
        before = kept()
        assert len(before) == 2
        assert list(before[-1].actions) == last

    with rigged(tmp_path, actions) as rig:
        rig.start(method='jirp', resume=True, record=True, steps=15)
        wait_until(lambda: 'ready to be enabled' in rig.status)
        rig.assert_stays_still()
        rig.probe.insist('enable')
        play(1)
        rig.probe.insist('discard')
        play(1)
        assert rig.graph.statuses(ROBOT_NODES) == dict.fromkeys(ROBOT_NODES, 0)
    run = rm_learning.load_run('run')
    assert (run.traces[:2], len(run.traces), run.summary['steps']) == (before, 3, 15)
    assert rm_learning.load_traces('run') == run.traces
    assert label_bags(['run/bag2']).traces == run.traces[2:]

    Path('robot.yaml').write_text(Path('robot.yaml').read_text().replace('left', 'right'))
    with Graph(tmp_path) as graph:
        for node in 'robot_labeler', 'robot_policy':
            graph.start(node, **rig.parameters | {'method': 'jirp', 'resume': True})
        assert graph.statuses(['robot_policy']) == {'robot_policy': 1}
    assert 'the run has the actions left, on' in graph.output('robot_policy')


def test_a_clock_that_jumps_back_or_stands_still_stops_the_robot(tmp_path):
    with rigged(tmp_path, TWISTS, patience=4) as rig:
        clock, now, pace = rig.probe.publisher(Clock, 'clock'), Clock(), [0]

        def tick():
            now.clock.sec, now.clock.nanosec = divmod(
                now.clock.sec * 10**9 + now.clock.nanosec + pace[0], 10**9
            )
            clock.publish(now)

        for node in ROBOT_NODES:
            rig.graph.start(node, '-r', '/clock:=clock', use_sim_time=True, **rig.parameters)
        wait_until(lambda: 'nothing publishes /clock' in rig.probe.call('enable').message)
        now.clock.sec, pace[0] = 1000, 10**7
        rig.probe.node.create_timer(0.05, tick)
        rig.drive()
        pace[0] = -(10**9)
        rig.await_stop()
        pace[0] = 10**7
        wait_until(lambda: 'the clock jumped back' in rig.graph.output('robot_labeler'))
        assert rig.status.startswith('disabled')
        rig.drive()
        pace[0] = 0
        rig.await_stop()
        assert '/clock has stood still' in rig.status
