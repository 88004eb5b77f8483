"""Any action, service or message as a skill; teaching, practising and deploying on the mock."""

import json
import subprocess
import sys
import threading
from pathlib import Path

import psutil
import pytest

import rm_learning
from ros.graph_processes import Graph, wait_until

pytest.importorskip('rclpy', reason='needs a sourced ROS 2 or the ros extra (x86-64 Linux)')

from geometry_msgs.msg import PoseStamped
from rclpy.action import ActionServer, CancelResponse
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.task import Future
from std_msgs.msg import Bool, Float64, String
from std_srvs.srv import SetBool, Trigger

from rm_learning.ros.io.interfaces import filled
from ros.probe import Probe

COURIER = 'package://rm_learning/config/detectors/mock_courier.yaml'
JOB = 'kitchen\npress\nshelf\ngripper pick\nlab\ngripper place\nsuccess\n'


def start(graph, name, *arguments, detectors='robot.yaml'):
    return graph.run(
        name, '-m', 'rm_learning', 'graph', name, f'--detectors={detectors}',
        f'--namespace={graph.namespace}', '--set=watchdog=30', *arguments,
    )  # fmt: skip


def write_robot(**actions):
    file = {'propositions': {'on': {'topic': 'on', 'pulse': True}}, 'step': {'settle': 0}}
    actions = {'reset': {'confirm': False}, **actions}
    Path('robot.yaml').write_text(json.dumps({**file, 'actions': actions}))


def test_the_mock_is_taught_practises_and_does_its_job_on_request(tmp_path, cli):
    Path('lesson.txt').write_text(f'enable\npress\nlab\nfailure\ndiscard\ndock\n{JOB}{JOB}')
    with Graph(tmp_path) as graph, Probe(graph.namespace) as probe:
        mock = ['-p', 'mock_speed:=60', '-p', 'mock_door:=true', '-r', f'__ns:={graph.namespace}']
        graph.run('mock', '-m', 'rm_sim.robot', '--ros-args', *mock)
        start(graph, 'teach', '--out=shown', '--set=commands=lesson.txt', detectors=COURIER)
        assert graph.statuses(['teach']) == {'teach': 0}
        assert 'requires does not hold' in graph.output('teach')
        assert 'cannot be cancelled: gripper_pick, gripper_place, press' in graph.output('teach')
        shown = rm_learning.load_traces('shown')
        assert [(len(trace), trace.success) for trace in shown] == [(7, True), (6, True)]

        options = ['--experience=shown', '--steps=25', '--out=run']
        start(graph, 'robot', *options, detectors=COURIER)
        probe.insist('enable')
        assert graph.statuses(['robot']) == {'robot': 0}
        for trace in rm_learning.load_run('run').traces:
            pressed = [
                o for o, a in zip(trace.observations, trace.actions, strict=False) if a == 6
            ]
            assert all(observation[1] for observation in pressed)

        deployed = start(graph, 'deploy', '--policy=run', detectors=COURIER)
        where = f'--namespace={graph.namespace}'
        assert 'not started: disabled' in wait_until(
            lambda: (said := cli('robot', 'run', where).stderr) * ('disabled' in said)
        )
        probe.request(Trigger, 'reset_room', Trigger.Request())
        wait_until(lambda: cli('robot', 'enable', where).returncode == 0)
        assert 'succeeded after' in cli('robot', 'run', where, '--wait=60').stdout
        assert probe.request(Trigger, 'find_parcel', Trigger.Request()).message == 'lab'
        nodes = [psutil.Process(deployed.pid), *psutil.Process(deployed.pid).children(True)]
        loaded = {each.path for node in nodes for each in node.memory_maps()}
        assert not [path for path in loaded if 'numba' in path or 'torch' in path]

        deployed.terminate()
        graph.statuses(['deploy'])
    assert '1 of 1 jobs succeeded' in graph.output('deploy')


