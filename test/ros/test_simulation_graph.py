"""The four simulation nodes on real rclpy and DDS."""

import json
import signal
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

import rm_learning
from ros.graph_processes import NODES, Graph, wait_until

pytest.importorskip('rclpy', reason='needs a sourced ROS 2 or the ros extra (x86-64 Linux)')

from std_msgs.msg import String

from ros.probe import Probe

JIRP = {'world': 'vehicle', 'method': 'jirp', 'seed': 2, 'steps': 900}
CLEAN = dict.fromkeys(NODES, 0)


def assert_equals_training(folder, world, **settings):
    reference = rm_learning.train(world, **settings).folder
    for name in ('machine.json', 'curve.csv', 'traces.jsonl'):
        assert Path(folder, name).read_bytes() == (reference / name).read_bytes(), name


def stored_steps(folder):
    curve = Path(folder, 'curve.csv')
    rows = curve.read_text().splitlines()[1:] if curve.exists() else []
    return int(rows[-1].split(',')[0]) if rows else 0


@pytest.mark.parametrize(
    'settings',
    [
        JIRP,
        {'world': 'vehicle', 'method': 'jirp-paper', 'seed': 2, 'steps': 3000, 'batch': 2},
        {'world': 'symbol', 'method': 'lrm', 'seed': 2, 'steps': 2000},
    ],
    ids=lambda settings: settings['method'],
)
def test_four_processes_give_the_same_run_as_train(tmp_path, settings):
    with Graph(tmp_path) as graph:
        for node in NODES:
            graph.start(node, out='graph', **settings)
        assert graph.statuses() == CLEAN
    assert 'new hypothesis' in graph.output('inference')
    assert 'Run folder: graph' in graph.output('policy')
    assert_equals_training('graph', **settings)


@pytest.mark.parametrize('late', NODES)
def test_a_node_that_starts_late_changes_nothing(tmp_path, late):
    with Graph(tmp_path) as graph:
        for node in sorted(NODES, key=late.__eq__):
            time.sleep(3 * (node == late))
            graph.start(node, out='graph', **JIRP)
        assert graph.statuses() == CLEAN
    assert_equals_training('graph', **JIRP)


def test_delayed_duplicated_and_malformed_labels_change_nothing(tmp_path):
    with Graph(tmp_path) as graph:
        graph.run('relay', Path(__file__).with_name('label_relay.py'), graph.namespace)
        for node in NODES:
            remap = ('-r', 'labels:=early_labels') if node == 'labeler' else ()
            graph.start(node, *remap, out='graph', **JIRP)
        assert graph.statuses() == CLEAN
    assert 'dropped a message' in graph.output('policy')
    assert_equals_training('graph', **JIRP)


def test_two_stacks_share_a_parameter_file_without_crosstalk(tmp_path):
    Path('both.yaml').write_text(
        '/**:\n  ros__parameters: {world: vehicle, method: jirp-paper, steps: 400, epsilon: 1}\n'
    )
    with ExitStack() as stack:
        graphs = {seed: stack.enter_context(Graph(tmp_path)) for seed in (7, 8)}
        for seed, graph in graphs.items():
            for node in NODES:
                graph.start(node, '--params-file', 'both.yaml', seed=seed, out=f'seed{seed}')
        assert [graph.statuses() for graph in graphs.values()] == [CLEAN, CLEAN]
    for seed in graphs:
        settings = {'method': 'jirp-paper', 'steps': 400, 'epsilon': 1.0, 'seed': seed}
        assert_equals_training(f'seed{seed}', 'vehicle', **settings)


def test_a_misspelt_parameter_is_refused_with_the_nearest_name(tmp_path):
    with Graph(tmp_path) as graph:
        graph.start('policy', world='vehicle', method='jirp-paper', epsilom=0.1)
        assert graph.statuses(['policy']) == {'policy': 1}
    assert "did you mean 'epsilon'?" in graph.output('policy')
    assert 'Traceback' not in graph.output('policy')


