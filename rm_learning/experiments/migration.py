"""Read run folders of format version 1, whose checkpoint held everything but the finished traces.

They stored no policy. For tables it follows from the stored arrays, as worked out here; the order
of the sums is part of that, since it decides ties.
"""

import math
from collections import deque
from collections.abc import Callable
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np

from rm_learning.errors import InputError
from rm_learning.experiments.settings import Settings
from rm_learning.experiments.snapshot import Cache, Place
from rm_learning.files import reading
from rm_learning.machine import EMPTY, Label, Outcome, RewardMachine, from_table
from rm_learning.machine.trace_files import as_observation, parse_traces
from rm_learning.policies.contract import Saved, TablePolicy

LAYOUT = 'version 1'

_Table = tuple[RewardMachine, list[Any], Any]  # A memory, observations, [state, observation].


def upgraded(saved: Saved, settings: Settings, folder: Path) -> Saved:
    """A version 1 checkpoint in today's form. `episode` is the one that was under way."""
    source, traces = folder / 'checkpoint.npz', folder / 'traces.jsonl'
    try:
        unfinished = next(parse_traces([saved['episode']], source, limits=False), None)
        with reading(traces):
            stored = traces.read_bytes()
        steps, open_steps = saved['steps'], len(unfinished or ())
        lengths = _lengths(stored, traces)
        recorded = sum(lengths[: saved['log']['recorded_episodes']])
        totals = list(accumulate(lengths, initial=open_steps))
        # Steps find the place in a file that was saved anew; bytes, where some were discarded.
        found = steps + recorded in totals
        episodes = (
            totals.index(steps + recorded)
            if found
            else len(_lengths(stored[: saved['trace_bytes']], traces))
        )
        kept = totals[episodes]
        if not found and len(stored) < saved['trace_bytes']:
            counted = [point[1] for point in saved['log']['curve']][-1:]
            episodes = max(episodes + 1, sum(counted) + saved['log']['recorded_episodes'])
            kept = steps + recorded
        under_way = 0 if unfinished is None else len(unfinished.observations)
        return saved | {
            'place': Place(steps, episodes, under_way, kept),
            'episode': unfinished,
            'diagnoses': saved['details'].pop('diagnoses', ()),
            'layout': LAYOUT if settings.method in _READERS else None,
        }
    except (AttributeError, LookupError, TypeError) as error:
        raise InputError(f'{source}: damaged checkpoint ({error!r})') from error


def _lengths(stored: bytes, source: Path) -> list[int]:
    """The steps of each whole line's episode."""
    whole = stored[: stored.rfind(b'\n') + 1].decode(errors='replace').split('\n')
    return list(map(len, parse_traces(whole, source, limits=False)))


def policy_of(cache: Cache, settings: Settings, source: Path) -> TablePolicy:
    """The policy of a tabular method."""
    try:
        read = _READERS[settings.method]
        memory, observations, table = read(cache.actor, cache.hypothesis.machine, settings)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise InputError(f'{source}: damaged checkpoint ({error!r})') from error
    rows = {as_observation(observation): row for row, observation in enumerate(observations)}
    return TablePolicy(memory, rows, table)


def _qrm(actor: Saved, machine: RewardMachine, settings: Settings) -> _Table:
    return machine, actor['observations'], actor['q'].argmax(axis=2).T


def _qas(actor: Saved, machine: RewardMachine, settings: Settings) -> _Table:
    sets = {frozenset(names): state for state, names in enumerate(actor['sets'])}
    labels = list(map(frozenset, actor['labels']))
    rows = [
        {label: Outcome(sets.get(seen | label, state)) for label in labels}
        for seen, state in sets.items()
    ]
    observations, states = np.divmod(np.array(actor['table']['observations'], np.int64), 10_000)
    table = np.zeros((len(sets), len(actor['observations'])), np.int32)
    table[states, observations] = actor['table']['q'][:, 0].argmax(axis=1)
    return from_table(rows), actor['observations'], table


def _hrl(actor: Saved, machine: RewardMachine, settings: Settings) -> _Table:
    names, known = actor['propositions'], [tuple(map(frozenset, c)) for c in actor['contexts']]
    contexts, rows, options = [0], [], []
    for context in contexts:
        options.append(option := int(actor['controller'][context].argmax()) if names else 0)
        row: dict[Label, Outcome] = {}
        for label in map(frozenset, actor['labels']):
            after = context
            if label and names[option] in label:
                done = known[context][1] | {names[option]}
                key = label, done if settings.options.get('remember') else EMPTY
                after = known.index(key) if key in known else context
                contexts += [after] * (after not in contexts)
            row[label] = Outcome(contexts.index(after))
        rows.append(row)
    table = actor['table']
    return from_table(rows), table['observations'], table['q'][:, options].argmax(axis=2).T


