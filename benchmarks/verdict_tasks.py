"""Seeded runs of known tasks that carry only a verdict.

A run is a shortest success, perhaps with one slip, among irrelevant events. So every failure is a
near miss. Event names are shuffled, and a run goes on after its task is done.
"""

import random
import re
from collections.abc import Callable
from typing import NamedTuple

from rm_learning import Trace

NAMES = [
    'pick', 'scan', 'place', 'weigh', 'seal', 'door', 'lift', 'charge', 'beep', 'wave', 'wait',
    'turn', 'fetch', 'pour',
]  # fmt: skip
LETTERS, IRRELEVANT = 'abcdefghij', 'wxyz'


class Task(NamedTuple):
    """`ways` is a template: `|` separates alternatives, and `(ab,cd)` interleaves.

    `judge` is a pattern that must match from the start of the run's letters, without the
    irrelevant ones, and in which `~` stands for any letters. `slips` may be put in by mistake.
    """

    ways: str
    judge: str
    successes: int
    failures: int
    slips: str = ''


TASKS = {
    'three, successes only': Task('abc', '~a~b~c', 20, 0),
    'six, successes only': Task('abcdef', '~a~b~c~d~e~f', 20, 0),
    'any order, successes only': Task('(ab,cd)e', '(?=~a~b~e)~c~d~e', 30, 0),
    'twice, successes only': Task('ababc', '~a~b~a~b~c', 30, 0),
    'three': Task('abc', '~a~b~c', 15, 5),
    'either way': Task('abe|cde', '~(a~b|c~d)~e', 40, 40),
    'hazard': Task('abc', '[^h]*a[^h]*b[^h]*c', 40, 40, 'h'),
    'left open': Task('abc', '(?=~a~b~c)~c[^a]*$', 40, 40),
    'ten, successes only': Task('abcdefghij', '~a~b~c~d~e~f~g~h~i~j', 20, 0),
    'five in any order, successes only': Task('(a,b,c,d,e)', '(?=~a)(?=~b)(?=~c)(?=~d)~e', 30, 0),
    'three times, successes only': Task('aaab', '~a~a~a~b', 30, 0),
    'either way, successes only': Task('abe|cde', '~(a~b|c~d)~e', 40, 0),
    'a habit, successes only': Task('abdc|abdc|abdc|abc', '~a~b~c', 30, 0),
    'two habits': Task('abdce|abdce|abce|abdc|abc', '~a~b~c', 30, 20),
    'two stages': Task('(a,b)c(d,e)', '(?=~a~c~d)(?=~b~c~d)(?=~a~c~e)~b~c~e', 30, 10),
    'three ways': Task('abc|def|gh', '~(a~b~c|d~e~f|g~h)', 60, 40),
    'two choices': Task('ace|ade|bce|bde', '~[ab]~[cd]~e', 40, 40),
    'short cut': Task('abcd|aed', '~a~(b~c|e)~d', 40, 40),
    'two of three': Task('(a,b)d|(a,c)d|(b,c)d', r'~([abc])~(?!\1)[abc]~d', 60, 60),
    'two hazards': Task('(a,b)c', '(?=[^gh]*a[^gh]*c)[^gh]*b[^gh]*c', 40, 40, 'gh'),
    'never at all': Task('abc', '(?!~h)~a~b~c', 40, 40, 'h'),
    'not while carrying': Task('abcd', '(?!~b[^c]*h)~a~b~c~d', 60, 60, 'h'),
    'start again': Task('abc|ahabc|abhabc', '~a[^h]*b[^h]*c', 40, 40, 'h'),
    'close what is opened': Task('ab|(ab,gh)', '(?!~g[^h]*$)~a~b', 40, 40, 'g'),
    'strict order': Task('abc', '[^bc]*a[^c]*b~c', 60, 60),
    'end at the dock': Task('(a,b)c', '(?=~a~c)(?=~b~c)~c$', 40, 40),
    'a choice, then twice': Task('acdcd|bcdcd', '~[ab]~c~d~c~d', 40, 20),
    'diamond with a hazard': Task(
        'a(bc,d)e', '(?=[^h]*a[^h]*d[^h]*e)[^h]*a[^h]*b[^h]*c[^h]*e', 50, 50, 'h'
    ),
    'hazard on one route': Task('abe|cde|cdhe|hcde', '~c~d~e|[^h]*a[^h]*b[^h]*e', 60, 60, 'h'),
    'two jobs, each with a choice': Task(
        '(ab,d)|(ac,d)|(ab,e)|(ac,e)', '(?=~a~[bc])~[de]', 60, 40
    ),
    'not before the key': Task('abc|agbc|abgc', '[^g]*a~b~c', 40, 40, 'g'),
    'crossed orders': Task('(a,b)(c,d)|bdac', '(?=~a~c)(?=~b~c)~b~d', 50, 50),
    'exactly twice': Task('aab', '(?!~a~a~a)~a~a~b', 40, 40, 'a'),
}


def _shortest(ways: str, rng: random.Random) -> list[str]:
    def interleaved(match: re.Match[str]) -> str:
        words, merged = [list(word) for word in match[1].split(',')], ''
        while words := [word for word in words if word]:
            merged += rng.choice(words).pop(0)
        return merged

    return list(re.sub(r'\((.*?)\)', interleaved, rng.choice(ways.split('|'))))


def _run(task: Task, judge: Callable[[str], object], success: bool, rng: random.Random) -> str:
    while True:
        events = _shortest(task.ways, rng)
        if not success or rng.random() < 0.3:
            at, slip = rng.randrange(len(events)), rng.randrange(3)
            if slip == 0:
                del events[at]
            elif slip == 1:
                events.insert(rng.randrange(len(events)), events.pop(at))
            else:
                events.insert(rng.randint(0, len(events)), rng.choice(task.slips or events))
        if bool(judge(''.join(events))) == success:
            for _ in range(rng.randint(0, len(events) + 3)):
                events.insert(rng.randint(0, len(events)), rng.choice(IRRELEVANT))
            return ''.join(events)


def sample(task: Task, seed: int, wrong: float = 0.0) -> tuple[list[Trace], list[Trace]]:
    """Runs to learn from, with a share of `wrong` verdicts, and 200 more that half succeed."""
    rng, judge = random.Random(f'{task} {seed}'), re.compile(task.judge.replace('~', '.*')).match
    names = dict(zip(LETTERS + IRRELEVANT, rng.sample(NAMES, len(NAMES)), strict=True))

    def runs(successes: int, failures: int, wrong: float) -> list[Trace]:
        verdicts = rng.sample([True] * successes + [False] * failures, successes + failures)
        return [
            Trace.of(
                [names[letter] for letter in _run(task, judge, verdict, rng)],
                success=verdict != (rng.random() < wrong),
            )
            for verdict in verdicts
        ]

    return runs(task.successes, task.failures, wrong), runs(100, 100, 0)
