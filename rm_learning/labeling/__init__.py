"""From messages to labels, steps and episodes: detectors, the step rule and bags."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rm_learning.labeling.bags.files import is_bag
    from rm_learning.labeling.bags.offline import label_bags

_HOMES = {'is_bag': 'files', 'label_bags': 'offline'}  # The readers are slow to import.
__all__ = ['is_bag', 'label_bags']


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f'module {__name__!r} has no attribute {name!r}')
    return getattr(import_module(f'{__name__}.bags.{_HOMES[name]}'), name)
