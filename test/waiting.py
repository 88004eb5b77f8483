"""Wait for other processes."""

import time


def poll(condition, patience):
    """The first true value of `condition()`, which must come within `patience` seconds."""
    deadline = time.monotonic() + patience
    while not (found := condition()):
        assert time.monotonic() < deadline, 'timed out'
        time.sleep(0.02)
    return found
