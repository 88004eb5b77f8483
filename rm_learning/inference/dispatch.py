"""The front door of inference."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from pydantic import Field, InstanceOf, ValidationInfo, field_validator

from rm_learning.errors import InputError, suggest
from rm_learning.inference.diagnoses import assumed, odd_values
from rm_learning.inference.result import HeldOut, InferenceResult, Progress
from rm_learning.inference.rewards.budget import Budget
from rm_learning.inference.rewards.endings import with_endings
from rm_learning.inference.rewards.experience import Experience
from rm_learning.inference.rewards.prediction import Prediction
from rm_learning.inference.rewards.readings import Assumptions, Reader
from rm_learning.inference.rewards.sample import Sample, episode_name
from rm_learning.inference.rewards.selection import Selection
from rm_learning.inference.rewards.stages import StagedSearch
from rm_learning.inference.rewards.timing import scattered
from rm_learning.inference.scoring import weak_edges
from rm_learning.inference.settings import SearchSettings
from rm_learning.inference.verdicts.agreement import has_only_verdicts
from rm_learning.inference.verdicts.inferring import VerdictInference
from rm_learning.inference.verdicts.late_rewards import or_as_verdicts
from rm_learning.machine import RewardMachine, Trace
from rm_learning.machine.automaton import MAX_STATES
from rm_learning.schema import Schema, validate

METHODS = 'jirp', 'jirp-paper', 'lrm', 'lrm-paper'
SEARCHES = 'auto', 'sat', 'rpni', 'merge', 'local'
_NAMED_CONFLICTS = 3
_LEAST_TO_HOLD_OUT = 10


class _Arguments(Schema):
    method: str
    strict: bool = False
    search: str = 'auto'
    time_limit: float | None = Field(ge=0)
    effort: float | None = Field(ge=0)
    seed: int = Field(ge=0)
    max_states: int | None = Field(ge=1)
    start: InstanceOf[RewardMachine] | None = None
    rivals: int = Field(0, ge=0)
    prove: bool = True

    @field_validator('method', 'search')
    @classmethod
    def _known(cls, value: str, info: ValidationInfo) -> str:
        if value not in (choices := METHODS if info.field_name == 'method' else SEARCHES):
            raise InputError(f'unknown {info.field_name} {value!r}; {suggest(value, choices)}')
        return value

    @field_validator('strict', 'search', 'start', 'rivals', 'prove')
    @classmethod
    def _used(cls, value: Any, info: ValidationInfo) -> Any:
        method = info.data.get('method', '')
        if method.startswith('lrm') and value != cls.model_fields[str(info.field_name)].default:
            raise InputError(f'{method} has no such option; leave it out, or use jirp')
        return value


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
        traces: The sample. If it has verdicts and no rewards, the machine pays 1 for a success.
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
    given = {
        'method': method, 'strict': strict, 'search': search, 'time_limit': time_limit,
        'effort': effort, 'seed': seed, 'max_states': max_states, 'start': start,
        'rivals': rivals, 'prove': prove,
    }  # fmt: skip
    checked = validate(_Arguments, given, 'infer')
    time_limit, effort, max_states = checked.time_limit, checked.effort, checked.max_states
    seed, rivals = checked.seed, checked.rivals
    if method.startswith('lrm'):
        from rm_learning.inference.lrm import infer_memory

        return infer_memory(
            traces, method=method, max_states=max_states, time_limit=time_limit, effort=effort,
            seed=seed,
        )  # fmt: skip
    judging = _verdict_inference(checked, traces)
    if judging and has_only_verdicts(traces):
        return judging.infer(traces)
    settings = SearchSettings(
        strict=checked.strict or method == 'jirp-paper',
        search=search,
        effort=1.0 if effort is None else effort,
        patient=effort is None and time_limit is not None,
        seed=seed,
        max_states=min(max_states or MAX_STATES, MAX_STATES),
        prove=checked.prove,
        progress=progress or SearchSettings.progress,
    )
    sample = Sample.of(traces) if settings.strict else Sample.of(traces).rounded()
    staged, machine, notes = _search(traces, sample, settings, time_limit, start)
    misfits = Prediction(machine, sample, Budget()).misfits
    result = InferenceResult(
        machine,
        lower_bound=staged.lower_bound,
        consistent=not misfits,
        misfits=misfits,
        conflicts=sample.conflicts if misfits else (),
        rivals=() if misfits else _rivals(staged, sample, rivals),
        sketch=staged.sketch and with_endings(staged.sketch, sample),
        interrupted=staged.interrupted,
        validate=partial(_held_out, traces, sample, settings, time_limit),
    )
    result = replace(
        result,
        diagnoses=tuple(_diagnoses(traces, result, staged, notes, settings, max_states)),
        weigh=partial(weak_edges, result.machine, sample),
    )
    return or_as_verdicts(result, traces, judging) if judging else result


def _verdict_inference(given: _Arguments, traces: Sequence[Trace]) -> VerdictInference | None:
    """None if an option is given that only rewards have a use for."""
    usual = {
        'method': 'jirp',
        'strict': False,
        'search': 'auto',
        'max_states': None,
        'start': None,
    }
    if unusual := [name for name, value in usual.items() if getattr(given, name) != value]:
        if has_only_verdicts(traces) and any(len(t) and not t.rewards for t in traces):
            raise InputError(f'these runs have verdicts and no rewards; leave out {unusual[0]}')
        return None
    effort, seed, limit = (
        1.0 if given.effort is None else given.effort,
        given.seed,
        given.time_limit,
    )

    def from_rewards(marked: Sequence[Trace]) -> RewardMachine:
        result = infer(marked, effort=effort / 4, seed=seed, time_limit=limit, max_states=64)
        if result.interrupted:
            raise KeyboardInterrupt
        return result.sketch or result.machine

    return VerdictInference(effort, seed, limit, from_rewards)


def _search(
    traces: Sequence[Trace],
    sample: Sample,
    settings: SearchSettings,
    time_limit: float | None,
    start: RewardMachine | None,
) -> tuple[StagedSearch, RewardMachine, list[str]]:
    """Search the sample as it stands and, if no short machine fits, other readings of it."""
    budget, notes = Budget(time_limit), list(filter(None, [odd_values(sample)]))
    lenient = settings.search in ('auto', 'local') and not settings.strict
    staged = StagedSearch(sample, settings, budget, start)
    moved = any(trace.actions for trace in traces)
    if not (lenient and notes):
        staged.run()
    machine = with_endings(staged.machine, sample)
    doubted = notes or staged.sketch or staged.noisy
    if lenient and doubted and (notes or moved or scattered(sample, sample.rewards)):
        unended = [replace(trace, terminated=False) for trace in traces]
        selection = Selection(Reader(Experience(unended)), Assumptions(), machine)
        try:
            selection.search(settings, budget)
        except KeyboardInterrupt:
            staged.interrupted = True
        best = selection.best
        machine, notes = with_endings(best.machine, sample), [*assumed(best), *notes]
        staged.sketch, staged.noisy = None, best.fit.penalty > 0
    return staged, machine, notes


def _checked_traces(traces: Iterable[Trace]) -> Sequence[Trace]:
    if isinstance(traces, Iterable) and not isinstance(traces, str):
        traces = list(traces)
        if all(isinstance(trace, Trace) for trace in traces):
            return traces
    raise InputError('traces should be a list of Trace, as load_traces and Trace.of make them')


def _rivals(staged: StagedSearch, sample: Sample, wanted: int) -> tuple[RewardMachine, ...]:
    found = staged.portfolio.rivals(wanted) if staged.portfolio else ()
    fitting = (rival for rival in found if not Prediction(rival, sample, Budget()).misfits)
    return tuple(with_endings(rival, sample) for rival in fitting)


def _held_out(
    traces: Sequence[Trace], sample: Sample, settings: SearchSettings, time_limit: float | None
) -> HeldOut | None:
    """Search again from nothing on three episodes in four, and test on the others."""
    if len(sample) < _LEAST_TO_HOLD_OUT:
        return None
    kept = np.flatnonzero(np.arange(len(sample)) % 4 != 3)
    held = sample.episodes(np.arange(3, len(sample), 4))
    settings = replace(
        settings, patient=False, prove=settings.strict, progress=SearchSettings.progress
    )
    learning = [traces[episode] for episode in kept.tolist()]
    staged, machine, _ = _search(learning, sample.episodes(kept), settings, time_limit, None)
    if staged.interrupted:
        raise KeyboardInterrupt
    return HeldOut(len(held) - len(Prediction(machine, held, Budget()).misfits), len(held))


def _diagnoses(
    traces: Sequence[Trace],
    result: InferenceResult,
    staged: StagedSearch,
    notes: list[str],
    settings: SearchSettings,
    max_states: int | None,
) -> Iterator[str]:
    for first, second, step in result.conflicts[: 1 if notes else _NAMED_CONFLICTS]:
        yield (
            f'{episode_name(traces, first)} and {episode_name(traces, second)} have the same '
            f'labels up to step {step} but pay {traces[first].rewards[step]:.12g} and '
            f'{traces[second].rewards[step]:.12g} there; no machine fits both, so a label or a '
            'reward is wrong, or a proposition is missing'
        )
    if notes:
        yield from notes
    elif staged.noisy and not max_states:
        yield (
            'only a much larger machine fits every reward, so some labels or rewards look wrong; '
            'look at the misfit episodes, and if they are right, raise effort or use strict'
        )
    elif staged.sketch and settings.thorough and not result.misfits:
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
