"""From messages to labels, steps and episodes: detectors, the step rule and bags."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rm_learning.files import PathLike
    from rm_learning.labeling.bags.offline import Labelled

STORAGE_FILE = re.compile(r'.*\.(mcap|db3|bag)(\.zstd?|\.active)?', re.IGNORECASE | re.DOTALL)


def is_bag(path: 'PathLike') -> bool:
    """Whether `path` is named like a bag's folder or one of its files, or is a folder of bags."""
    path = Path(path).expanduser()
    try:
        names = os.listdir(path)  # noqa: PTH208
    except OSError:
        return path.name == 'metadata.yaml' or bool(STORAGE_FILE.fullmatch(path.name))
    if 'metadata.yaml' in names or any(map(STORAGE_FILE.fullmatch, names)):
        return True
    return 'traces.jsonl' not in names and any(path.glob('*/metadata.yaml'))


def label_bags(paths: 'Iterable[PathLike]', detectors: 'PathLike | None' = None) -> 'Labelled':
    """The `traces` in bags, and the `problems` met. One bad bag does not stop the rest.

    A recording of rm_learning's own topics needs no detector file.
    """
    from rm_learning.labeling.bags import offline

    return offline.label_bags(paths, detectors)
