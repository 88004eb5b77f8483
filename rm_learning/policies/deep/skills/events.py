"""The labels that have been seen, and what came before each."""

from rm_learning.errors import InputError
from rm_learning.machine import EMPTY, Label
from rm_learning.policies.deep.skills.records import MAX_PROPOSITIONS
from rm_learning.policies.numbering import Numbering


class Events:
    """Numbers labels and propositions. A set of propositions is an integer, with a bit for each.

    Attributes:
        bits: The propositions of each event.
        changes: For each event and another that has followed it at once: how often, and the
            propositions that had held by then in every such episode.
    """

    def __init__(self) -> None:
        self.numbers, self.propositions = Numbering([EMPTY]), Numbering()
        self.bits = [0]
        self.changes: dict[tuple[int, int], tuple[int, int]] = {}

    def number(self, label: Label) -> int:
        if (event := self.numbers[label]) == len(self.bits):
            self.bits.append(sum(1 << self.propositions[name] for name in sorted(label)))
            if len(self.propositions) > MAX_PROPOSITIONS:
                raise InputError(
                    f'jirp-deep learns a skill for each proposition, up to {MAX_PROPOSITIONS}, '
                    'and the labeler has named more: leave out those that the task cannot need'
                )
        return event

    def note(self, before: int, after: int, held: int) -> bool:
        """Count a change of label. Say whether it shows a new way to bring `after` about."""
        count, always = self.changes.get((before, after), (0, -1))
        self.changes[before, after] = count + 1, always & held
        return always & held != always
