"""Timing and tables for the benchmarks."""

import resource
from collections.abc import Callable, Iterable, Sequence
from time import process_time


def cpu_seconds(work: Callable[[], object]) -> float:
    """The CPU time that one call takes."""
    started = process_time()
    work()
    return process_time() - started


def children_seconds() -> float:
    """The CPU time so far of all child processes that have ended."""
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table and a blank line."""
    print(f'| {" | ".join(header)} |\n|{"---|" * len(header)}', flush=True)
    for row in rows:
        print(f'| {" | ".join(map(str, row))} |', flush=True)
    print()
