import os
import subprocess
import sys
from pathlib import Path

import pytest

import kernel_jobs


def test_a_cached_kernel_follows_a_change_in_a_kernel_that_it_imports():
    header = 'from rm_learning.compiled import kernel\n'
    caller = 'from rm_inner import inner\n@kernel\ndef outer(): return inner()\n'
    Path('rm_outer.py').write_text(header + caller)
    command = [sys.executable, '-B', '-c', 'import rm_outer; print(rm_outer.outer())']
    for value, compiles in (1, True), (1, False), (2, True):
        Path('rm_inner.py').write_text(f'{header}@kernel\ndef inner(): return {value}\n')
        done = subprocess.run(command, capture_output=True, text=True, check=True)
        assert (int(done.stdout), 'Compiling' in done.stderr) == (value, compiles)


@pytest.mark.parametrize('job', kernel_jobs.JOBS)
def test_kernels_give_the_same_answer_when_python_runs_them(job):
    """Python checks every index, which compiled kernels do not, and coverage can follow it."""
    command = [sys.executable, kernel_jobs.__file__, job]
    environment = {**os.environ, 'NUMBA_DISABLE_JIT': '1'}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert done.stdout == kernel_jobs.JOBS[job]()


def test_compiling_shows_its_progress_and_leaves_the_garbage_collector_on():
    Path('rm_slow.py').write_text(
        'import gc, itertools\nfrom rm_learning import compiled\n'
        'compiled.monotonic = itertools.count(step=10).__next__\n'
        '@compiled.kernel\ndef wrong(): return object()\n'
        '@compiled.kernel\ndef right(): return 1\n'
        'try: wrong()\nexcept Exception: print(right(), gc.isenabled())\n'
    )
    command = [sys.executable, '-c', 'import rm_slow']
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert done.stdout == '1 True\n'
    assert 'Compiling kernels: 2 done in 20 s' in done.stderr