def test_an_empty_list_is_refused_by_name(cli):
    Path('p.yaml').write_text('/**:\n  ros__parameters: {world: vehicle, labeler: []}\n')
    assert 'labeler: ROS takes no empty list' in cli('graph', 'p.yaml').stderr


def test_a_node_that_never_starts_is_named(tmp_path):
    with Graph(tmp_path) as graph:
        graph.start('labeler', world='vehicle', method='q', peer_timeout=2)
        assert graph.statuses(['labeler']) == {'labeler': 1}
    assert 'the simulator node has not started' in graph.output('labeler')


def test_a_graph_that_gets_nowhere_says_what_it_waits_for(tmp_path):
    arguments = ['jirp_vehicle', '--method=q', '--set=peer_timeout=3']
    with Graph(tmp_path) as graph, Probe(graph.namespace) as probe:
        probe.publisher(String, 'labels', latched=True)
        code = (
            'from rm_learning.ros.running import run_nodes; import sys; '
            "sys.exit(run_nodes(['simulator', 'inference', 'policy'], sys.argv))"
        )
        parameters = ['-p', 'world:=vehicle', '-p', 'method:=q', '-p', 'peer_timeout:=4']
        graph.run('idle', '-c', code, '--ros-args', '-r', f'__ns:={graph.namespace}', *parameters)
        Path('stuck.py').write_text('import time\ndef label(*_): time.sleep(1000)\n')
        graph.run('stuck', '-m', 'rm_learning', 'graph', *arguments, '--labeler=stuck.py:label')
        assert graph.statuses(['idle', 'stuck']) == {'idle': 1, 'stuck': 1}
    assert 'the run has stood still' in graph.output('idle')
    assert 'the labeler node has spent' in graph.output('stuck')
    assert 'stuck.py' in graph.output('stuck')


def test_a_hang_after_the_work_is_done_keeps_the_exit_status(tmp_path):
    code = (
        'import ctypes; from rm_learning.ros.signals import leaving\n'
        'with leaving(1, 7): ctypes.PyDLL(None).sleep(999)'  # It holds the interpreter's lock.
    )
    with Graph(tmp_path) as graph:
        graph.run('hung', '-c', code)
        assert graph.statuses(['hung']) == {'hung': 7}


def test_a_stuck_node_does_not_ignore_sigterm(tmp_path):
    Path('stuck.py').write_text(
        "import time\ndef label(*_):\n    open('inside', 'w').close()\n    time.sleep(1000)\n"
    )
    arguments = [
        'jirp_vehicle',
        '--method=q',
        '--labeler=stuck.py:label',
        '--set=peer_timeout=999',
    ]
    with Graph(tmp_path) as graph:
        process = graph.run('stuck', '-m', 'rm_learning', 'graph', *arguments)
        wait_until(Path('inside').exists)
        process.terminate()
        assert graph.statuses(['stuck']) == {'stuck': 128 + signal.SIGTERM}


def test_stray_messages_change_nothing(tmp_path):
    other = {'version': 1, 'run': 'other', 'sequence': 0, 'episode': 0, 'step': 0}
    strays = {
        'state': {'kind': 'start', 'interface': {'actions': 2}},
        'labels': {'label': ['x']},
        'hypothesis': {'machine': {}},
        'action': {'action': None},
    }
    with Graph(tmp_path) as graph, Probe(graph.namespace) as probe:
        publishers = {topic: probe.publisher(String, topic, latched=True) for topic in strays}

        def disturb():
            for topic, fields in strays.items():
                for text in [json.dumps(other | fields), *['hello'] * 30]:
                    publishers[topic].publish(String(data=text))

        disturb()
        probe.node.create_timer(0.5, disturb)
        for node in NODES:
            graph.start(node, out='graph', **JIRP)
        assert graph.statuses() == CLEAN
    assert_equals_training('graph', **JIRP)


