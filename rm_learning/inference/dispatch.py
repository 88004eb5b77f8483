"""The front door of inference."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from numbers import Integral, Real

from rm_learning.errors import InputError, suggest
from rm_learning.inference.result import HeldOut, InferenceResult, Progress
from rm_learning.inference.rewards import noise
from rm_learning.inference.rewards.budget import Budget
from rm_learning.inference.rewards.endings import with_endings
from rm_learning.inference.rewards.inquiry import Inquiry
from rm_learning.inference.rewards.replay import Replay
from rm_learning.inference.rewards.sample import Sample, episode_name
from rm_learning.inference.scoring import weak_edges
from rm_learning.inference.settings import Settings
from rm_learning.machine import RewardMachine, Trace
from rm_learning.machine.automaton import MAX_STATES

METHODS = 'jirp', 'jirp-paper', 'lrm', 'lrm-paper'
SEARCHES = 'auto', 'sat', 'rpni', 'merge', 'local'
_NAMED_CONFLICTS = 3


def infer(
    traces: Iterable[Trace],
    *,
    method: str = 'jirp',
    strict: bool = False,
    search: str = 'auto',
    time_limit: float | None = None,
    effort: float | None = None,
    seed: int = 0,
    max_states: int | None = None,
    start: RewardMachine | None = None,
    rivals: int = 0,
    prove: bool = True,
    progress: Callable[[Progress], object] | None = None,
) -> InferenceResult:
    """Infer a reward machine. After Ctrl-C or the time limit, it is the best one so far.

    Args:
        traces: The sample.
        method: `jirp` finds the simplest machine that explains the rewards, and `jirp-paper` is
            the same with `strict`. `lrm` and `lrm-paper` find a memory that predicts labels.
        strict: Fit every reward with the fewest states, whatever that does to the guards.
        search: `auto`, or just one of `local`, `merge`, `rpni` and `sat`.
        time_limit: The most seconds to search. Without `effort`, a search that has not found its
            answer uses them all.
        effort: Scales the work done; 1 is about a second on a hard sample. The result depends
            only on the arguments, unless the time limit cuts the search short.
        seed: The seed of the local search.
        max_states: The most states that the machine may have.
        start: A previous hypothesis to begin from.
        rivals: How many other plausible machines to return, at most.
        prove: Whether to spend work on the lower bound.
        progress: Called as each stage of the search begins.
    """
    traces = _checked_traces(traces)
    _check_choice('method', method, METHODS)
    _check_choice('search', search, SEARCHES)
    _check_number('time_limit', time_limit, Real, 0)
    _check_number('effort', effort, Real, 0)
    _check_number('max_states', max_states, Integral, 1)
    _check_number('seed', seed, Integral, 0)
    _check_number('rivals', rivals, Integral, 0)
    if method.startswith('lrm'):
        from rm_learning.inference.lrm import infer_memory

        return infer_memory(
            traces, method=method, max_states=max_states, time_limit=time_limit, effort=effort,
            seed=seed,
        )  # fmt: skip
    settings = Settings(
        strict=strict or method == 'jirp-paper',
        search=search,
        effort=1.0 if effort is None else float(effort),
        patient=effort is None and time_limit is not None,
        seed=int(seed),
        max_states=int(min(max_states or MAX_STATES, MAX_STATES)),
        prove=prove,
        progress=progress or Settings.progress,
    )
    budget = Budget(time_limit)
    sample = Sample.of(traces)
    inquiry = Inquiry(sample, settings, budget, start)
    inquiry.run()
    misfits = Replay(inquiry.machine, sample, budget).misfits
    result = InferenceResult(
        with_endings(inquiry.machine, sample),
        lower_bound=inquiry.lower_bound,
        consistent=not misfits,
        misfits=misfits,
        conflicts=sample.conflicts if misfits else (),
        rivals=() if misfits else _rivals(inquiry, sample, rivals),
        sketch=inquiry.sketch and with_endings(inquiry.sketch, sample),
        interrupted=inquiry.interrupted,
        validate=partial(_held_out, sample, settings, time_limit),
    )
    return replace(
        result,
        diagnoses=tuple(_diagnoses(traces, result, inquiry, max_states)),
        weigh=partial(weak_edges, result.machine, sample),
    )


def _checked_traces(traces: Iterable[Trace]) -> Sequence[Trace]:
    if isinstance(traces, Iterable) and not isinstance(traces, str):
        traces = list(traces)
        if all(isinstance(trace, Trace) for trace in traces):
            return traces
    raise InputError('traces should be a list of Trace, as load_traces and Trace.of make them')


def _check_choice(name: str, value: str, choices: Sequence[str]) -> None:
    if value not in choices:
        raise InputError(f'unknown {name} {value!r} for inference; {suggest(str(value), choices)}')


def _check_number(name: str, value: float | None, kind: type, least: int) -> None:
    if value is not None and not (isinstance(value, kind) and least <= value < math.inf):
        noun = 'a whole number' if kind is Integral else 'a finite number'
        raise InputError(f'{name} should be {noun} of at least {least}, found {value!r:.40}')


def _rivals(inquiry: Inquiry, sample: Sample, wanted: int) -> tuple[RewardMachine, ...]:
    found = inquiry.portfolio.rivals(wanted) if inquiry.portfolio else ()
    fitting = (rival for rival in found if not Replay(rival, sample, Budget()).misfits)
    return tuple(with_endings(rival, sample) for rival in fitting)


def _held_out(sample: Sample, settings: Settings, time_limit: float | None) -> HeldOut | None:
    """Search again from nothing on most of the episodes, and test on the others."""
    if len(sample) < noise.MIN_EPISODES:
        return None
    learning, held = noise.split(sample)
    settings = replace(settings, patient=False, prove=settings.strict, progress=Settings.progress)
    inquiry = Inquiry(learning, settings, Budget(time_limit), None)
    inquiry.run()
    if inquiry.interrupted:
        raise KeyboardInterrupt
    return HeldOut(len(held) - len(Replay(inquiry.machine, held, Budget()).misfits), len(held))


def _diagnoses(
    traces: Sequence[Trace], result: InferenceResult, inquiry: Inquiry, max_states: int | None
) -> Iterator[str]:
    for first, second, step in result.conflicts[: 1 if inquiry.diagnosis else _NAMED_CONFLICTS]:
        yield (
            f'{episode_name(traces, first)} and {episode_name(traces, second)} have the same '
            f'labels up to step {step} but pay {traces[first].rewards[step]:.12g} and '
            f'{traces[second].rewards[step]:.12g} there; no machine fits both, so a label or a '
            'reward is wrong, or a proposition is missing'
        )
    if inquiry.diagnosis:
        yield inquiry.diagnosis
    elif inquiry.noisy and not max_states:
        yield (
            'a machine that fits every reward is much larger and predicts worse, so some labels '
            'or rewards look wrong; look at the misfit episodes, or use strict to fit them all'
        )
    elif inquiry.memorised and not result.misfits:
        yield (
            'no short machine fitted every reward, so this one may only record the sample; check '
            'how it does on held-out episodes, and allow more time or effort'
        )
    elif result.misfits and not result.conflicts:
        if max_states and result.lower_bound > max_states:
            yield f'no machine of at most {max_states} states fits; allow more states'
        else:
            more = 'time, effort or states' if max_states else 'time or effort'
            yield f'the search ended before any machine fitted; allow more {more}'
