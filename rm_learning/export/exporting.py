"""Write a run's policy to a file."""

from pathlib import Path

from rm_learning.errors import InputError
from rm_learning.experiments.run import Run
from rm_learning.export.named_policy import NamedPolicy
from rm_learning.export.tree_xml import to_xml
from rm_learning.files import PathLike, write_text

_WRITERS = {'.json': NamedPolicy.to_json, '.xml': to_xml}
_RUNS_OWN = ('machine.json', 'settings.json', 'summary.json')


def export_policy(run: Run | PathLike, out: PathLike) -> NamedPolicy:
    """Write the policy of a run or its folder as `.json`, or as a BehaviorTree.CPP `.xml` tree."""
    path = Path(out).expanduser()
    if (suffix := path.suffix.lower()) not in _WRITERS:
        raise InputError(f'{out}: the name must end in .json or .xml')
    if path.name in _RUNS_OWN and path.with_name('traces.jsonl').exists():
        raise InputError(f'{out} is part of a run: choose another name')
    policy = NamedPolicy.of(run)
    write_text(out, _WRITERS[suffix](policy))
    return policy