def test_an_action_is_expanded_judged_by_its_result_and_cancelled(tmp_path):
    fibonacci = pytest.importorskip('test_msgs.action').Fibonacci
    write_robot(skills={'count': {
        'action': 'count', 'type': 'test_msgs/Fibonacci', 'fields': {'order': '$each'},
        'each': [1, 2, 99], 'success': {'field': 'sequence[]', 'equals': 1},
    }})  # fmt: skip
    orders, cancelled = [], Future()

    async def execute(goal):
        orders.append(goal.request.order)
        if goal.request.order == 99:
            await cancelled
            goal.canceled()
        else:
            goal.succeed()
        return fibonacci.Result(sequence=[goal.request.order])

    def cancel(_):
        threading.Timer(0.1, cancelled.set_result, [None]).start()
        return CancelResponse.ACCEPT

    Path('lesson.txt').write_text('enable\ncount 1\ncount_2\nsuccess\n2\nsuccess\n')
    with Graph(tmp_path) as graph, Probe(graph.namespace) as probe:
        options = {'cancel_callback': cancel, 'callback_group': ReentrantCallbackGroup()}
        server = ActionServer(probe.node, fibonacci, 'count', execute, **options)
        start(graph, 'teach', '--out=shown', '--set=commands=lesson.txt')
        wait_until(lambda: 99 in orders)
        probe.call('disable')
        wait_until(cancelled.done)
        assert graph.statuses(['teach']) == {'teach': 0}
        del server
    (trace,) = rm_learning.load_traces('shown')
    assert (orders, trace.labels) == ([1, 2, 99], (set(), {'goal_failed'}))


def test_a_message_is_stopped_and_a_call_that_cannot_be_is_not_reported_stopped(tmp_path):
    belt = {'topic': 'belt', 'type': 'std_msgs/Float64', 'fields': {'data': 2}, 'seconds': 600}
    grip = {'service': 'grip', 'type': 'std_srvs/srv/SetBool', 'fields': {'data': True}}
    write_robot(skills={'belt': belt | {'stop': {'data': 0}}, 'grip': grip})
    asked, released = [], Future()

    async def hold(request, response):
        asked.append(request.data)
        await released
        return response

    with Graph(tmp_path) as graph, Probe(graph.namespace) as probe:
        speeds, words = probe.listen(Float64, 'belt'), probe.publisher(String, 'teach')
        probe.node.create_service(SetBool, 'grip', hold, callback_group=ReentrantCallbackGroup())
        start(graph, 'teach', '--out=shown', '--set=commands=none')
        probe.connect(words)
        wait_until(lambda: 'cannot be cancelled: grip' in probe.call('status').message)
        for word in 'enable', 'belt':
            words.publish(String(data=word))
        wait_until(lambda: speeds)
        words.publish(String(data='stop'))
        wait_until(lambda: [each.data for each in speeds] == [2, 0])
        for word in 'enable', 'grip':
            words.publish(String(data=word))
        wait_until(lambda: asked == [True])
        assert not probe.call('disable').success
        released.set_result(None)
        probe.insist('disable')


@pytest.mark.parametrize(
    ('skill', 'cause'),
    [
        ({'service': 's', 'type': 'std_srvs/Triger'}, "did you mean 'Trigger'"),
        ({'service': 's', 'type': 'std_srv/Trigger'}, "did you mean 'std_srvs'"),
        ({'service': 's', 'type': 'std_srvs/Trigger', 'success': 'sucess'}, "mean 'success'"),
        ({'topic': 't', 'type': 'std_msgs/Bool', 'fields': {'date': True}}, "mean 'data'"),
    ],
)
def test_a_wrong_type_or_field_is_refused_at_the_start(skill, cause):
    write_robot(skills={'go': skill})
    parameters = ['--ros-args', '-p', 'graph:=teach', '-p', 'detectors:=robot.yaml']
    command = [sys.executable, '-m', 'rm_learning.ros', 'actuator', *parameters]
    done = subprocess.run(command, capture_output=True, text=True, timeout=200, check=False)
    assert (done.returncode, cause in done.stderr) == (1, True), done.stderr


@pytest.mark.parametrize(
    ('kind', 'fields'),
    [
        (Bool, {'data': 'yes'}),
        (Float64, {'data': [1]}),
        (PoseStamped, {'header': {'stamp': {'sec': 1 << 31}}}),
        (PoseStamped, {'header': {'stamp': {'sec': 1.5}}}),
        (PoseStamped, {'pose': 3}),
    ],
)
def test_a_value_that_ros_would_crash_on_is_refused(kind, fields):
    with pytest.raises(rm_learning.InputError, match='found'):
        filled(kind, fields, 'go')
