"""Search for the plan under which the successes are least a coincidence."""

import heapq
from collections.abc import Iterable, Iterator

import numpy as np

from rm_learning.compiled import Bools, Floats, Longs
from rm_learning.inference.verdicts import plans
from rm_learning.inference.verdicts.costs import Chance, VerdictCosts, naming_costs, plan_cost
from rm_learning.inference.verdicts.deadline import Deadline
from rm_learning.inference.verdicts.habits import without_habits
from rm_learning.inference.verdicts.plans import ALL, ANY, NOTHING, THEN, Group, Plan, group
from rm_learning.inference.verdicts.runs import Runs
from rm_learning.inference.verdicts.timetable import Timetable

MAX_EVENTS = 40
PATIENCE = 8
_TRIED = 6  # Of each kind of addition, the most promising get their exact cost.
_MAX_SPLITS = 4
_LEAST_GAIN = 0.07  # What a piece must gain on each run, as a share of its description's length.
_MOST_MISSED = 0.1  # A wary search may call this share of the successes wrong, and one more.
_EXCESS_COST = 1000.0  # Of each further one: more than any plan can gain.


class PlanSearch:
    """Best-first search by small edits.

    A plan that only some successes follow is often a step towards one with alternatives. A `wary`
    search does without those steps, and so cannot end on one.
    """

    def __init__(self, runs: Runs, deadline: Deadline, wary: bool) -> None:
        self._runs, self._deadline, self._excess_cost = runs, deadline, _EXCESS_COST * wary
        self.timetable, self._chance = Timetable(runs), Chance(runs)
        self._naming = naming_costs(runs)
        self._naming_list = self._naming.tolist()
        self._verdicts = VerdictCosts(len(runs.words))

    def best(self, start: Plan, patience: int) -> Plan:
        """Edit while that pays, see whether successes are of several kinds, and drop habits."""
        good = self._runs.success
        plan = self._improve([NOTHING, start], good, patience)
        for _ in range(_MAX_SPLITS):
            splits = [split for split in self._splits(plan) if split != plan]
            if (
                not splits
                or (better := self._improve([plan, *splits], good, patience // 2)) == plan
            ):
                break
            plan = better
        plan = self._without_false_choices(self._without_luck(plan))
        return without_habits(plan, self._runs, self.timetable)

    def _without_luck(self, plan: Plan) -> Plan:
        """Drop pieces that chance would put in the room that the rest of the plan leaves them.

        Real runs spread their steps more evenly than random ones, and that makes anything common
        between two steps look surprising.
        """
        good, size = self._runs.success, len(plans.events_of(plan))
        accepted, worths = self.timetable.accepts(plan), {plan: 0.0}
        kept, misjudged = accepted & good, self._misjudged(accepted, good)
        for parts, start, _, deadline, put in self.timetable.sites(plan):
            piece, rest = group(THEN, parts), self._spaced(put(NOTHING))
            left = len(
                plans.events_of(put(NOTHING))
            )  # Less is left if it was a whole alternative.
            is_one = len(parts) == 1 and (isinstance(piece, int) or piece.kind == ANY)
            if is_one and rest != plan and left == size - len(plans.events_of(piece)):
                rooms = (deadline - start)[kept & (deadline <= self.timetable.end)]
                words = plan_cost(plan, self._naming_list) - plan_cost(rest, self._naming_list)
                least = words * (0.5 + _LEAST_GAIN * self._chance.weight * len(rooms))
                worth = self._chance.surprise_within(piece, rooms) - least
                worths[rest] = (
                    worth + self._misjudged(self.timetable.accepts(rest), good) - misjudged
                )
        worst = min(worths, key=worths.__getitem__)
        return plan if worst == plan else self._without_luck(worst)

    def _without_false_choices(self, plan: Plan) -> Plan:
        """Drop alternatives if it costs less to say that one of them has an optional habit."""
        good, costs = self._runs.success, {plan: self._cost(plan, self._runs.success)}
        for way in plans.rewritten(plan, _alternatives):
            core = without_habits(way, self._runs, self.timetable)
            kept, usual = (self.timetable.accepts(its) & good for its in (core, way))
            share = (usual.sum() + 0.5) / (kept.sum() + 1)
            choice = -usual.sum() * np.log(share) - (kept & ~usual).sum() * np.log(1 - share)
            words = plan_cost(way, self._naming_list) - plan_cost(core, self._naming_list)
            gain = self._chance.surprise(way, usual) - self._chance.surprise(core, usual)
            cost = self._cost(core, good) + min(0, words + self._chance.weight * choice - gain)
            costs[core] = min(cost, costs.get(core, np.inf))
        best = min(costs, key=costs.__getitem__)
        return plan if best == plan else self._without_false_choices(best)

    def _splits(self, plan: Plan) -> Iterator[Plan]:
        """A plan for the successes that take one way, or else a plan for the others."""
        good = self._runs.success
        for way in [plan, *plans.rewritten(plan, _alternatives)][:3]:
            taken = self.timetable.accepts(way) & good
            if taken.any() and (others := good & ~taken).sum() > 1:
                first = way if way == plan else self._improve([way], taken, 1)
                yield plans.either(first, self._improve([NOTHING], others, 1))

    def _improve(self, starts: Iterable[Plan], good: Bools, patience: int) -> Plan:
        """The best plan found for the successes in `good`, and all the failures."""
        costs: dict[Plan, float] = {}
        queue: list[tuple[float, int, Plan]] = []
        best: Plan = NOTHING
        idle, fresh = 0, starts
        with self._deadline:
            while idle <= patience:
                idle += 1
                for plan in map(self._spaced, fresh):
                    if plan not in costs and len(plans.events_of(plan)) <= MAX_EVENTS:
                        cost = costs[plan] = self._cost(plan, good)
                        heapq.heappush(queue, (cost, len(costs), plan))
                        if cost < costs.get(best, np.inf) - 1e-9 or len(costs) == 1:
                            best, idle = plan, 0
                if not queue or self._deadline.passed:
                    break
                fresh = self._neighbours(heapq.heappop(queue)[2], good)
        return best

    def _cost(self, plan: Plan, good: Bools) -> float:
        accepted = self.timetable.accepts(plan)
        cost = plan_cost(plan, self._naming_list) + self._misjudged(accepted, good)
        return cost - self._chance.surprise(plan, accepted & good)

    def _misjudged(self, accepted: Bools, good: Bools) -> float:
        failures = int(np.count_nonzero(accepted & ~self._runs.success))
        return float(self._wrong(int(np.count_nonzero(accepted & good)), failures, good))

    def _wrong(self, successes: Longs | int, failures: Longs | int, good: Bools) -> Floats:
        """The cost of the verdicts, if this many are accepted.

        Accepted failures have a rate of their own, since a rule may yet explain them.
        """
        total = int(np.count_nonzero(good))
        missed = self._verdicts(total - successes, total)
        missed += self._excess_cost * np.maximum(0, total - successes - 1 - _MOST_MISSED * total)
        return missed + self._verdicts(failures, successes + failures)

    def _neighbours(self, plan: Plan, good: Bools) -> Iterator[Plan]:
        for rewrite in (
            plans.without_a_part,
            plans.without_an_order,
            plans.regrouped,
            plans.widened,
        ):
            yield from plans.rewritten(plan, rewrite)
        if self._runs.events:
            yield from self._additions(plan, good)
            yield from self._with_a_choice(plan, good)

    def _with_a_choice(self, plan: Plan, good: Bools) -> Iterator[Plan]:
        """Ask also for one of two new events, if each alone would lose too many successes."""
        timetable = self.timetable
        lacking = (timetable.following[:, timetable.begin[good]] > timetable.end[good]).astype(int)
        lacking[list(plans.events_of(plan))] = 1
        neither, most = lacking @ lacking.T, _MOST_MISSED * good.sum()
        needed = neither.diagonal() > most
        pairs = np.argwhere(np.triu((neither <= most) & needed & needed[:, None])).tolist()
        for pair in sorted(pairs, key=lambda pair: neither[pair[0], pair[1]])[:2]:
            yield group(ALL, [plan, group(ANY, pair)])

    def _additions(self, plan: Plan, good: Bools) -> Iterator[Plan]:
        """Try every event at every site on all the runs, and yield those that promise most."""
        sites = list(self.timetable.sites(plan))
        start, finish, deadline = (np.array([site[i] for site in sites]) for i in (1, 2, 3))
        verdicts = np.stack([good, ~self._runs.success], 1).astype(np.float32)
        kept = self.timetable.accepts(plan) & good
        worth = self._chance.surprise(plan, kept) / max(1, kept.sum())
        met = finish <= deadline
        room = (np.clip(deadline - start, 1, None) * kept).sum(1) / max(1, kept.sum())
        luck = -np.log1p(-((1 - self._chance.rates[:, None]) ** np.maximum(room, 1)))
        luck *= self._chance.weight
        alone, both = np.empty((2, len(luck), len(sites), 2), np.int64)
        inside = np.zeros(luck.shape, bool)
        for event, following in enumerate(self.timetable.following):
            found = following[start] <= deadline
            alone[event], both[event] = found @ verdicts, (found & met) @ verdicts
        for at, site in enumerate(sites):
            inside[list(plans.events_of(Group(THEN, site.parts))), at] = True
        unused = ~inside.any(1, keepdims=True)
        sizes = np.array([len(site.parts) for site in sites])
        either = alone + (met @ verdicts).astype(np.int64) - both
        for kind, counts, gain, allowed in (
            (THEN, alone, luck, sizes == 0),
            (ALL, both, luck * unused, (sizes > 0) & ~inside),
            (ANY, either, -luck / 4, (sizes > 0) & (either[..., 0] > kept.sum())),
            (None, alone, 0 * luck, (sizes == 1) & ~inside & (alone[..., 0] >= kept.sum())),
        ):
            guess = self._wrong(counts[..., 0], counts[..., 1], good) + self._naming[:, None]
            guess = np.where(allowed, guess - counts[..., 0] * (worth + gain), np.inf).ravel()
            for choice in np.argsort(guess, kind='stable')[:_TRIED].tolist():
                if guess[choice] < np.inf:
                    event, at = divmod(choice, len(sites))
                    old = group(THEN, sites[at].parts)
                    yield sites[at].put(group(kind, [old, event]) if kind else event)

    def _spaced(self, plan: Plan) -> Plan:
        """What lasts must be over before it can happen again."""
        absences = self._runs.absences
        if not absences or isinstance(plan, int):
            return plan
        parts: list[Plan] = []
        for part in plan.parts:
            over = [absences.get(its) for its in (*parts[-1:], part) if isinstance(its, int)]
            if plan.kind == THEN and len(over) == 2 and over[0] and over[0] == over[1]:
                parts.append(over[0])
            parts.append(self._spaced(part))
        return group(plan.kind, parts)


def _alternatives(whole: Group) -> Iterable[Plan]:
    return whole.parts if whole.kind == ANY else ()
