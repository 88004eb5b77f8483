"""Give a machine a flag: one proposition raises it, another may lower it, and a reward needs it.

This takes several edits at once, none of which helps alone, so a random walk seldom gets there.
"""

from collections.abc import Iterator
from itertools import product

import numpy as np

from rm_learning.compiled import Longs
from rm_learning.inference.rewards.local.rules import ANY, REQUIRED, STAY


def with_a_flag(rules: Longs, states: int, paying: Longs, propositions: int) -> Iterator[Longs]:
    """The machine with each possible flag. `paying` holds the rules that pay."""
    bits = [1 << bit for bit in range(propositions)]
    rows = [
        (state, required, forbidden, state if target == STAY else target)
        for source, required, forbidden, target in rules.tolist()
        for state in (range(states) if source == ANY else [source])
    ]
    goals = sorted(set(paying[:, REQUIRED].tolist()))
    for goal, lowers, raises, needed in product(
        goals, dict.fromkeys([*goals, 0, *bits]), bits, (1, 0)
    ):
        if lowers != raises != goal:
            copies = []
            for flag, switch in enumerate((raises, lowers)):
                own, other = flag * states, (1 - flag) * states
                copies += [
                    (own + source, on, off, target + (other if on & switch else own))
                    for source, on, off, target in rows
                    if on != goal or flag == needed
                ]
                if switch and switch != goal:
                    copies += [(own + state, switch, 0, other + state) for state in range(states)]
            yield np.array(copies, np.int64)
