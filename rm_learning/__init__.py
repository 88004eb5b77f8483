"""Learn reward machines, and policies with them, from labelled events and rewards."""

import importlib
from typing import TYPE_CHECKING, Any

from rm_learning.version import __version__ as __version__

if TYPE_CHECKING:
    from rm_learning.errors import InputError, NoPlanError
    from rm_learning.experiments.checking import check
    from rm_learning.experiments.plots.plotting import plot
    from rm_learning.experiments.run import load_run
    from rm_learning.experiments.sweeps.sweeping import sweep
    from rm_learning.experiments.training import train
    from rm_learning.export.exporting import export_policy
    from rm_learning.inference import infer
    from rm_learning.machine import (
        Edge,
        Guard,
        RewardMachine,
        Trace,
        load_traces,
        save_traces,
        shortest_witness,
    )
    from rm_learning.methods.contract import Method
    from rm_learning.methods.learning_env import LearningEnv, MachineLearner
    from rm_learning.methods.product_env import ProductEnv

# Imported on first use, so that the command line starts at once.
_HOMES = {
    'InputError': 'errors',
    'NoPlanError': 'errors',
    'Edge': 'machine',
    'Guard': 'machine',
    'RewardMachine': 'machine',
    'Trace': 'machine',
    'load_traces': 'machine',
    'save_traces': 'machine',
    'shortest_witness': 'machine',
    'infer': 'inference',
    'Method': 'methods.contract',
    'train': 'experiments.training',
    'load_run': 'experiments.run',
    'sweep': 'experiments.sweeps.sweeping',
    'plot': 'experiments.plots.plotting',
    'check': 'experiments.checking',
    'export_policy': 'export.exporting',
    'LearningEnv': 'methods.learning_env',
    'MachineLearner': 'methods.learning_env',
    'ProductEnv': 'methods.product_env',
}
__all__ = [
    'Edge',
    'Guard',
    'InputError',
    'LearningEnv',
    'MachineLearner',
    'Method',
    'NoPlanError',
    'ProductEnv',
    'RewardMachine',
    'Trace',
    'check',
    'export_policy',
    'infer',
    'load_run',
    'load_traces',
    'plot',
    'save_traces',
    'shortest_witness',
    'sweep',
    'train',
]


def __dir__() -> list[str]:
    return __all__


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f'module {__name__!r} has no attribute {name!r}')
    return getattr(importlib.import_module(f'{__name__}.{_HOMES[name]}'), name)
