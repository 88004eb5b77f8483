"""From messages to labels, steps and episodes: detectors, the step rule and bags."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rm_learning.files import PathLike
    from rm_learning.labeling.offline import Labelled

STORAGE_FILE = re.compile(r'.*\.(mcap|db3|bag)(\.zstd?|\.active)?', re.IGNORECASE | re.DOTALL)


def is_bag(path: 'PathLike') -> bool:
    """Whether `path` is a bag's folder, its `metadata.yaml` or a storage file, going by names."""
    path = Path(path).expanduser()
    try:
        names = os.listdir(path)  # noqa: PTH208
    except OSError:
        names = [path.name]
    return any(name == 'metadata.yaml' or STORAGE_FILE.fullmatch(name) for name in names)


def label_bags(paths: 'Iterable[PathLike]', detectors: 'PathLike | None' = None) -> 'Labelled':
    """The `traces` in bags, and the `problems` met. One bad bag does not stop the rest.

    A recording of rm_learning's own topics needs no detector file.
    """
    from rm_learning.labeling import offline

    return offline.label_bags(paths, detectors)
