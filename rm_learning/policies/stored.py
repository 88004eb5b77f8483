"""Policies that can be stored by themselves, and so act without the learner that made them."""

import importlib

from rm_learning.errors import InputError
from rm_learning.policies.contract import Policy, Saved

_KINDS = {
    'table': 'contract:TablePolicy',
    'parts': 'parts.policy:PartsPolicy',
    'points': 'points.policy:PointPolicy',
    'belief': 'planning.belief:BeliefPolicy',
}


def _class_of(kind: str) -> type[Policy]:
    module, name = _KINDS[kind].split(':')
    found: type[Policy] = getattr(importlib.import_module(f'rm_learning.policies.{module}'), name)
    return found


def save_policy(policy: Policy, prepared: bool = False) -> Saved | None:
    """What `load_policy` needs. None for networks and users' classes, which need their actor."""
    if policy.kind in _KINDS and type(policy) is _class_of(policy.kind):
        if prepared:
            policy.prepare()
        return {'kind': policy.kind, **policy.save()}
    return None


def load_policy(saved: Saved, source: object) -> Policy:
    """The policy that `source` holds."""
    if str(kind := saved.get('kind')) not in _KINDS:
        raise InputError(f'{source}: this rm_learning knows no policy of kind {kind!r:.40}')
    try:
        return _class_of(str(kind)).load(saved)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise InputError(f'{source}: damaged policy ({error})') from error
