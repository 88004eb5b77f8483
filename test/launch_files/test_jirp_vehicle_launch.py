"""After `colcon build`, run this file with `launch_test`."""

import json
import tempfile
import unittest
from pathlib import Path

import pytest

pytest.importorskip('launch_ros', reason='launch_ros comes only with a ROS 2 installation')

import launch_testing
from ament_index_python.packages import get_package_share_path
from launch import LaunchDescription
from launch.actions import IncludeLaunchDescription
from launch_testing.actions import ReadyToTest
from launch_testing.util import KeepAliveProc


@pytest.mark.launch_test
def generate_test_description():
    folder = Path(tempfile.mkdtemp(), 'run')
    graph = IncludeLaunchDescription(
        str(get_package_share_path('rm_learning') / 'launch' / 'jirp_vehicle.launch.py'),
        launch_arguments={'out': str(folder), 'namespace': 'launch_test'}.items(),
    )
    return LaunchDescription([graph, KeepAliveProc(), ReadyToTest()]), {'folder': folder}


class TestRunning(unittest.TestCase):
    def test_the_graph_learns_and_ends_by_itself(self, proc_output, proc_info, folder):
        proc_output.assertWaitFor('new hypothesis', timeout=240)
        for node in ('policy', 'simulator', 'labeler', 'inference'):
            proc_info.assertWaitForShutdown(process=f'{node}_node', timeout=240)
        assert json.loads((folder / 'summary.json').read_text())['value'] >= 0.95


@launch_testing.post_shutdown_test()
class TestAfterShutdown(unittest.TestCase):
    def test_every_node_exits_with_0(self, proc_info):
        for node in ('policy', 'simulator', 'labeler', 'inference'):
            launch_testing.asserts.assertExitCodes(proc_info, process=f'{node}_node')
