"""The docs' commands and the examples run as written, and the docs' links lead somewhere."""

import os
import re
import shutil
import subprocess
import sys
import uuid
from importlib.util import find_spec
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / 'README.md', *sorted(ROOT.glob('docs/*.md'))]
BLOCK = re.compile(r'^```(python|bash)\n(.*?)^```', re.DOTALL | re.MULTILINE)
NEEDS = {
    'torch': r'stable_baselines3|dqrm|ddqn|ppo-lstm',
    'rclpy': r'rm-learning graph|rm_learning\.ros',
    'behaviortreepy': r'import behaviortreepy',
    'minigrid': r'import minigrid|from minigrid',
}


def blocks(page):
    return BLOCK.findall(page.read_text(encoding='utf-8'))


def prepare(code):
    for module, use in NEEDS.items():
        if re.search(use, code) and not find_spec(module):
            pytest.skip(f'needs {module}')
    shutil.copytree(ROOT / 'examples', 'examples')


def run(*command):
    path = f'{Path(sys.executable).parent}{os.pathsep}{os.environ["PATH"]}'
    environment = {**os.environ, 'PATH': path, 'ROS_DOMAIN_ID': str(uuid.uuid4().int % 50 + 50)}
    done = subprocess.run(
        command, env=environment, capture_output=True, text=True, timeout=500, check=False
    )
    assert done.returncode == 0, f'{command[-1]}\n{done.stdout}\n{done.stderr}'
    return done.stdout


@pytest.mark.parametrize('page', list(filter(blocks, PAGES)), ids=lambda page: page.name)
def test_a_pages_code_runs_in_order(page):
    prepare('\n'.join(code for _, code in blocks(page)))
    program = ['import subprocess']
    for language, code in blocks(page):
        shell = f'subprocess.run({["bash", "-euo", "pipefail", "-c", code]!r}, check=True)'
        program.append(code if language == 'python' else shell)
    Path('page.py').write_text('\n'.join(program), encoding='utf-8')
    run(sys.executable, 'page.py')


@pytest.mark.parametrize('example', sorted(ROOT.glob('examples/*.py')), ids=lambda path: path.name)
def test_an_example_runs(example):
    code = example.read_text(encoding='utf-8')
    prepare(code)
    assert run(sys.executable, f'examples/{example.name}') or '__main__' not in code


@pytest.mark.parametrize('page', PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    prose = re.sub(r'```.*?```|`[^`\n]*`', '', page.read_text(encoding='utf-8'), flags=re.DOTALL)
    for link, anchor in re.findall(r'\]\((?!https?:)([^)#]*)#?([^)]*)\)', prose):
        target = page.parent / link if link else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r'^#+ (.*)', target.read_text(encoding='utf-8'), re.MULTILINE)
            assert anchor in {
                re.sub(r'[^\w\- ]', '', h.lower()).replace(' ', '-') for h in headings
            }
