"""Say whether a run learnt its task, and if not, the likely cause and what to do next."""

from collections.abc import Sequence
from math import floor
from statistics import fmean
from typing import NamedTuple

from rm_learning.experiments.evaluation import OPTIMAL, RARELY, SUCCESSFUL, Point
from rm_learning.experiments.evidence import PolicyEvidence
from rm_learning.experiments.settings import Settings
from rm_learning.machine import Trace
from rm_learning.methods.contract import PLANNING_GAMMA
from rm_learning.policies.contract import Hypothesis

_FEWEST_EPISODES = 3


class Ending(NamedTuple):
    """`learnt` is None where the run cannot tell."""

    learnt: bool | None
    words: str


def ending_of(
    evidence: PolicyEvidence, scored: Point | None, hypothesis: Hypothesis, settings: Settings
) -> Ending:
    """Judge by the world's own score of the last policy if there is one, and else by episodes."""
    learnt: bool | None
    if scored and (scored.success is not None or scored.value is not None):
        learnt, finding = _by_score(scored)
    else:
        learnt, finding = _by_episodes(evidence, hypothesis, settings)
    if learnt:
        return Ending(True, f'The task was learnt: {finding}.')
    opening = (
        'It is not clear whether the task was learnt'
        if learnt is None
        else 'The task was not learnt'
    )
    advice = _advice(evidence, scored, hypothesis, settings, learnt is False)
    if evidence.charted and learnt is False:
        advice += ' If a chart of these real numbers is too coarse, try the method jirp-deep.'
    return Ending(learnt, f'{opening}: {finding}. {advice}')


def _succeeds(rate: float) -> str:
    rarely = 'never' if rate < 0.005 else 'almost never'
    return f'{rarely} succeeds' if rate < RARELY else f'succeeds in {rate:.0%} of episodes'


def _by_score(point: Point) -> tuple[bool, str]:
    value, success = point.value, point.success
    if success is None:
        return point.is_optimal, f'the greedy policy has {value:.0%} of the best value'
    finding = f'the greedy policy {_succeeds(success)}'
    if value is not None and value < 0.5 and success >= SUCCESSFUL:
        return False, f'{finding}, but earns far less than it could'
    return point.is_optimal or success >= SUCCESSFUL, finding


def _by_episodes(
    evidence: PolicyEvidence, hypothesis: Hypothesis, settings: Settings
) -> tuple[bool | None, str]:
    if not evidence.successes(evidence.traces):
        if evidence.only_costs:
            return None, 'no reward was above 0, so finishing and failing look alike'
        return False, 'no episode succeeded' if evidence.judged else 'no reward was seen'
    pays = any(edge.reward > 0 for edge in hypothesis.machine.edges)
    if settings.find_method()[0].inferrer and not (pays or evidence.judged):
        return None, 'there were rewards, but the machine pays none of them'
    followed, imagined = evidence.followed, evidence.imagined
    wins = sum(attempt.won for attempt in followed)
    guess = f'going by the moves seen, the greedy policy {_succeeds(imagined or 0)}'
    if imagined is not None and imagined < 0.5 and (wins or len(followed) < _FEWEST_EPISODES):
        return False if imagined < RARELY or not wins else None, guess
    assured = evidence.assured
    if len(followed) < _FEWEST_EPISODES:
        unseen = 'too few attempts have kept to the greedy policy'
        if imagined is None or assured < imagined - RARELY:
            return None, unseen
        return None, f'{guess}, but {unseen} to confirm it'
    count = f'the last {len(followed)} attempts that kept to the greedy policy'
    if not wins:
        return False, f'the greedy policy never succeeds, going by {count}'
    finding = f'{wins} of {count} succeeded'
    if wins < SUCCESSFUL * len(followed):
        # Those attempts still explore a little, so a near miss proves nothing.
        return None if 2 * wins > len(followed) else False, finding
    if assured < SUCCESSFUL:
        return None, f'{finding}, but the moves seen suggest only {floor(100 * assured)}%'
    return True, finding


def _advice(
    evidence: PolicyEvidence,
    scored: Point | None,
    hypothesis: Hypothesis,
    settings: Settings,
    fails: bool,
) -> str:
    """The likeliest cause, and the next step. Only a policy that `fails` has `gamma` blamed."""
    method, gamma = settings.find_method()[0], settings.gamma or 0.0
    successes = evidence.successes(evidence.traces)
    raise_gamma = f'Raise `gamma` from {gamma:g} towards 1, or make success pay more.'
    if not (method.continuous or evidence.generalises) and evidence.novelty > 0.5:
        return (
            f'Most observations are new ({evidence.novelty:.0%} of late), so experience does '
            'not carry over. Give a `state` function that keeps only what matters, use the method '
            'jirp-deep, or if the world is just large, give more `steps`.'
        )
    if not successes and evidence.only_costs:
        return "If ending is the task, say so with `info['is_success']`, or pay a reward for it."
    if method.inferrer and not any(any(trace.labels) for trace in evidence.traces):
        return 'No proposition ever held. Check the detectors or `labeler`, or give more `steps`.'
    if not successes:
        limit = ' an `episode_limit`,' * (len(evidence.traces) == 1)
        return (
            'Exploring never finished the task, so there was nothing to learn it from. Give '
            f'more `steps`,{limit} a good episode as `experience`, or a known `machine`.'
        )
    value = scored.value if scored else None
    if fails and (
        _quitting_pays(evidence, successes, gamma) if value is None else value >= OPTIMAL
    ):
        return f'Quitting pays best: the costs on the way outweigh the reward. {raise_gamma}'
    longer = '`resume` with more `steps`.'
    if method.takes_arrays and not fails:
        return f'Give `eval_env` to measure the greedy policy, or {longer}'
    if hypothesis.obstacle:
        return f'A possible cause: {hypothesis.obstacle.rstrip(".")}. Otherwise, {longer}'
    far = gamma < PLANNING_GAMMA and gamma ** min(map(len, successes)) < RARELY
    if fails and far and any(min(trace.rewards) < 0 for trace in evidence.traces):
        return f'The reward may be too far off to be worth the risks. {raise_gamma}'
    seen = f'{len(successes):,} of {len(evidence.traces):,} episodes succeeded in training'
    return f'{seen}, so it may only need longer: {longer}'


def _quitting_pays(evidence: PolicyEvidence, successes: Sequence[Trace], gamma: float) -> bool:
    """Whether the policy's failures return more than any success, which all had their costs."""

    def worth(rewards: Sequence[float]) -> float:
        return sum(gamma**step * reward for step, reward in enumerate(rewards) if reward)

    failures = [worth(rewards) for won, rewards in evidence.followed if not won]
    if 2 * len(failures) <= len(evidence.followed):
        return False
    usual = fmean(failures)
    return all(min(t.rewards) < 0 and worth(t.rewards) < usual for t in successes)
