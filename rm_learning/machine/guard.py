"""Boolean guards over propositions, such as `sp & !pr`."""

import json
import re
from collections.abc import Iterable
from collections.abc import Set as AbstractSet
from dataclasses import dataclass
from typing import NamedTuple

from rm_learning.errors import InputError
from rm_learning.files import composed

MAX_TERMS = 10_000
MAX_NESTING = 32

_BARE_NAME = re.compile(r'\w[\w.\-]*')
_TOKEN = re.compile(rf'{_BARE_NAME.pattern}|"(?:[^"\\]|\\.)*"|\S')
_CONSTANTS = {'true': True, 'True': True, 'false': False, 'False': False}


def quote(proposition: str) -> str:
    """A proposition as guards spell it: bare if it is a plain word, else as a JSON string."""
    if _BARE_NAME.fullmatch(proposition) and proposition not in _CONSTANTS:
        return proposition
    return json.dumps(proposition, ensure_ascii=not proposition.isprintable())


class Term(NamedTuple):
    """A conjunction: every proposition of `required` holds, and none of `forbidden`."""

    required: frozenset[str] = frozenset()
    forbidden: frozenset[str] = frozenset()

    def holds(self, label: AbstractSet[str]) -> bool:
        return self.required <= label and self.forbidden.isdisjoint(label)

    def __str__(self) -> str:
        literals = [quote(name) for name in sorted(self.required)]
        literals += ['!' + quote(name) for name in sorted(self.forbidden)]
        return ' & '.join(literals) or 'true'


@dataclass(frozen=True, init=False, repr=False)
class Guard:
    """A condition on a label, such as `coffee & !stairs`. `holds(label)` tests it."""

    terms: tuple[Term, ...]

    def __init__(self, terms: Iterable[Term]) -> None:
        spelt = (Term(*(frozenset(map(composed, names)) for names in term)) for term in terms)
        possible = {term for term in spelt if term.required.isdisjoint(term.forbidden)}
        object.__setattr__(self, 'terms', tuple(sorted(possible, key=str)))

    @classmethod
    def parse(cls, text: str) -> 'Guard':
        """Read names, `true` and `false`, joined by `!`, `&`, `|` and brackets."""
        parser = _Parser(text)
        terms = parser.formula(negated=False, depth=0)
        parser.expect('', '& or |')
        return cls(terms)

    @property
    def propositions(self) -> frozenset[str]:
        return frozenset(name for term in self.terms for name in term.required | term.forbidden)

    def holds(self, label: AbstractSet[str]) -> bool:
        return any(term.holds(label) for term in self.terms)

    def __str__(self) -> str:
        return ' | '.join(map(str, self.terms)) or 'false'

    def __repr__(self) -> str:
        return f'Guard.parse({str(self)!r})'


class _Parser:
    """Recursive descent straight to terms; a negation is pushed inwards as it is read."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._tokens = ['', *reversed(_TOKEN.findall(composed(text)))]

    def formula(self, negated: bool, depth: int) -> list[Term]:
        if depth > MAX_NESTING:
            raise self._error(f'brackets nest deeper than the limit of {MAX_NESTING}')
        terms = self._conjunction(negated, depth)
        while self._accept('|'):
            terms = self._join(terms, self._conjunction(negated, depth), both=negated)
        return terms

    def expect(self, token: str, wanted: str) -> None:
        if not self._accept(token):
            raise self._unexpected(self._tokens[-1], wanted)

    def _conjunction(self, negated: bool, depth: int) -> list[Term]:
        terms = self._literal(negated, depth)
        while self._accept('&'):
            terms = self._join(terms, self._literal(negated, depth), both=not negated)
        return terms

    def _literal(self, negated: bool, depth: int) -> list[Term]:
        while self._accept('!'):
            negated = not negated
        token = self._tokens.pop()
        if token == '(':
            terms = self.formula(negated, depth + 1)
            self.expect(')', 'a closing bracket')
            return terms
        if token in _CONSTANTS:
            return [Term()] if _CONSTANTS[token] != negated else []
        try:
            name = token if _BARE_NAME.fullmatch(token) else json.loads(token)
        except ValueError:
            raise self._unexpected(token, 'a proposition') from None
        return [Term(forbidden=frozenset([name])) if negated else Term(frozenset([name]))]

    def _join(self, left: list[Term], right: list[Term], both: bool) -> list[Term]:
        if (len(left) * len(right) if both else len(left) + len(right)) > MAX_TERMS:
            raise self._error(f'it expands to more than the limit of {MAX_TERMS:,} terms')
        if not both:
            return left + right
        return [
            Term(a.required | b.required, a.forbidden | b.forbidden) for a in left for b in right
        ]

    def _accept(self, token: str) -> bool:
        found = self._tokens[-1] == token
        if found:
            self._tokens.pop()
        return found

    def _unexpected(self, token: str, wanted: str) -> InputError:
        found = repr(token) if token else 'the end'
        return self._error(f'expected {wanted}, found {found}; put unusual names in "quotes"')

    def _error(self, cause: str) -> InputError:
        return InputError(f'guard {self._text!r:.80}: {cause}')
