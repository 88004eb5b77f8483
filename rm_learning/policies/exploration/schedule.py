"""How much to probe, and with which kind of probe."""

from dataclasses import dataclass, field

SHARES = {
    'frontier': (25.0, 15.0),
    'shortcut': (2.0, 1.0),
    'tour': (1.0, 3.0),
    'opening': (0.5, 3.0),
    'mutant': (1.0, 0.5),
    'recount': (1.0, 1.0),
    'wander': (0.05, 0.1),
}
"""How steps are divided among the kinds that have work to do: as a rule, and when idle.

The agent is *idle* where the hypothesis offers nothing to gain, so that probing is free.
"""

_FULL_SHARE = 0.9


@dataclass
class Schedule:
    """Stride scheduling among kinds of probe, under an allowance that fades.

    `clock` counts steps since the hypothesis was adopted, apart from idle ones and those that map
    the world. Probing may take nearly all steps at first, then a share that falls as 1 / `clock`,
    whose sum grows for ever. `credit` is what is left of that allowance.
    """

    spent: list[dict[str, float]] = field(
        default_factory=lambda: [dict.fromkeys(SHARES, 0.0), dict.fromkeys(SHARES, 0.0)]
    )
    clock: int = 0
    credit: float = 0.0
    charged: bool = False

    def renew(self) -> None:
        """Start again with a full allowance."""
        self.clock, self.credit = 0, 0.0

    def order(self, idle: bool) -> list[str]:
        """The kinds of probe, the most overdue first."""
        return sorted(SHARES, key=self.spent[idle].__getitem__)

    def start(self, kind: str, idle: bool) -> None:
        """Begin a round. Idle steps cost nothing, unless a probe has led to them."""
        if not idle:
            self.charged = kind != 'greedy'
        if kind in SHARES:  # Kinds that had no work keep their turn, but do not pile up more.
            floor = self.spent[idle][kind] - 1
            self.spent[idle] = {name: max(floor, self.spent[idle][name]) for name in SHARES}

    def step(self, kind: str, idle: bool, allowance: float, hopeful: bool) -> None:
        """Count a step. Probing fades more slowly while no reward is in prospect."""
        self.clock += not idle and kind != 'frontier'
        share = _FULL_SHARE * allowance / max(self.clock, allowance)
        self.credit = min(1.0, self.credit + (share if hopeful else share**0.5) - self.charged)
        if kind in SHARES:
            self.spent[idle][kind] += 1 / SHARES[kind][idle]
