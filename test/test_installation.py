"""Every import is declared, and the main commands work with the versions that are installed.

`.ci/run` runs this file with the newest versions, with the lowest, and beside Ubuntu's packages.
"""

import ast
import re
import runpy
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from bag_making import detector_file, write_bag

ROOT = Path(__file__).parents[1]
DISTRIBUTIONS = {
    'PIL': 'pillow', 'backports': 'backports-zstd', 'pygame': 'pygame-ce', 'pysat': 'python-sat',
    'ruamel': 'ruamel-yaml', 'dateutil': 'python-dateutil',
}  # fmt: skip
BUILT_IN = {*sys.stdlib_module_names, 'compression', 'rm_learning', 'rm_sim'}
ROS_NOT_ON_PYPI = {'launch', 'launch_ros'}
USED_IF_PRESENT = {'nav2_msgs'}
COMMANDS = {  # In order, each with the file that it writes.
    'train vehicle --steps 1500 --out jirp --gif jirp.gif': 'jirp.gif',
    'train cookie --method lrm --steps 1500 --out lrm': 'lrm/machine.json',
    'play jirp --gif play.gif': 'play.gif',
    'check vehicle --steps 500': '',
    'label trial.bag --detectors detectors.yaml --out ros1.jsonl': 'ros1.timeline.svg',
    'label trial --detectors detectors.yaml --out traces.jsonl': 'traces.jsonl',
    'infer jirp/traces.jsonl --out inferred.json': 'inferred.json',
    'score inferred.json jirp/traces.jsonl': '',
    'explain inferred.json jirp/traces.jsonl': '',
    'diff inferred.json inferred.json': '',
    'show inferred.json --out machine.png': 'machine.png',
    'sweep --world vehicle --method q --seeds 2 --steps 500 --workers 1 --out sweep': 'sweep',
    'plot sweep --out curves.png --title Curves': 'curves.png',
    'report jirp --out run.html': 'run.html',
    'report sweep': 'report.html',
    'doctor': '',
}


@pytest.fixture
def declared(monkeypatch):
    """The arguments of `setup`."""
    arguments = {}
    recorder = SimpleNamespace(setup=arguments.update, find_packages=lambda *_, **__: [])
    monkeypatch.setitem(sys.modules, 'setuptools', recorder)
    runpy.run_path(str(ROOT / 'setup.py'))
    return arguments


def imported():
    """The packages from elsewhere that the installed files import."""
    names = set()
    for folder in ('rm_learning', 'sim', 'launch'):
        for path in (ROOT / folder).rglob('*.py'):
            for node in ast.walk(ast.parse(path.read_bytes())):
                if isinstance(node, ast.Import):
                    names |= {alias.name for alias in node.names}
                elif isinstance(node, ast.ImportFrom) and not node.level:
                    names.add(node.module)
    return {name.partition('.')[0] for name in names} - BUILT_IN


def test_every_import_is_declared(declared):
    extras = [
        line
        for name, lines in declared['extras_require'].items()
        if name != 'dev'
        for line in lines
    ]
    for_pip = {
        canonicalize_name(Requirement(line).name) for line in declared['install_requires'] + extras
    }
    for_rosdep = {tag.text for tag in ElementTree.parse(ROOT / 'package.xml').iter('exec_depend')}

    def is_declared(module):
        if module in for_rosdep:
            return module in ROS_NOT_ON_PYPI or canonicalize_name(f'ros-{module}') in for_pip
        return canonicalize_name(DISTRIBUTIONS.get(module, module)) in for_pip

    assert {module for module in imported() - USED_IF_PRESENT if not is_declared(module)} == set()


def test_every_library_has_a_floor(declared):
    lines = declared['install_requires']
    floors = {Requirement(line).name for line in lines if re.match(r'[\w.-]+>=', line)}
    assert floors == {Requirement(line).name for line in lines}


@pytest.mark.slow
def test_the_main_commands_work_without_a_warning():
    rows = [(0, '/bumper', False), (1, '/bumper', True), (2, '/bumper', False)]
    write_bag('trial', rows, compression='file')
    write_bag('trial.bag', rows, compression='lz4')
    detector_file('propositions: {bumped: {topic: /bumper}}')
    for command, written in COMMANDS.items():
        done = subprocess.run(
            [sys.executable, '-m', 'rm_learning', *command.split()],
            capture_output=True, text=True, timeout=900, check=False,
        )  # fmt: skip
        assert done.returncode == 0, f'{command}\n{done.stdout}\n{done.stderr}'
        assert 'warning: ' not in done.stderr.lower(), command
        assert Path(written).exists(), command
