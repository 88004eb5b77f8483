"""Tell what kind of thing a path holds."""

from rm_learning import labeling
from rm_learning.errors import InputError
from rm_learning.experiments.pages.recordings import Bags, Files
from rm_learning.experiments.pages.run import RunPage, is_run
from rm_learning.experiments.pages.subject import Request, Subject
from rm_learning.experiments.pages.sweep import Sweep
from rm_learning.experiments.plots.tables import CURVES
from rm_learning.files import reading


def open_subject(request: Request) -> Subject:
    """A run, a sweep, bags, or trace files and event logs."""
    with reading(request.path) as path:
        path.stat()
    request = request._replace(path=path)
    if request.outcomes and request.all_succeeded:
        raise InputError('give either --outcomes or --all-succeeded')
    if (path / CURVES).exists() or all((path / name).exists() for name in ('records', '.lock')):
        if request != Request(path):
            raise InputError(f'{path} is a sweep, which has no episodes for the options to act on')
        return Sweep(path)
    if is_run(path):
        if request.detectors:
            raise InputError(f'--detectors labels bags, and {path} is a run; name its bag')
        return RunPage(request)
    return Bags(request) if labeling.is_bag(path) else Files(request)
