"""What the runs leave open, and the runs that would settle it."""

from collections import Counter
from collections.abc import Iterator, Sequence

from rm_learning.inference.result import OpenQuestion
from rm_learning.inference.verdicts.plans import NOTHING, Plan, after, events_of
from rm_learning.inference.verdicts.task import LearntTask
from rm_learning.machine import EMPTY, Label

FEW_FAILURES = 2


def open_questions(task: LearntTask) -> Iterator[OpenQuestion]:
    """Rules that rest on very few failures, then orders and events that no run does without.

    Those are the likeliest to be wrong, in that order.
    """
    runs = task.runs

    def labels(events: Sequence[int]) -> tuple[Label, ...]:
        return tuple(runs.events[event].terms[0].required for event in events)

    for rule in task.rules:
        if len(rule.explains) <= FEW_FAILURES:
            word = min((runs.words[run] for run in rule.explains), key=len)
            seen = [runs.labels[letter] & task.machine.propositions for letter in word]
            run = tuple(label for label in seen if label != EMPTY or runs.absences)
            count = len(rule.explains)
            yield OpenQuestion(
                f'Does {runs.events[rule.events[0]]!s:.60} matter? Only {count} failure'
                f'{"s say" if count > 1 else " says"} so.',
                'such a run again',
                run,
            )
    for looser in task.looser:
        if (
            looser.successes
            or looser.failures
            or (events := _only(looser.plan, task.plan)) is None
        ):
            continue
        if looser.of_order:
            early, late = (runs.events[event] for event in _swapped(events, task.plan))
            question, advice = f'Must {late} come before {early}?', f'{early} before {late}'
        else:
            dropped = Counter(events_of(task.plan)) - Counter(events_of(looser.plan))
            name = ' or '.join(str(runs.events[event]) for event in dropped)
            again = any(event in events for event in dropped)
            question = f'Is {name} needed{" each time" * again}?'
            advice = f'one {name} fewer' if again else f'without {name}'
        yield OpenQuestion(question, advice, labels(events))


def _only(looser: Plan, plan: Plan) -> tuple[int, ...] | None:
    """The events of a run that does `looser` with nothing to spare, and does not do `plan`."""
    ways: dict[tuple[Plan, Plan], tuple[int, ...]] = {(looser, plan): ()}
    stack = [(looser, plan)]
    while stack:
        left, right = pair = stack.pop()
        if left == NOTHING:
            return ways[pair]
        for event in dict.fromkeys(events_of(left)[::-1]):
            happened = frozenset([event])
            target = after(left, happened), after(right, happened)
            if target[0] != left and target[1] != NOTHING and target not in ways:
                ways[target] = (*ways[pair], event)
                stack.append(target)
    return None


def _swapped(events: Sequence[int], plan: Plan) -> tuple[int, int]:
    """The first of `events` that comes too early for the plan, and the next one that counts."""
    counted = []
    for event in events:
        rest = after(plan, frozenset([event]))
        counted.append(rest != plan)
        plan = rest
    early = counted.index(False) if False in counted else 0
    later = [event for event, its in zip(events[early:], counted[early:], strict=True) if its]
    return events[early], later[0] if later else events[-1]
