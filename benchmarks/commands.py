"""Whole-process CPU times of the commands, with and without compiling."""

import os
import subprocess
import sys
import tempfile

from benchmarks.report import children_seconds, table

COMMANDS = [
    '--help',
    'train vehicle --out small',
    'train vehicle --steps 30000 --out large',
    'train cookie --method lrm',
    'infer large/traces.jsonl',
    'score small large/traces.jsonl',
    'show small --out small.png',
    'check vehicle',
    'graph jirp_vehicle',
]


def seconds(arguments: list[str], folder: str, cache: str) -> float:
    environment = {**os.environ, 'NUMBA_CACHE_DIR': cache}
    started = children_seconds()
    subprocess.run(
        [sys.executable, *arguments], cwd=folder, env=environment, capture_output=True, check=True
    )
    return children_seconds() - started


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as cache,
        tempfile.TemporaryDirectory() as first,
        tempfile.TemporaryDirectory() as later,
    ):
        bare = min(seconds(['-c', ''], first, cache) for _ in range(5))
        rows = [('bare Python', '', f'{bare:.2f}')]
        for command in COMMANDS:
            times = [
                seconds(['-m', 'rm_learning', *command.split()], f, cache) for f in (first, later)
            ]
            rows.append((f'`{command}`', *(f'{taken:.2f}' for taken in times)))
    table(['`rm-learning ...`', 'first time, CPU s', 'again'], rows)


if __name__ == '__main__':
    main()
