"""Labelled words in the Abbadingo format, read as traces."""

import re

from rm_learning.errors import InputError
from rm_learning.files import PathLike, read_text
from rm_learning.machine.trace import Label, Trace

END = 'end'
MAX_BYTES = 256 << 20
MAX_SYMBOLS = 1000

_HEADER = re.compile(r'\s*(\d{1,12})[ \t]+\d{1,12}\s*')

_UNKNOWN = '-1', '?'


def load_abbadingo(path: PathLike) -> list[Trace]:
    """One trace for each word: its symbols pay 0, and a last label `end` pays its class.

    The smallest machine for these traces is as large as the smallest DFA for the words. Words of
    class -1 or ? are unlabelled, and left out.
    """
    numbered = enumerate(read_text(path, MAX_BYTES).split('\n'), 1)
    lines = [(f'{path}:{number}', line) for number, line in numbered if line.strip()]
    if not lines or not (header := _HEADER.fullmatch(lines[0][1])):
        raise InputError(f'{path}: should start with the numbers of words and of symbols')
    if int(header[1]) != len(lines) - 1:
        raise InputError(f'{lines[0][0]}: promises {header[1]} words, but {len(lines) - 1} follow')
    labels: dict[str, Label] = {}
    words = [(place, line.split()) for place, line in lines[1:]]
    traces = [_trace(place, word, labels) for place, word in words if word[0] not in _UNKNOWN]
    if not traces:
        raise InputError(f'{path}: holds no labelled word')
    return traces


def _trace(place: str, fields: list[str], labels: dict[str, Label]) -> Trace:
    symbols = fields[2:]
    if not re.fullmatch(r'[0-9]{1,9}', fields[0]) or fields[1:2] != [str(len(symbols))]:
        raise InputError(
            f'{place}: expected a class, a length and that many symbols, such as "1 2 0 1"; '
            f'found {" ".join(fields)!r:.60}'
        )
    if END in symbols:
        raise InputError(f'{place}: the symbol "{END}" is kept for the end of a word; rename it')
    word = tuple(labels.setdefault(symbol, frozenset([symbol])) for symbol in (*symbols, END))
    if len(labels) > MAX_SYMBOLS + 1:
        raise InputError(f'{place}: more than the limit of {MAX_SYMBOLS:,} symbols')
    return Trace(word, (0.0,) * len(symbols) + (float(fields[0]),), source=place)
