"""What a run's own episodes show of its greedy policy. No step is taken to find out."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from random import Random
from statistics import fmean
from typing import NamedTuple

from rm_learning.machine import Observation, RewardMachine, Step, Trace
from rm_learning.machine.step import steps_of
from rm_learning.policies.contract import Policy, agrees, tell
from rm_learning.policies.history import History

EPISODES = 20
"""How many attempts a success rate is taken over."""

_TRIALS = 100
_TABLES = ('table', 'belief')  # Kinds of policy that know only the observations that they met.
_AGREEMENT = 0.8  # The share of greedy actions from which an attempt speaks for the policy.
_LAST_MOVES = 3  # What a failure is put down to.
_TRIES = 20  # How often those must have been tried, in a world that has chance in it.
_POLICY_STEPS, _MODEL_STEPS, _LONG_EPISODE = 5000, 50_000, 1000  # Bounds on the work.
_LAST_PRIZE, _PRIZE = 0.4, 0.75  # Shares of the best reward; see `succeeded`.


class TaskAttempt(NamedTuple):
    """A try at the task: an episode, or the part of one since its last success."""

    won: bool
    rewards: list[float]


class _Trial(NamedTuple):
    """The policy, tried on the moves seen. It has not `ended` if it came to an untried one.

    A failure is not `clear` if its last moves have hardly been tried.
    """

    won: bool
    ended: bool
    clear: bool


class PolicyEvidence:
    """The episodes of `history`, read beside a policy and the machine that it was learnt with."""

    def __init__(self, history: History, policy: Policy, machine: RewardMachine) -> None:
        self._policy, self._machine = policy, machine
        self.generalises, self.charted = policy.kind not in _TABLES, policy.kind == 'points'
        self.traces = [trace for trace in history.traces() if trace]
        self._open = self.traces[-1] if history.labels else None
        # Demonstrations may have verdicts where the world itself only pays.
        paid = any(t.success is None and t.terminated and t.rewards[-1] > 0 for t in self.traces)
        self.judged = not paid and any(trace.success is not None for trace in self.traces)

    @cached_property
    def _best(self) -> float:
        return max((max(trace.rewards) for trace in self.traces), default=0.0)

    @cached_property
    def _prize_ends(self) -> bool:
        least = _LAST_PRIZE * self._best
        return any(trace.terminated and 0 < trace.rewards[-1] >= least for trace in self.traces)

    @cached_property
    def only_costs(self) -> bool:
        """Whether an ending may be the goal, as where each step costs until it is reached."""
        endings = (trace.rewards for trace in self.traces if trace.terminated)
        cheap = any(min(rewards) < 0 and rewards[-1] >= max(rewards) for rewards in endings)
        return cheap and not self.judged and self._best <= 0

    def succeeded(self, rewards: Sequence[float], ended: bool, verdict: bool | None) -> bool:
        """By the verdict; else by a large last reward, if the task ends so; else by any such."""
        if self.judged or verdict is not None:
            return bool(verdict)
        if self._prize_ends:
            return ended and rewards[-1] >= _LAST_PRIZE * self._best
        return 0 < max(rewards) >= _PRIZE * self._best

    def successes(self, traces: Iterable[Trace]) -> list[Trace]:
        return [t for t in traces if self.succeeded(t.rewards, t.terminated, t.success)]

    @cached_property
    def followed(self) -> list[TaskAttempt]:
        """The latest attempts that kept to the policy, newest first."""
        found: list[TaskAttempt] = []
        for trace in _latest(self.traces, _POLICY_STEPS):
            found += reversed(list(self._attempts(trace, over=trace is not self._open)))
            if len(found) >= EPISODES:
                break
        return found[:EPISODES]

    def _attempts(self, trace: Trace, over: bool) -> Iterator[TaskAttempt]:
        """Those of one episode. If success does not end it, each success ends an attempt."""
        agent, first = self._policy.agent(), len(trace) - _POLICY_STEPS
        agent.reset(trace.observations[0], trace.initial_label)
        agreed: list[bool] = []
        rewards: list[float] = []
        spare = (1 - _AGREEMENT) * len(trace)  # Past so many departures, asking is wasted work.
        for number, step in enumerate(steps_of(trace)):
            if number >= first:
                agreed.append(spare >= 0 and agrees(agent, step.action))
                spare -= not agreed[-1]
                rewards.append(step.reward)
            tell(agent, step.observation, step.label, step.confidences)
            if agreed and self.succeeded([step.reward], step.terminated, step.success):
                if fmean(agreed) >= _AGREEMENT:
                    yield TaskAttempt(True, rewards)
                agreed, rewards, spare = [], [], (1 - _AGREEMENT) * (len(trace) - number)
        whole = len(agreed) == min(len(trace), _POLICY_STEPS)
        # A failure that exploring brought about says nothing against the policy.
        if over and whole and fmean(agreed) >= _AGREEMENT and all(agreed[-_LAST_MOVES:]):
            yield TaskAttempt(False, rewards)

    @cached_property
    def imagined(self) -> float | None:
        """The policy's success rate if each action leads where it has led before.

        This finds the loops that exploration hides. It is None if the policy mostly fails on
        moves that have hardly been tried.
        """
        clear = [trial.won for trial in self._trials if trial.clear]
        return fmean(clear) if 2 * len(clear) > len(self._trials) else None

    @cached_property
    def assured(self) -> float:
        """The share of future episodes in which the moves seen give no reason to doubt success.

        Attempts that kept to the policy flatter it, as it was made from them. A table is lost
        where it has not been, and the next start is as likely to be such a place as it was for
        an earlier start to occur in no other episode.
        """
        ended = [trial.won for trial in self._trials if trial.ended]
        share = fmean(ended) if 2 * len(ended) > len(self._trials) else 1.0
        if self.generalises or len(self.traces) < 2:
            return share
        starts = [trace.observations[0] for trace in _latest(self.traces, _MODEL_STEPS)]
        wanted = set(starts)
        visits = Counter(each for t in self.traces for each in wanted.intersection(t.observations))
        return share * fmean(visits[start] > 1 for start in starts)

    @cached_property
    def _trials(self) -> list[_Trial]:
        outcomes: dict[tuple[int, Observation, int], list[Step]] = defaultdict(list)
        traces = list(_latest(self.traces, _MODEL_STEPS))
        for trace in traces:
            state = self._machine.initial
            for before, step in zip(trace.observations, steps_of(trace), strict=False):
                outcomes[state, before, step.action].append(step)
                state = self._machine.outcome(state, step.label).target
        chancy = any(len({s.observation for s in known}) > 1 for known in outcomes.values())
        enough = _TRIES if chancy else 1
        random, left = Random(0), _POLICY_STEPS
        cut = (len(t) for t in traces if not t.terminated and t is not self._open)
        horizon = min(max(cut, default=_LONG_EPISODE), _LONG_EPISODE)
        results: list[_Trial] = []
        while traces and left > 0 and len(results) < _TRIALS:
            start, agent = random.choice(traces), self._policy.agent()
            state, observation = self._machine.initial, start.observations[0]
            agent.reset(observation, start.initial_label)
            tries, won = [], False
            for _ in range(horizon):
                tries.append(len(known := outcomes[state, observation, agent.act()]))
                if not known:
                    break
                step = random.choice(known)
                won = self.succeeded([step.reward], step.terminated, step.success)
                if won or step.terminated:
                    break
                state, observation = self._machine.outcome(state, step.label)[0], step.observation
                tell(agent, observation, step.label, step.confidences)
            left -= len(tries)
            clear = won or min(tries[-_LAST_MOVES:]) >= enough
            results.append(_Trial(won, tries[-1] > 0, clear))
        return results

    @cached_property
    def novelty(self) -> float:
        """The share of the latest quarter of steps that met an observation for the first time."""
        observations = [each for trace in self.traces for each in trace.observations[1:]]
        split = 3 * len(observations) // 4
        new = set(observations[split:]).difference(observations[:split])
        return len(new) / max(1, len(observations) - split)

    def has_settled(self) -> bool:
        """Whether many attempts have kept to the policy as it stands, and it mostly succeeds."""
        followed = self.followed
        mostly = 2 * sum(attempt.won for attempt in followed) > len(followed)
        return (
            len(followed) == EPISODES and mostly and (self.imagined is None or self.imagined > 0.5)
        )


def _latest(traces: Sequence[Trace], steps: int) -> Iterator[Trace]:
    """Traces from the newest back, until they have `steps` steps and there are a few."""
    for count, trace in enumerate(reversed(traces)):
        if steps <= 0 and (count >= EPISODES or len(trace) > _LONG_EPISODE):
            break
        steps -= len(trace)
        yield trace
