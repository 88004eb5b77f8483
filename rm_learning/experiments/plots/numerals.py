"""Numbers as spreadsheets write them: 1,200.5, 1.200,5, 1 200,5, 95% or 1E+06."""

import math
import re

_PLAIN = re.compile(r'-?[0-9]{1,15}')
_FORMS = {
    mark: re.compile(
        r'(?P<sign>[-+]?)'
        rf"(?P<whole>\d*|[1-9]\d{{0,2}}(?P<gap>[{gap}\s'\u2019])(\d{{2,3}}(?P=gap))*\d{{3}})"
        rf'([{mark}](?P<fraction>\d*))?([eE](?P<power>[-+]?\d{{1,4}}))?\s?(?P<percent>%?)'
    )
    for mark, gap in ('.,', ',.')
}


def readings(cell: str) -> dict[str, float]:
    """The finite number that `cell` is with each decimal mark, `.` and `,`, that can read it."""
    if _PLAIN.fullmatch(cell):
        return dict.fromkeys(_FORMS, float(cell))
    found = {}
    for mark, form in _FORMS.items():
        parts = form.fullmatch(cell.replace('\u2212', '-'))
        if not parts or not (parts['whole'] or parts['fraction']):
            continue
        if parts['gap'] and parts['power']:
            continue
        whole = parts['whole'].replace(parts['gap'] or '', '')
        power = int(parts['power'] or 0) - 2 * bool(parts['percent'])
        number = float(f'{parts["sign"]}{whole}.{parts["fraction"] or 0}e{power}')
        if math.isfinite(number):
            found[mark] = number
    return found
