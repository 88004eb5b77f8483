"""The robot graph, as separate processes, driving the mock robot."""

import json
import os
import signal
import time
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest

import rm_learning
from rm_learning.labeling import label_bags
from ros.graph_processes import Graph, wait_until

pytest.importorskip('rclpy', reason='needs a sourced ROS 2 or the ros extra (x86-64 Linux)')

from action_msgs.msg import GoalStatus, GoalStatusArray
from action_msgs.srv import CancelGoal
from geometry_msgs.msg import PoseStamped, Twist, TwistStamped
from rclpy.time import Time
from rosgraph_msgs.msg import Clock
from std_msgs.msg import Bool, Empty

from rm_learning.robot.skills import Actions
from rm_learning.ros.graphs import ROBOT_NODES
from rm_learning.ros.io.motion_record import Leftover
from rm_learning.ros.io.nav2 import Nav2Channel
from ros.probe import Probe

EXECUTING, CANCELED = GoalStatus.STATUS_EXECUTING, GoalStatus.STATUS_CANCELED
STATUS = 'navigate_to_pose/_action/status'
SENSES = """
propositions:
  at_lab: {topic: odom, within: {center: [1.6, -1.2], radius: 0.45, frame: odom}, stale_after: 60}
  door: {topic: door, stale_after: PATIENCE}
  bumped: {topic: bumper, pulse: true}
step: {settle: 0}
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
            'peer_timeout': 120,
        }
        self.parameters['method'] = 'q'  # It starts soonest.
        mock = {'mock_speed': 0.01, 'mock_stamped': twist is TwistStamped, **mock}
        arguments = [word for k, v in mock.items() for word in ('-p', f'{k}:={v}')]
        namespace = f'__ns:={graph.namespace}'
        command = ['-m', 'rm_sim.robot', '--ros-args', '-r', namespace, *arguments]
        self.start_mock = lambda: graph.run('mock', *command)
        self.start_mock()
        self.sensing, self.bumper = True, probe.publisher(Empty, 'bumper')
        door = probe.publisher(Bool, 'door')
        probe.node.create_timer(0.1, lambda: self.sensing and door.publish(Bool()))
        self._twists = probe.listen(twist, 'cmd_vel')
        self.statuses = probe.listen(GoalStatusArray, STATUS, latched=True)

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
        """A process that has only sent goals, and only just begun, may not have met the probe."""
        stops = [(Twist(), None), (Twist(), CANCELED), (None, CANCELED)]
        wait_until(lambda: (self.twist, self.goal) in stops)

    @property
    def goals(self):
        """The ids of all the goals that the navigator has had."""
        lists = (each.status_list for each in list(self.statuses))
        return {bytes(goal.goal_info.goal_id.uuid) for goals in lists for goal in goals}

    def process(self, node):
        """A node that the command, or the actuator, has started."""
        everyone = psutil.Process(self.graph.processes['command'].pid).children(recursive=True)
        return next(each for each in everyone if node in each.cmdline()[:4])

    def bump(self):
        self.probe.connect(self.bumper)
        self.bumper.publish(Empty())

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
    with rigged(tmp_path_factory.mktemp('robot'), GOALS, patience=4) as rig:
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


def test_the_robot_moves_once_it_is_enabled_and_the_reset_is_confirmed(rig, cli):
    for refused in 'resume', 'pause', 'confirm_reset':
        assert not rig.probe.call(refused).success
    where = f'--namespace={rig.graph.namespace}'
    assert 'was refused: it is disabled' in cli('robot', 'resume', where).stderr
    assert 'enabled' in cli('robot', 'enable', where, '--wait=60').stdout
    assert 'confirm_reset' in rig.status
    assert cli('robot', 'confirm-reset', where, '--wait=60').returncode == 0
    wait_until(lambda: rig.goal == EXECUTING)


def test_pause_cancels_the_goal_and_resume_sends_it_again(rig):
    rig.drive()
    assert rig.probe.call('pause').success
    rig.await_stop()
    count = len(rig.goals)
    rig.probe.insist('resume')
    wait_until(lambda: rig.goal == EXECUTING and len(rig.goals) > count)


def test_stale_input_stops_the_robot_until_it_is_enabled_again(rig):
    rig.drive()
    rig.sensing = False
    rig.await_stop()
    wait_until(lambda: rig.twist == Twist())
    assert 'door has been silent' in rig.status
    assert not rig.probe.call('enable').success
    rig.sensing = True
    wait_until(lambda: 'ready to be enabled' in rig.status)
    assert not rig.steps()


@pytest.mark.parametrize('node', ['policy', 'labeler'])
def test_a_node_that_falls_silent_stops_the_robot(rig, node):
    rig.drive()
    with frozen(rig.graph.processes[f'robot_{node}']):
        rig.await_stop()
        assert f'the {node} node has been silent' in rig.status
    wait_until(lambda: 'ready to be enabled' in rig.status)


def test_another_clients_goal_is_neither_cancelled_nor_replaced(rig):
    rig.drive()
    theirs = PoseStamped()
    theirs.header.frame_id, theirs.pose.position.x = 'map', 2.5
    publisher = rig.probe.publisher(PoseStamped, 'goal_pose')
    rig.probe.connect(publisher)
    time.sleep(0.2)  # At the same moment as ours, it could be mistaken for it.
    count = len(rig.goals)
    publisher.publish(theirs)
    wait_until(lambda: rig.status.startswith('disabled') and len(rig.goals) > count)
    assert "another client's goal" in rig.probe.call('enable').message
    assert rig.probe.call('disable').success
    assert (rig.goal, len(rig.goals)) == (EXECUTING, count + 1)


def test_a_goal_that_the_operator_cancels_is_not_sent_again(rig):
    rig.drive()
    cancel_all(rig)
    wait_until(lambda: 'another client cancelled' in rig.status and rig.goal == CANCELED)


def test_a_goal_that_a_stalled_navigator_takes_up_late_is_cancelled(rig):
    rig.probe.insist('enable')
    count = len(rig.statuses)
    with frozen(rig.graph.processes['mock']):
        rig.probe.insist('confirm_reset')
        wait_until(lambda: 'disabled: the navigator did not accept the goal' in rig.status)
        assert 'has not confirmed that it has stopped' in rig.probe.call('disable').message
    wait_until(lambda: len(rig.statuses) > count and rig.goal == CANCELED)


def test_a_goal_that_the_navigator_loses_in_a_restart_does_not_block_the_next(rig):
    rig.drive()
    rig.graph.processes['mock'].terminate()
    wait_until(lambda: rig.status.startswith('disabled'))
    rig.start_mock()
    count = len(rig.goals)
    rig.drive()
    wait_until(lambda: len(rig.goals) > count)


def test_a_take_over_does_not_take_the_goal_before_for_the_one_to_stop():
    def goal(status, nanoseconds):
        made = GoalStatus(status=status)
        made.goal_info.stamp = Time(seconds=100, nanoseconds=nanoseconds).to_msg()
        return made

    before = {b'a' * 16: goal(CANCELED, 0)}
    with Probe('/take_over') as probe:
        channel = Nav2Channel(probe.node, Actions(goals={'lab': [1, 1]}), lambda: None)
        channel.hear(before)
        channel.take_over(Leftover(skill='lab', goal_sent=100.5))
        channel.hear(before | {b'b' * 16: goal(EXECUTING, 7 * 10**8)})
        assert (channel.key, channel.busy) == (b'b' * 16, True)


def test_the_brake_stops_the_robot_of_a_frozen_actuator(rig):
    rig.drive()
    with frozen(rig.graph.processes['actuator']):
        rig.await_stop()
    assert 'the actuator was frozen' in rig.status


def test_the_brake_stops_the_robot_of_a_killed_actuator_and_the_next_is_disabled(rig):
    rig.drive()
    rig.graph.processes['actuator'].kill()
    rig.await_stop()
    rig.start('actuator')
    wait_until(lambda: 'not been enabled; ready' in rig.probe.says('actuator', 'status'))


@pytest.mark.parametrize('actions', [GOALS, TWISTS], ids=['goal', 'twist'])
def test_a_restarted_actuator_stops_what_was_left_moving(tmp_path, actions):
    with rigged(tmp_path, actions) as rig:
        rig.start()
        rig.drive()
        actuator = psutil.Process(rig.graph.processes['actuator'].pid)
        actuator.suspend()
        for process in *actuator.children(), actuator:
            process.kill()
        rig.start('actuator')
        wait_until(lambda: 'stopping what' in rig.graph.output('actuator'))
        rig.await_stop()
        wait_until(lambda: 'not been enabled; ready' in rig.probe.says('actuator', 'status'))


@pytest.mark.parametrize(
    ('number', 'actions', 'twist', 'send'),
    [
        (signal.SIGINT, GOALS, Twist, os.killpg),
        (signal.SIGQUIT, GOALS, Twist, os.killpg),
        (signal.SIGTERM, TWISTS, TwistStamped, os.kill),
        (signal.SIGUSR1, TWISTS, Twist, os.kill),
        (signal.SIGKILL, TWISTS, Twist, os.kill),
        (signal.SIGKILL, GOALS, Twist, os.killpg),
    ],
    ids=['ctrl-c', 'ctrl-backslash', 'term', 'usr1', 'kill', 'kill-all'],
)
def test_a_signal_to_the_command_stops_the_robot(tmp_path, number, actions, twist, send):
    with rigged(tmp_path, actions, twist=twist) as rig:
        command = rig.command()
        rig.drive()
        brake = rig.process('brake')
        send(command.pid, number)
        status = rig.graph.statuses(['command'])['command']
        rig.await_stop()
        wait_until(lambda: not brake.is_running() or brake.status() == psutil.STATUS_ZOMBIE)
    assert status == (-number if number == signal.SIGKILL else 128 + number)
    assert 'Traceback' not in rig.graph.output('command')
    assert rm_learning.load_run('run').interface.action_names


def test_ctrl_z_stops_the_robot_and_fg_does_not_restart_it(tmp_path):
    with rigged(tmp_path, TWISTS) as rig:
        command = rig.command()
        rig.drive()
        nodes = [psutil.Process(command.pid), *psutil.Process(command.pid).children()]
        os.killpg(command.pid, signal.SIGTSTP)
        rig.await_stop()
        wait_until(lambda: {node.status() for node in nodes} == {psutil.STATUS_STOPPED})
        os.killpg(command.pid, signal.SIGCONT)
        wait_until(lambda: 'got SIGTSTP; ready to be enabled' in rig.status)


@pytest.mark.parametrize(
    ('ending', 'stop_on', 'status'),
    [('episode: {cut_on: bumped}', '', 'confirm_reset'), ('', 'stop_on: bumped, ', 'stop_on')],
    ids=['cut_on', 'stop_on'],
)
def test_a_bumper_stops_an_action_which_still_is_a_step(tmp_path, ending, stop_on, status):
    actions = TWISTS.replace('{twists', f'{{{stop_on}twists')
    with rigged(tmp_path, f'{ending}\n{actions}') as rig:
        rig.start()
        rig.drive()
        rig.bump()
        rig.await_stop()
        (step,) = wait_until(rig.steps)
        wait_until(lambda: status in rig.status)
        wait_until(lambda: ['bumped'] in [each['label'] for each in rig.probe.documents('labels')])
    assert step['truncated']


def test_twists_go_through_the_collision_monitor_and_a_stop_reaches_the_base_too(tmp_path):
    with rigged(tmp_path, TWISTS) as rig:
        guarded = rig.probe.listen(Twist, 'cmd_vel_nav')
        rig.start()
        rig.probe.insist('enable')
        rig.probe.insist('confirm_reset')
        wait_until(lambda: guarded)
        assert (guarded[0].angular.z, rig.twist) == (0.5, None)
        assert rig.probe.call('disable').success
        wait_until(lambda: guarded[-1] == rig.twist == Twist())


def test_goals_that_nav2_keeps_aborting_are_a_fault_and_teach_nothing(tmp_path):
    goals = ', '.join(f'{name}: {{at: [1, 1], frame: lost}}' for name in 'ab')
    with rigged(tmp_path, f'actions: {{goals: {{{goals}}}, reset: {{confirm: false}}}}') as rig:
        rig.start(episode_limit=1, epsilon=1)
        rig.probe.insist('enable')
        wait_until(lambda: 'in a row aborted at once' in rig.status)
        rig.graph.processes['actuator'].terminate()
        rig.graph.statuses(ROBOT_NODES)
    assert not any(rm_learning.load_run('run').traces)


def test_a_goal_that_nav2_reached_is_not_failed_by_amcls_last_pose(tmp_path):
    places = {'east': [-0.9, 0], 'west': [-2, 0]}
    with rigged(tmp_path, '', mock_speed=20) as rig:
        within = {k: {'center': at, 'radius': 0.2, 'frame': 'map'} for k, at in places.items()}
        file = {
            'propositions': {k: {'topic': 'amcl_pose', 'within': v} for k, v in within.items()},
            'step': {'settle': 0.05},
            'reward': {'proposition': 'east'},
            'actions': {'goals': {name: name for name in places}, 'reset': {'confirm': False}},
        }
        Path('robot.yaml').write_text(json.dumps(file))
        rig.start(steps=6, epsilon=1)
        rig.probe.insist('enable')
        rig.graph.statuses(ROBOT_NODES)
    (trace,) = rm_learning.load_run('run').traces
    assert list(trace.labels) == [{list(places)[action]} for action in trace.actions]


def test_a_detector_that_is_late_lands_on_its_own_step(tmp_path):
    with rigged(tmp_path, '') as rig:
        file = {
            'propositions': {'turned': {'topic': 'bumper'}},
            'reward': {'proposition': 'turned'},
            'actions': {
                'twists': {'turn': {'angular': 1, 'seconds': 0.1}, 'idle': {'seconds': 0.1}},
                'reset': {'confirm': False},
            },
        }
        Path('robot.yaml').write_text(json.dumps(file))
        clock, now, turning, due = rig.probe.publisher(Clock, 'clock'), [10**9], [False], []

        def feel(twist):
            if turning[0] and not twist.angular.z:
                due.append(now[0] + 4 * 10**8)
            turning[0] = bool(twist.angular.z)

        def tick():  # One thread owns the time, so a busy computer cannot make the detector later.
            now[0] += 10**7
            while due and due[0] <= now[0]:
                due.pop(0)
                rig.bumper.publish(Empty())
            clock.publish(Clock(clock=Time(nanoseconds=now[0]).to_msg()))

        rig.probe.node.create_subscription(Twist, 'cmd_vel', feel, 100)
        rig.probe.node.create_timer(0.02, tick)
        settings = rig.parameters | {'use_sim_time': True, 'steps': 6, 'epsilon': 1}
        for node in ROBOT_NODES:
            rig.graph.start(node, '-r', '/clock:=clock', **settings)
        rig.probe.connect(rig.bumper)
        rig.probe.insist('enable')
        rig.graph.statuses(ROBOT_NODES)
    (trace,) = rm_learning.load_run('run').traces
    assert set(trace.actions) == {0, 1}
    assert [bool(label) for label in trace.labels] == [action == 0 for action in trace.actions]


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
