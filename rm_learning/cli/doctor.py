"""`rm-learning doctor`."""

import importlib
import os
import platform
import subprocess
import sys
from collections.abc import Callable
from importlib import metadata
from importlib.util import find_spec

import typer

from rm_learning.cli.output import JsonFlag, report


def doctor(as_json: JsonFlag = False) -> None:
    """Try each part of the installation, and say what is missing."""
    required = {
        'learning': _learn,
        'SAT solver': _solve,
        'pictures': _draw,
        'view': _version('pygame'),
        'bags': _version('rosbags.highlevel'),
    }
    optional = {
        'nodes': ('rclpy', _start_ros, 'source a ROS 2 installation, or pip install ".[ros]"'),
        'launch files': ('launch_ros', lambda: '', 'source a ROS 2 installation, or use `graph`'),
        'deep methods': ('torch', _version('torch'), 'pip install ".[deep]"'),
        'clusters': ('distributed', _version('distributed'), 'pip install ".[cluster]"'),
    }
    findings = {'python': ('ok', f'{platform.python_version()} on {platform.machine()}')}
    findings |= {name: _attempt(probe) for name, probe in required.items()}
    for name, (module, probe, remedy) in optional.items():
        findings[name] = _attempt(probe) if find_spec(module) else ('absent', remedy)
    text = '\n'.join(f'{name:14}{status:8}{detail}' for name, (status, detail) in findings.items())
    document = {
        name: {'status': status, 'detail': detail} for name, (status, detail) in findings.items()
    }
    report(text, document, as_json)
    raise typer.Exit(any(status == 'broken' for status, _ in findings.values()))


def _attempt(probe: Callable[[], str]) -> tuple[str, str]:
    try:
        return 'ok', probe()
    except Exception as error:  # noqa: BLE001 - any failure is a finding.
        return 'broken', f'{type(error).__name__}: {error}'


def _version(module: str) -> Callable[[], str]:
    def probe() -> str:
        os.environ.setdefault('PYGAME_HIDE_SUPPORT_PROMPT', '1')
        package = module.partition('.')[0]
        found = getattr(importlib.import_module(module), '__version__', None)
        return f'{package} {found or metadata.version(package)}'

    return probe


def _learn() -> str:
    from rm_learning.experiments.training import train

    train('vehicle', out=False, progress=False)
    return f'{_version("numba")()}, {_version("numpy")()}; kernels compiled'


def _solve() -> str:
    from pysat.solvers import Glucose4

    with Glucose4(bootstrap_with=[[1]]) as solver:
        solver.solve()
    return _version('pysat')()


def _draw() -> str:
    from rm_learning.machine import RewardMachine
    from rm_learning.machine.formats import dot_format

    dot_format.draw(RewardMachine(), 'svg')
    return _version('pygraphviz')()


def _start_ros() -> str:
    """In a process of its own, since a broken ROS can abort the interpreter."""
    from rm_learning.ros.graphs import discovery_environment

    program = (
        'import rclpy; rclpy.init(); rclpy.create_node("doctor"); '
        'print(rclpy.get_rmw_implementation_identifier())'
    )
    environment = os.environ | discovery_environment('localhost')
    done = subprocess.run(
        [sys.executable, '-c', program],
        env=environment,
        capture_output=True,
        text=True,
        timeout=60,
        check=False,
    )
    if done.returncode:
        raise RuntimeError(done.stderr.strip().rpartition('\n')[2])
    return f'rclpy of {os.environ.get("ROS_DISTRO", "the ros extra")}, {done.stdout.strip()}'
