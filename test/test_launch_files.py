"""Runs the tests in `launch_files/` under launch_testing's own runner."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

pytest.importorskip('launch_ros', reason='launch_ros comes only with a ROS 2 installation')

ROOT = Path(__file__).parents[1]


def search_path(prefix):
    """AMENT_PREFIX_PATH, with the checkout laid out under `prefix` if colcon has not built it."""
    links = {
        'share/ament_index/resource_index/packages': ROOT / 'resource',
        'share/rm_learning': ROOT,
        'lib/rm_learning': Path(sys.executable).parent,
    }
    for name, target in links.items():
        (prefix / name).parent.mkdir(parents=True, exist_ok=True)
        (prefix / name).symlink_to(target)
    return os.pathsep.join(filter(None, [os.environ.get('AMENT_PREFIX_PATH'), str(prefix)]))


@pytest.mark.parametrize('file', sorted(ROOT.glob('test/launch_files/*.py')), ids=lambda f: f.stem)
def test_a_launch_test_passes(file, tmp_path):
    command = [sys.executable, '-m', 'launch_testing.launch_test', file]
    environment = {**os.environ, 'AMENT_PREFIX_PATH': search_path(tmp_path / 'prefix')}
    done = subprocess.run(
        command, env=environment, capture_output=True, text=True, timeout=600, check=False
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert 'test_every_node_exits_with_0' in done.stdout + done.stderr
