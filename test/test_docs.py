"""The manual's tutorials, commands and examples run as written, and its links lead somewhere."""

import os
import re
import runpy
import shlex
import shutil
import signal
import subprocess
import sys
import uuid
from contextlib import suppress
from importlib.util import find_spec
from itertools import groupby
from pathlib import Path

import pytest
import typer.main

from benchmarks.__main__ import BLOCK as BENCHMARK
from benchmarks.__main__ import filled
from rm_learning.cli import build

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob('*.md')), *sorted(ROOT.glob('docs/*.md'))]
NEEDS = {
    'torch': r'stable_baselines3|dqrm|ddqn|ppo-lstm|jirp-deep',
    'rclpy': r'rm-learning graph|rm_learning\.ros',
    'behaviortreepy': r'import behaviortreepy',
    'minigrid': r'import minigrid|from minigrid',
}


def text(path):
    return path.read_text(encoding='utf-8')


def blocks(page, languages='python|bash'):
    return re.findall(rf'^```({languages})\n(.*?)^```', text(page), re.DOTALL | re.MULTILINE)


def prepare(code):
    for module, use in NEEDS.items():
        if re.search(use, code) and not find_spec(module):
            pytest.skip(f'needs {module}')
    shutil.copytree(ROOT / 'examples', 'examples')


def run(script):
    """What it printed. Whatever it leaves in the background is stopped."""
    path = f'{Path(sys.executable).parent}{os.pathsep}{os.environ["PATH"]}'
    environment = {**os.environ, 'PATH': path, 'ROS_DOMAIN_ID': str(uuid.uuid4().int % 50 + 50)}
    with Path('printed.log').open('wb') as log:
        process = subprocess.Popen(
            [sys.executable, script], env=environment, stdin=subprocess.DEVNULL, stdout=log,
            stderr=log, start_new_session=True,
        )  # fmt: skip
    with suppress(subprocess.TimeoutExpired):
        process.wait(500)
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGTERM)
    printed = text(Path('printed.log'))
    assert process.wait() == 0, printed
    return printed


@pytest.mark.parametrize('page', list(filter(blocks, PAGES)), ids=lambda page: page.name)
def test_a_pages_code_runs_in_order_and_prints_what_it_shows(page):
    prepare('\n'.join(code for _, code in blocks(page)))
    program = ['import subprocess']
    for language, group in groupby(blocks(page), key=lambda block: block[0]):
        code = '\n'.join(code for _, code in group)
        shell = f'subprocess.run({["bash", "-euo", "pipefail", "-c", code]!r}, check=True)'
        program.append(code if language == 'python' else shell)
    Path('page.py').write_text('\n'.join(program), encoding='utf-8')
    printed = run('page.py')
    for _, shown in blocks(page, 'output'):
        for line in shown.splitlines():
            assert line.removesuffix('...') in printed


@pytest.mark.parametrize('example', sorted(ROOT.glob('examples/*.py')), ids=lambda path: path.name)
def test_an_example_runs(example):
    prepare(text(example))
    assert run(f'examples/{example.name}') or '__main__' not in text(example)


def test_commands_that_need_a_real_robot_use_options_that_exist():
    code = '\n'.join(code for page in PAGES for _, code in blocks(page, 'sh'))
    lines = re.findall(r'^rm-learning (.*)', code.replace('\\\n', ''), re.MULTILINE)
    commands = typer.main.get_command(build()).commands
    assert lines
    for name, *arguments in (shlex.split(line, comments=True) for line in lines):
        commands[name].make_context(name, arguments)


def require_target(target, anchor):
    assert target.exists()
    if anchor:
        headings = re.findall(r'^#+ (.*)', text(target), re.MULTILINE)
        assert anchor in {re.sub(r'[^\w\- ]', '', h.lower()).replace(' ', '-') for h in headings}


@pytest.mark.parametrize('page', PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    prose = re.sub(r'```.*?```|`[^`\n]*`', '', text(page), flags=re.DOTALL)
    for link, anchor in re.findall(r'\]\((?!https?:)([^)#]*)#?([^)]*)\)', prose):
        require_target(page.parent / link if link else page, anchor)


def test_pages_that_code_and_config_mention_exist():
    folders = 'benchmarks', 'config', 'examples', 'launch', 'rm_learning', 'sim', 'test'
    files = [path for name in folders for path in (ROOT / name).rglob('*')]
    sources = [path for path in files if path.suffix in ('.py', '.yaml', '.html')]
    mention = r'(?<![\w/])(docs/[\w/-]+\.md)(?:#([\w-]+))?'
    mentions = {found for path in sources for found in re.findall(mention, text(path))}
    assert mentions
    for page, anchor in mentions:
        require_target(ROOT / page, anchor)


def test_the_readme_lists_every_page_and_every_picture_is_shown():
    for page in ROOT.glob('docs/*.md'):
        assert f'(docs/{page.name})' in text(ROOT / 'README.md')
    for picture in ROOT.glob('docs/images/*'):
        assert any(f'images/{picture.name})' in text(page) for page in PAGES), picture.name


def test_the_api_page_has_the_present_docstrings():
    written = runpy.run_path(str(ROOT / 'docs' / 'write_api.py'))['page']()
    assert text(ROOT / 'docs' / 'api.md') == written, 'run `python docs/write_api.py`'


def test_each_table_of_results_has_a_benchmark_and_stands_on_one_page():
    assert [page.name for page in PAGES if '<!-- benchmark' in text(page)] == ['results.md']
    page = text(ROOT / 'docs' / 'results.md')
    names = [block['name'] for block in BENCHMARK.finditer(page)]
    assert len(names) == page.count('<!-- benchmark')
    assert all((ROOT / 'benchmarks' / f'{name}.py').exists() for name in names)


def test_a_benchmark_rewrites_only_the_tables_that_its_block_names():
    first = '<!-- benchmark: a -->\nkept\n<!-- end -->\n'
    page = first + '<!-- benchmark: b --seeds 2; tables 1 3 -->\n{}\n<!-- end -->\n'
    block = list(BENCHMARK.finditer(page.format('old')))[1]
    assert block['arguments'].split() == ['--seeds', '2']
    after = filled(page.format('old'), block, 'one\n\ntwo\n\nthree\n\n')
    assert after == page.format('one\n\nthree')
