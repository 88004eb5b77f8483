import os
import subprocess
import sys
from fnmatch import fnmatchcase

import pytest
from hypothesis import settings

os.environ['ROS_AUTOMATIC_DISCOVERY_RANGE'] = 'LOCALHOST'
# A DDS domain for each worker: a node that one test kills can hang all that share memory with it.
os.environ['ROS_DOMAIN_ID'] = str(1 + os.getpid() % 100)
os.environ['SDL_VIDEODRIVER'] = 'dummy'

settings.register_profile('seeded', derandomize=True, deadline=None, database=None)
settings.load_profile('seeded')

MARKED = {  # Patterns for the ids of tests. A single test can also carry its marker itself.
    'ros': ['test/ros/*', 'test/test_launch_files.py*'],
    'deep': [
        '*/deep/*',
        '*/test_deep*.py*',
        '*[[]*dqrm*',
        '*[[]*ddqn*',
        '*[[]*ppo-*',
        '*[[]*-deep*',
    ],
    'slow': [
        'test/test_docs.py*_runs*',
        '*/test_sweeping.py*',
        '*/test_cluster.py*',
        '*/test_reproduction.py*',
        '*/test_run_folder.py*',
        '*/test_compiled.py*',
        '*/test_hard_samples.py*',
        '*/test_real_data.py*',
        'test/methods/test_jirp*',
        'test/methods/test_lrm*',
    ],
}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for marker, patterns in MARKED.items():
        for item in items:
            if any(fnmatchcase(item.nodeid, pattern) for pattern in patterns):
                item.add_marker(marker)


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def cli(capsys, monkeypatch):
    """Run `rm-learning` in this process: `cli('show', path)` has returncode, stdout, stderr."""
    from rm_learning.cli import main

    def run(*arguments):
        monkeypatch.setattr(sys, 'argv', ['rm-learning', *map(str, arguments)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as stopped:
            main()
        out, err = capsys.readouterr()
        status = stopped.value.code or 0
        if isinstance(status, str):
            status, err = 1, err + status
        return subprocess.CompletedProcess(arguments, status, out, err)

    return run
