"""Read a formula of linear temporal logic, such as `F(a & X F b) & G !c`, into a tree."""

import json
import os
import re
from pathlib import Path
from typing import NamedTuple

from rm_learning.errors import InputError
from rm_learning.files import PathLike, composed

MAX_CHARACTERS = 10_000
MAX_SYMBOLS = 256
MAX_NESTING = 64

_QUOTED = r'"(?:[^"\\]|\\.)*"'
_NAME = r'\w(?:[\w.]|-(?!>))*'
_TOKEN = re.compile(rf'[FGX](?=[FGX]*(?![\w.\-]))|{_NAME}|{_QUOTED}|<->|->|&&?|\|\|?|\S|\Z')
_BINDING = {'<->': 1, '->': 2, '|': 3, '||': 3, '&': 4, '&&': 4, 'U': 5}
_SHOWN = 35  # Characters on either side of an error.


class Formula(NamedTuple):
    """An operator and its operands; `true` and `false` have none, and `name` has a `name`."""

    operator: str
    operands: tuple['Formula', ...] = ()
    name: str = ''


def is_formula(text: str, folder: PathLike = '') -> bool:
    """Whether a machine's name has an operator, and is neither a file's nor shaped like one."""
    if os.path.lexists(Path(folder, text)):
        return False
    bare = re.sub(_QUOTED, '""', text[:MAX_CHARACTERS]).strip()
    if re.search(r'/|\.(json|txt|dot|gv|svg|png)$', bare, re.IGNORECASE):
        return False
    return bool(re.search(r'[!&|]|->|(?<![\w.\-])([FGX]+|U)[\s("]|^\(.*\)$', bare))


def parse(text: str) -> Formula:
    """The tree of a formula. An error shows the character at which it goes wrong."""
    if not isinstance(text, str):
        raise InputError(f'a formula is text, found {text!r:.60}')
    if len(text) > MAX_CHARACTERS:
        raise InputError(f'formula: longer than the limit of {MAX_CHARACTERS:,} characters')
    parser = _Parser(composed(text))
    formula = parser.formula(0, 0)
    parser.expect('', 'an operator (&, |, U, -> or <->)')
    return formula


class _Parser:
    """Precedence climbing. Every operator groups to the right."""

    def __init__(self, text: str) -> None:
        self._text, self._tokens = text, _TOKEN.finditer(text)
        self._token, self._symbols = next(self._tokens), 0

    def formula(self, binding: int, depth: int) -> Formula:
        left = self._operand(depth)
        while (own := _BINDING.get(self._token[0], -1)) >= binding:
            operator = self._take().replace('&&', '&').replace('||', '|')
            left = Formula(operator, (left, self.formula(own, depth)))
        return left

    def expect(self, token: str, wanted: str) -> None:
        if self._token[0] != token:
            raise self._unexpected(wanted)
        self._take()

    def _operand(self, depth: int) -> Formula:
        token = self._token[0]
        if token in ('!', 'X', 'F', 'G'):
            return Formula(self._take(), (self._operand(depth),))
        if token == '(':
            if depth >= MAX_NESTING:
                raise self._error(f'brackets nest deeper than the limit of {MAX_NESTING}')
            opened = self._token.start() + 1
            self._take()
            inner = self.formula(0, depth + 1)
            self.expect(')', f'an operator, or ) for the bracket at character {opened}')
            return inner
        if token in ('true', 'True', 'false', 'False'):
            return Formula(self._take().lower())
        name = self._name(token)
        self._take()
        return Formula('name', name=name)

    def _name(self, token: str) -> str:
        if re.fullmatch('[FGX]+[a-z]', token):
            raise self._error(
                f'write {" ".join(token)} for a formula about {token[-1]}, '
                f'or "{token}" in quotes for a proposition'
            )
        if re.fullmatch(_NAME, token) and token != 'U':
            return token
        try:
            if name := json.loads(token):
                return composed(name)
        except ValueError:
            pass
        raise self._unexpected('a proposition, !, X, F, G or (')

    def _take(self) -> str:
        token = self._token[0]
        self._symbols += token not in ('(', ')', '')
        if self._symbols > MAX_SYMBOLS:
            raise self._error(f'more than the limit of {MAX_SYMBOLS} names and operators')
        self._token = next(self._tokens, self._token)
        return token

    def _unexpected(self, wanted: str) -> InputError:
        found = f'{self._token[0]!r:.40}' if self._token[0] else 'the end'
        return self._error(
            f'expected {wanted}, found {found}; '
            'put a name in "quotes" if it is unusual, or is X, F, G or U'
        )

    def _error(self, cause: str) -> InputError:
        at = self._token.start()
        first = max(0, at - _SHOWN)
        shown = ''.join(c if c.isprintable() else ' ' for c in self._text[first : at + _SHOWN])
        return InputError(
            f'formula, character {at + 1}: {cause}\n  {shown}\n  {" " * (at - first)}^'
        )
