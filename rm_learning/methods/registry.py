"""The methods by name. Each is imported only when it is asked for."""

import importlib
from typing import TYPE_CHECKING

from rm_learning.errors import InputError, suggest
from rm_learning.imports import import_object, require_extra

if TYPE_CHECKING:
    from rm_learning.methods.contract import Method

_TABULAR = {
    'jirp': 'jirp:JIRP',
    'jirp-paper': 'jirp_paper:JIRP_PAPER',
    'lrm': 'lrm:LRM',
    'lrm-paper': 'lrm_paper:LRM_PAPER',
    'qrm': 'jirp_paper:QRM',
    'q': 'baselines:Q',
    'qas': 'baselines:QAS',
    'hrl': 'baselines:HRL',
}
_DEEP = {
    'jirp-dqrm': 'deep:JIRP_DQRM',
    'jirp-deep': 'jirp_deep:JIRP_DEEP',
    'lrm-ddqn': 'deep:LRM_DDQN',
    'lrm-dqrm': 'deep:LRM_DQRM',
    'ddqn': 'deep:DDQN',
    'ppo-lstm': 'deep:PPO_LSTM',
}
METHODS = (*_TABULAR, *_DEEP)


def find_method(name: str) -> 'Method':
    """A built-in method, or the user's `Method` named as `module:NAME`."""
    from rm_learning.methods.contract import Method

    if name in _DEEP:
        require_extra('deep', 'torch', f'the method {name}')
    if name in METHODS:
        module, attribute = (_TABULAR | _DEEP)[name].split(':')
        method = getattr(importlib.import_module(f'rm_learning.methods.{module}'), attribute)
    elif ':' in name:
        method = import_object(name)
    else:
        raise InputError(f'unknown method {name!r}; {suggest(name, METHODS)}')
    if not isinstance(method, Method):
        raise InputError(f'{name} is a {type(method).__name__}, not an rm_learning.Method')
    return method
