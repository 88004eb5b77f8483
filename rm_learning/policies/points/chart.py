"""What the recorded points show of the world, on a lattice that suits them."""

from collections.abc import Hashable
from functools import cached_property

import numpy as np

from rm_learning.compiled import Bools, Floats, Longs
from rm_learning.policies.points.lattice import Lattice, spread
from rm_learning.policies.points.log import START, Entries
from rm_learning.policies.points.motion import Motion
from rm_learning.policies.points.regions import Region, find_region
from rm_learning.policies.points.resolution import choose_lattice
from rm_learning.policies.points.walls import Grid, Walls


class Chart:
    """Drawn from the first `size` entries of a log.

    Attributes:
        steps: The entries to which a move led; it went from a node of `sources` to `arrivals`.
        tries: By [action, node].
        refusals: Likewise, the tries that fell short, and the masks that ruled the action out.
        visited: For each place, whether the agent has been there.
    """

    def __init__(self, entries: Entries, lattice: Lattice, kinds: Longs) -> None:
        self.lattice, self.grid, self.size = lattice, Grid.of(lattice), len(kinds)
        self.actions, known = entries.barred.shape[1], kinds >= 0
        self.events = int(entries.events.max()) + 1
        points = lattice.points(np.where(known[:, None], entries.rows, 0))
        nodes = lattice.nearest(np.maximum(kinds, 0), points)
        after = np.flatnonzero(known[1:] & known[:-1] & (entries.actions[1:] != START)) + 1
        self.steps = steps = Entries._make(table[after] for table in entries)
        self.sources, self.arrivals = nodes[after - 1], nodes[after]
        starts, ends, kinds = points[after - 1], points[after], kinds[after - 1]
        shifts = lattice.between(starts, ends)
        self.motion = motion = Motion(lattice, self.actions, kinds, starts, steps.actions, shifts)
        short = motion.fell_short(steps.actions, motion.expected, shifts)
        self.walls = Walls(lattice, kinds, starts, ends)
        self.walls.blame(kinds[short], ends[short], (motion.expected - shifts)[short])
        self.tries, self.refusals = self.total(np.ones(len(after))), self.total(short)
        barred, actions = np.nonzero(entries.barred * known[:, None])
        for counts in self.tries, self.refusals:
            np.add.at(counts, (actions, nodes[barred]), 1)
        self.visited: Bools = np.zeros(lattice.place_of[-1] + 1, np.bool_)
        self.visited[lattice.place_of[nodes[known]]] = True
        self._regions: dict[Hashable, Region] = {}

    @classmethod
    def of(cls, entries: Entries, real: Bools) -> 'Chart | None':
        """None until a move has been recorded. `real` marks the parts that are floats."""
        chosen = choose_lattice(entries, real)
        return chosen and cls(entries, *chosen)

    def total(self, amounts: Floats | Bools) -> Floats:
        """By [action, node], the sum over the steps from there."""
        size = self.lattice.size
        totals = np.bincount(
            self.steps.actions * size + self.sources, amounts, self.actions * size
        )
        return totals.reshape(self.actions, size).astype(float)

    def gaps(self, visited: Bools) -> Floats:
        """For each place, the cells to the nearest that is `visited`."""
        lattice = self.lattice
        axes, shape = np.flatnonzero(~lattice.heading).tolist(), lattice.place_shape
        return spread(visited.reshape(shape), axes, max(shape) / 8).ravel()

    def region(self, events: Bools, endings: bool = False) -> Region:
        """Where the marked events happen; or with `endings`, where episodes end on them."""
        key = tuple(np.flatnonzero(events).tolist()), endings
        if key not in self._regions:
            steps = self.steps
            hits = np.isin(steps.events, key[0]) & (steps.ended >= endings)
            found, homing = np.zeros((2, *self.tries.shape)), self.motion.homing
            for group in ~homing, homing:  # What a goal passes on its way is not where it ends.
                if hits[own := group[steps.actions]].any():
                    moves = self.arrivals[own], steps.actions[own], hits[own]
                    found[:, group] = np.array(find_region(self.lattice, self.actions, *moves))[
                        :, group
                    ]
            self._regions[key] = Region(*found)
        return self._regions[key]

    @cached_property
    def jumps(self) -> Longs:
        """By [action, node of arrival]: the kind that the observation then turns to."""
        lattice, volume = self.lattice, self.grid.steps[0]
        jumps = np.tile(lattice.cells[:, 0], (self.actions, 1))
        before, after = self.sources // volume, self.arrivals // volume
        one = Lattice(lattice.axes, lattice.kinds[:1])
        for kind, other in sorted({*zip(before.tolist(), after.tolist(), strict=True)}):
            if kind != other:
                own = before == kind
                nodes, actions = self.arrivals[own] % volume, self.steps.actions[own]
                region = find_region(one, self.actions, nodes, actions, after[own] == other)
                jumps[:, kind * volume : (kind + 1) * volume][region.surely > 0.2] = other
        return jumps
