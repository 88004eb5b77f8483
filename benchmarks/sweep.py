"""The wall time of one sweep with one worker, two workers and a Dask cluster on loopback."""

from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

import rm_learning
from benchmarks.report import table

GRID = {'worlds': ['office-1', 'craft-bow'], 'methods': ['qrm', 'qas'], 'seeds': 10}
STEPS = 300_000


def timed(folder: Path, **where: Any) -> tuple[float, bytes]:
    """The seconds that the sweep takes, its workers' start included, and its curves."""
    started = perf_counter()
    rm_learning.sweep(**GRID, steps=STEPS, out=folder, progress=False, **where)
    return perf_counter() - started, (folder / 'curves.csv').read_bytes()


def main() -> None:
    with TemporaryDirectory() as name:
        scratch = Path(name)
        rm_learning.sweep(**GRID, steps=100, out=scratch / 'compile', workers=1, progress=False)
        found = {'1 local': timed(scratch / 'one', workers=1)}
        found['2 local'] = timed(scratch / 'two', workers=2)
        if find_spec('distributed'):
            from distributed import LocalCluster

            with LocalCluster(
                n_workers=2, threads_per_worker=1, host='127.0.0.1', dashboard_address=None,
                scheduler_kwargs={'dashboard_address': '127.0.0.1:0'}, local_directory=name,
            ) as cluster:  # fmt: skip
                found['2 on Dask'] = timed(scratch / 'dask', scheduler=cluster)
    alone, curves = found['1 local']
    table(
        ['workers', 'seconds', 'speed-up', 'same curves'],
        [
            (
                workers,
                f'{seconds:.1f}',
                f'{alone / seconds:.2f}',
                'yes' if same == curves else 'no',
            )
            for workers, (seconds, same) in found.items()
        ],
    )


if __name__ == '__main__':
    main()
