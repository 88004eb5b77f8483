"""Save a verdict on an episode of a page."""

from collections import Counter
from pathlib import Path
from typing import NamedTuple

from rm_learning.errors import InputError
from rm_learning.labeling.marking import Marks, save_marks
from rm_learning.labeling.outcomes import Outcomes, key_of, keys_of


class Marker(NamedTuple):
    """All that it takes, so that no verdict waits for a page to be made.

    Attributes:
        paths: For the name of each episode, the path by whose ends `outcomes` can name it.
        first: The verdicts that would be lost once there are outcomes, unless these had them.
    """

    outcomes: Path
    paths: dict[str, str]
    first: Marks

    def mark(self, name: str, verdict: bool | None) -> None:
        """None takes a verdict back."""
        if name not in self.paths:
            raise InputError(f'there is no episode {name!r:.80}')
        listing = Outcomes(self.outcomes, to_fill=True)
        marks = {**({} if listing.values else self.first), name: verdict}
        ends = {_end(self.paths[each]) for each in marks}
        rivals = (Path(path) for path in self.paths.values() if _end(path) in ends)
        uses = Counter(key for path in rivals for key in set(keys_of(path)))
        save_marks(self.outcomes, {self._entry(n, listing, uses): v for n, v in marks.items()})

    def _entry(self, name: str, listing: Outcomes, uses: Counter[str]) -> str:
        """The name that the file has for this episode alone, or else one that it can have."""
        path = Path(self.paths[name])
        listed = next((key for key in keys_of(path) if key in listing.slots), None)
        if listed and uses[listed] == 1:
            return listing.slots[listed][0].name
        tails = [Path(*path.parts[start:]).as_posix() for start in range(len(path.parts))]
        fitting = [tail for tail in tails if tail.endswith(name) and uses[key_of(tail)] == 1]
        return (fitting or tails[:1])[-1]


def _end(path: str) -> str:
    return key_of(path.rpartition('/')[2])
