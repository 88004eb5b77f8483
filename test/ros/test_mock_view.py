"""The mock robot alone, through the command."""

import signal

import pytest
from PIL import Image

from ros.graph_processes import Graph, wait_until

pytest.importorskip('rclpy', reason='needs a sourced ROS 2 or the ros extra (x86-64 Linux)')

from nav_msgs.msg import Odometry

from ros.probe import Probe


def test_it_tours_in_a_namespace_of_its_own_and_is_drawn(tmp_path):
    with Graph(tmp_path) as graph, Probe(f'{graph.namespace}/mock_robot') as probe:
        poses = probe.listen(Odometry, 'odom')
        process = graph.run(
            'mock', '-m', 'rm_learning', 'graph', 'mock_robot', f'--namespace={graph.namespace}',
            '--render', '--gif=tour.gif', '--set=mock_tour=true', '--set=mock_speed=50',
        )  # fmt: skip
        wait_until(lambda: len(poses) > 30 and any(m.pose.pose.position.x > -1 for m in poses))
        process.send_signal(signal.SIGINT)
        assert graph.statuses(['mock']) == {'mock': 0}
    with Image.open('tour.gif') as gif:
        assert gif.n_frames > 1
