"""Learn reward machines, and policies with them, from labelled events and rewards."""

import importlib
from typing import Any

__version__ = '0.1.0'

# Imported on first use, so that the command line starts at once.
_HOMES = {
    'InputError': 'errors',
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
    'ProductEnv': 'methods.product_env',
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f'module {__name__!r} has no attribute {name!r}')
    return getattr(importlib.import_module(f'{__name__}.{_HOMES[name]}'), name)
