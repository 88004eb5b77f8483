"""What an operator's words mean while teaching, and when each can be carried out."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from rm_learning.errors import InputError, suggest
from rm_learning.files import composed

Kind = Literal['skill', 'verdict', 'actuator', 'list', 'quit']

_WORDS: dict[str, tuple[Kind, object]] = {
    'success': ('verdict', True),
    'failure': ('verdict', False),
    'stop': ('actuator', 'disable'),
    **{
        service: ('actuator', service)
        for service in (
            'enable',
            'disable',
            'pause',
            'resume',
            'discard',
            'confirm_reset',
            'status',
        )
    },
    'list': ('list', None),
    'help': ('list', None),
    'quit': ('quit', None),
}
HELP = (
    'Type enable, then skills by name or number, then success or failure. '
    'Also: stop, pause, resume, confirm_reset, discard, status, list, quit.'
)


class Command(NamedTuple):
    """A skill's number, a verdict, a service of the actuator, or a word with no value."""

    kind: Kind
    value: object = None

    @property
    def is_urgent(self) -> bool:
        """Whether it goes before all that waits, which is then dropped."""
        return self.kind == 'actuator' and self.value in ('disable', 'pause')


def parse_command(line: str, skills: Sequence[str]) -> Command:
    """A space does for an underscore. `do NAME` is a skill even if it is called like a command."""
    word = '_'.join(composed(line).split())
    if (plain := word.lower().replace('-', '_')) in _WORDS:
        return Command(*_WORDS[plain])
    spellings = ['_'.join(name.split()) for name in skills]
    for name in word, word.removeprefix('do_'):
        if name in spellings:
            return Command('skill', spellings.index(name))
    if word.isdecimal() and len(word) < 6 and int(word) < len(skills):
        return Command('skill', int(word))
    raise InputError(
        f'no skill or command {line.strip()!r:.60}; {suggest(word, [*skills, *_WORDS])}'
    )
