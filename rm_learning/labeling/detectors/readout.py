"""What a detector reads in a message, for people."""

from array import array
from typing import Any

import numpy as np

from rm_learning.labeling.detectors.areas import Area
from rm_learning.labeling.detectors.contract import Detector
from rm_learning.labeling.detectors.scans import sector

_MAX_TEXT = 60


def readout(detector: Detector, message: Any) -> str:
    """A position, a field, or the span of an array. It is empty if there is no such thing."""
    try:
        if isinstance(detector, Area):
            if detector.on_earth:
                return f'{message.latitude:.6f}, {message.longitude:.6f}'
            point, *_ = detector.locator.locate(message)
            return ', '.join(f'{axis:.2f}' for axis in point)
        value = detector.path.get(message)
    except Exception:  # noqa: BLE001  The detector's own test names what does not fit.
        return ''
    if isinstance(value, np.ndarray | array):
        values = np.asarray(value, float)
        if (degrees := detector.rule.degrees) and hasattr(message, 'angle_min'):
            values = values[
                sector(degrees, message.angle_min, message.angle_increment, len(values))
            ]
        values = values[np.isfinite(values)]
        return f'{values.min():.3g} to {values.max():.3g}' if len(values) else ''
    items = value[:_MAX_TEXT] if isinstance(value, list) else [value]
    plain = (item for item in items if isinstance(item, float | int | str))
    return ', '.join(f'{x:.4g}' if isinstance(x, float) else str(x) for x in plain)[:_MAX_TEXT]
