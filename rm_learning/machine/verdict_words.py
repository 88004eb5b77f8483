"""The words in which people give a verdict."""

from typing import Any

VERDICT_NAMES = {
    **dict.fromkeys(
        ['success', 'successes', 'successful', 'succeeded', 'good', 'passed', 'positive'], True
    ),
    **dict.fromkeys(
        ['failure', 'failures', 'fail', 'fails', 'failed', 'bad', 'unsuccessful', 'negative'],
        False,
    ),
}
_WORDS = {
    **VERDICT_NAMES,
    **dict.fromkeys(['true', 'yes', 'y', 'ok', 'okay', 'pass', 'succeed', '1'], True),
    **dict.fromkeys(['false', 'no', 'n', 'nok', 'aborted', '0', '-1'], False),
}


def spoken_verdict(value: Any) -> bool | None:
    """What a flag, a number or a word such as `success` or `no` says, if it is a verdict."""
    if isinstance(value, str):
        return _WORDS.get(value.strip().casefold())
    return value > 0 if isinstance(value, int | float) and value == value else None
