"""The options of one inference."""

from collections.abc import Callable
from dataclasses import dataclass

from rm_learning.inference.result import Progress
from rm_learning.machine.automaton import MAX_STATES

_THOROUGH = 0.25


@dataclass(frozen=True)
class SearchSettings:
    """The arguments of `infer` that shape a search. If `patient`, only the clock ends it.

    A machine may have `spare_states` more than the best short one, in order to fit exactly.
    """

    strict: bool = False
    search: str = 'auto'
    effort: float = 1.0
    patient: bool = False
    seed: int = 0
    max_states: int = MAX_STATES
    spare_states: int = MAX_STATES
    prove: bool = True
    progress: Callable[[Progress], object] = lambda _: None

    @property
    def thorough(self) -> bool:
        """Whether the search may go beyond a quick revision, or the paper's plain task."""
        return self.effort >= _THOROUGH and not self.strict