def _linked(first: int, links: list[int]) -> list[int]:
    """A list of outcomes, each of which points to the next; 0 ends it."""
    found = [first]
    while found[-1]:
        found.append(links[found[-1]])
        if len(found) > len(links):
            raise ValueError('a list of outcomes is endless')
    return found[:-1]


def _jirp(actor: Saved, machine: RewardMachine, settings: Settings) -> _Table:
    """Finish the sweep that was queued, then take the best action by one more backup."""
    saved, plan = actor['planner']['model'], actor['planner']['tables']
    gamma = settings.gamma or 0.9
    model, observations, states = saved['tables'], saved['observations'], range(len(machine))
    sources, targets, events, _, next_out, next_in, _, ended, judged = model['outcomes'].T.tolist()
    heads = model['heads'].tolist()
    worst = min([0.0, *(edge.reward for edge in machine.edges)]) / (1 - gamma)
    idle = min(0.0, machine.outcome(machine.initial, EMPTY).reward) / (1 - gamma)
    edges = [[machine.outcome(u, frozenset(names)) for u in states] for names in saved['events']]
    after, paid, ends = np.moveaxis(np.array(edges, float), 2, 0)
    after = after.astype(int)
    values = np.full((len(heads), len(machine)), idle)
    values[: len(plan['values'])] = plan['values']

    def back_up(source: int) -> Any:
        q = np.tile(np.where(model['tries'][source], 0.0, worst), (len(machine), 1))
        for outcome in _linked(heads[source][0], next_out):
            event, left, discount = events[outcome], heads[targets[outcome]][0], gamma
            if ended[outcome] and not (left and ends[event].any()):
                discount *= 1 - ended[outcome] / judged[outcome]
            onward = discount * (values[targets[outcome], after[event]] if left else worst)
            worth = paid[event] + np.where(ends[event], 0.0, onward)
            q += np.outer(worth, model['chances'][outcome])
        return q

    queue = deque(plan['queue'][i % len(plan['queue'])] for i in range(*plan['span']))
    queued = set(queue)
    for _ in range(3000 * len(heads)):
        if not queue:
            break
        queued.remove(source := queue.popleft())
        best = back_up(source).max(axis=1)
        slack = 1e-3 * (1 - gamma) * abs(best - idle) + (1e-100 - 1e-14 * idle)
        moved = abs(best - values[source]) > slack
        values[source, moved] = best[moved]
        for outcome in _linked(heads[source][1], next_in) if moved.any() else ():
            if sources[outcome] not in queued:
                queued.add(sources[outcome])
                queue.append(sources[outcome])
    table = [back_up(source).argmax(axis=1) for source in range(len(observations))]
    return machine, observations, np.array(table).reshape(-1, len(machine)).T


def _lrm(actor: Saved, machine: RewardMachine, settings: Settings) -> _Table:
    """Sweep until no value moves, then take the best action by one more backup."""
    model = {name: table.tolist() for name, table in actor['model'].items()}
    _, _, targets, letters, links = actor['model']['outcomes'].T.tolist()
    values, tallies = actor['model']['values'][:, :, 0].tolist(), model['tallies']
    places, position, owed, _ = model['agenda']

    def worth_of(first: int, state: int) -> float:
        outcomes = _linked(first, links)
        own, pooled = (sum(tallies[o][column][0] for o in outcomes) for column in (state, -1))
        lean = 1 / (pooled * (1 << int(own))) if pooled and own < 40 else 0.0
        worth = 0.0 if pooled else -math.inf
        for outcome in outcomes:
            mine, all_ = tallies[outcome][state], tallies[outcome][-1]
            _, judged, reward, ended = mine if mine[1] else all_
            share = 1 / max(1.0, judged)
            ahead = values[targets[outcome]][model['targets'][letters[outcome]][state]]
            onward = (1 - share * ended) * settings.gamma * ahead
            worth += (mine[0] + lean * all_[0]) / (own + lean * pooled) * (share * reward + onward)
        return worth

    def back_up(source: int, state: int) -> list[float]:
        return [
            worth_of(first, state) for first in model['heads'][source][: None if source else 1]
        ]

    for _ in range(1000):
        for _ in range(places + 1):
            position, owed = (position - 1) % (places + 1), owed - 1
            source, state = model['places'][position] if position < places else (0, 0)
            best = best if (best := max(back_up(source, state))) > -math.inf else 0.0
            if abs(best - values[source][state]) > 0.01 * abs(best) + 1e-12:
                owed = places
            values[source][state] = best
        if owed <= 0:
            break
    sources = range(1, len(actor['observations']) + 1)
    table = [[np.argmax(back_up(s, state)) for s in sources] for state in range(len(machine))]
    return machine, actor['observations'], np.array(table)


_READERS: dict[str, Callable[[Saved, RewardMachine, Settings], _Table]] = {
    'jirp': _jirp, 'lrm': _lrm, 'qrm': _qrm, 'jirp-paper': _qrm, 'lrm-paper': _qrm,
    'q': _qas, 'qas': _qas, 'hrl': _hrl,
}  # fmt: skip