def test_the_graph_stops_with_a_message_when_a_node_dies(tmp_path):
    with Graph(tmp_path) as graph:
        for node in NODES:
            graph.start(
                node,
                out='graph',
                world='vehicle',
                method='q',
                steps=10**8,
                eval_every=9,
                peer_timeout=15,
            )
        wait_until(lambda: stored_steps('graph'))
        graph.processes['labeler'].kill()
        others = [node for node in NODES if node != 'labeler']
        assert graph.statuses(others) == dict.fromkeys(others, 1)
    assert 'the labeler node has gone' in graph.output('policy') + graph.output('inference')
    assert rm_learning.load_run('graph').summary['steps'] > 0


@pytest.mark.parametrize('number', [signal.SIGINT, signal.SIGKILL], ids=lambda number: number.name)
def test_a_stopped_graph_resumes_exactly(tmp_path, number):
    settings = {**JIRP, 'eval_every': 20}
    command = ['-m', 'rm_learning', 'graph', 'jirp_vehicle', '--out', 'graph', '--json']
    with Graph(tmp_path) as graph:
        first = graph.run('first', *command, '--seed=2', '--steps=9999999', '--set=eval_every=20')
        wait_until(lambda: stored_steps('graph'))
        first.send_signal(number)
        assert graph.statuses(['first'])['first'] in (130, -signal.SIGKILL)
        settings['steps'] = rm_learning.load_run('graph').summary['steps'] + 150
        graph.run('second', *command, '--resume', '--steps', settings['steps'])
        assert graph.statuses(['second']) == {'second': 0}
    assert 'Traceback' not in graph.output('first')
    assert json.loads(Path('graph/summary.json').read_text())['resumed_from_step'] > 0
    assert_equals_training('graph', **settings)


def test_the_simulator_hosts_the_users_environment_and_truncation_bootstraps(cli, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1])
    done = cli(
        'graph', 'jirp_vehicle', '--world=toy_envs:Treadmill', '--labeler=toy_envs:array_labeler',
        '--method=jirp-paper', '--steps=400', '--set=episode_limit=5', '--set=batch=1',
        '--out=graph',
    )  # fmt: skip
    assert done.returncode == 0, done.stderr
    run = rm_learning.load_run('graph')
    assert set(run.traces[0].labels) == {frozenset({'int64'})}
    from rm_learning.experiments.checkpoint import read_checkpoint

    assert read_checkpoint(Path('graph/checkpoint.npz'))['actor']['q'].max() == pytest.approx(
        10, 0.01
    )


def test_nodes_declare_parameters_and_publish_for_ros_tools(tmp_path):
    from diagnostic_msgs.msg import DiagnosticArray
    from rcl_interfaces.srv import DescribeParameters
    from sensor_msgs.msg import Image
    from std_msgs.msg import Float64, Int32

    heard = {}
    with Graph(tmp_path) as graph, Probe(graph.namespace) as probe:
        node = probe.node
        for topic, kind in {'view': Image, 'reward': Float64, 'machine_state': Int32}.items():
            node.create_subscription(kind, topic, lambda m, t=topic: heard.update({t: m}), 1)
        node.create_subscription(
            DiagnosticArray, '/diagnostics', lambda m: heard.update({m.status[0].name: m}), 10
        )
        client = node.create_client(DescribeParameters, 'policy/describe_parameters')
        for name in NODES:
            graph.start(
                name, world='vehicle', method='jirp-paper', steps=10**7, use_sim_time='true'
            )
        wanted = {'view', 'reward', 'machine_state', *(f'{graph.namespace}/{n}' for n in NODES)}
        wait_until(lambda: wanted <= heard.keys())
        assert client.wait_for_service(60)
        answer = client.call_async(DescribeParameters.Request(names=['epsilon']))
        wait_until(answer.done)
    (epsilon,) = answer.result().descriptors
    assert epsilon.description
    assert epsilon.floating_point_range[0].to_value == 1
    assert len(heard['view'].data) == heard['view'].height * heard['view'].width * 3
    assert '/clock' in heard[f'{graph.namespace}/policy'].status[0].message
