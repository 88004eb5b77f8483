import os
import shutil
import subprocess
import sys
from fnmatch import fnmatchcase
from importlib.util import find_spec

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
    'browser': [
        'test/view/test_report_page.py*',
        'test/view/test_live_page.py*',
        '*/test_robot_page.py*',
    ],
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
        '*_page.py*',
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


@pytest.fixture(scope='module')
def browser():
    """Headless Chromium. With RM_LEARNING_TEST_BROWSER set, its absence fails the test."""
    program = shutil.which('chromium') or shutil.which('chromium-browser')
    if not (program and find_spec('playwright')):
        give_up = pytest.fail if os.environ.get('RM_LEARNING_TEST_BROWSER') else pytest.skip
        give_up('THE WEB PAGES ARE NOT TESTED: that needs chromium on PATH, and playwright')
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def page(browser):
    """A browser's tab, in which no script may fail and nothing may be fetched from elsewhere."""
    from playwright.sync_api import expect

    expect.set_options(timeout=120_000)
    tab, errors, fetched = browser.new_page(viewport={'width': 1280, 'height': 900}), [], []
    tab.set_default_timeout(120_000)
    tab.on('pageerror', errors.append)
    tab.on('request', lambda request: fetched.append(request.url))
    yield tab
    tab.context.close()
    assert errors == []
    assert [url for url in fetched if not url.startswith(('file:', 'http://127.0.0.1:'))] == []
