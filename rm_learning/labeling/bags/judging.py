"""Give the episodes of bags their verdicts."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

from rm_learning.errors import InputError, suggest
from rm_learning.labeling.bags.episodes import TimedEpisode
from rm_learning.labeling.bags.reading import Bag
from rm_learning.labeling.detector_file import VerdictRule, nanoseconds
from rm_learning.labeling.labeler import START_UP, Labeler
from rm_learning.labeling.outcomes import Outcomes, folder_verdict
from rm_learning.machine import Guard, Label, Trace

Said = list[tuple[int, bool]]
"""Verdicts, each after its time."""


class VerdictLog:
    """Notes what an operator `said`, and when the guards of `verdict` became true."""

    def __init__(self, labeler: Labeler) -> None:
        self.said: Said = []
        self.start = 0
        self._labeler, file = labeler, labeler.file
        self.lead = nanoseconds(file.step.settle) + labeler.stepper.period
        self._guards: dict[bool, Guard] = {}
        for success, key in (True, 'proposition'), (False, 'failure'):
            if text := getattr(file.verdict, key, None):
                self._guards[success] = file.guard(text, 'verdict', key)
                labeler.on_change = self._watch
        self._held: dict[bool, bool | None] = {}
        labeler.on_verdict = lambda success: self.said.append((labeler.now, success))

    def _watch(self, pulses: Label) -> None:
        now, propositions = self._labeler.now, self._labeler.propositions
        for success, guard in self._guards.items():
            before = self._held.get(success)
            self._held[success] = holds = propositions.verdict(guard, propositions.held)
            # A latched flag that is true from the outset is left over from another run.
            rose = holds and (before is False or (before is None and now - self.start > START_UP))
            if rose or (
                pulses and not holds and propositions.verdict(guard, propositions.held | pulses)
            ):
                self.said.append((now, success))


@dataclass
class BagEpisodes:
    """The episodes of one bag, and what it says of them."""

    bag: Bag
    episodes: list[TimedEpisode] = field(default_factory=list)
    log: VerdictLog | None = None

    def judge(self, verdicts: Sequence[bool | None]) -> None:
        """An episode with neither a verdict nor rewards has nothing to teach beside the rest."""
        kept = []
        for index, (episode, success) in enumerate(zip(self.episodes, verdicts, strict=True)):
            if success is not None or episode.trace.rewards:
                kept.append(episode._replace(trace=replace(episode.trace, success=success)))
            else:
                self.bag.report(f'episode {index} is left out: it has no verdict')
        self.episodes = kept

    def judge_all(self, success: bool) -> None:
        """What follows the last ending is no whole run."""
        whole = len(self.episodes) - self.has_tail
        self.judge([success] * whole + [None] * self.has_tail)

    @property
    def has_tail(self) -> bool:
        *earlier, last = [episode.trace.terminated for episode in self.episodes] or [True]
        return any(earlier) and not last


def judge_by_folders(bags_read: Sequence[BagEpisodes]) -> None:
    """Where nothing else says how they went, the names of the bags' folders may."""
    traces = [episode.trace for each in bags_read for episode in each.episodes]
    verdicts = [folder_verdict(each.bag.files.path) for each in bags_read]
    if any(t.rewards or t.success is not None for t in traces) or set(verdicts) <= {None}:
        return
    for read, success in zip(bags_read, verdicts, strict=True):
        if success is not None:
            read.judge_all(success)
        elif read.episodes:
            read.bag.report('it has no verdict: no folder of it is named success or failure')


def judge_by_file(bags_read: Sequence[BagEpisodes], outcomes: Outcomes, as_rewards: bool) -> None:
    if not as_rewards and (odd := outcomes.numbers - {-1, 0, 1}):
        raise InputError(
            f'{outcomes.path}: {min(odd):g} is no verdict; rewards go in `reward: {{file: }}`'
        )
    bags_read = [each for each in bags_read if each.episodes]
    entries = [
        outcomes.entry(each.bag.files.path) or outcomes.entry(each.bag.files.files[0])
        for each in bags_read
    ]
    uses = Counter(entries)
    for read, entry in zip(bags_read, entries, strict=True):
        episodes, values = read.episodes, outcomes.values.get(entry or '', [])
        tail = read.has_tail and len(values) == len(episodes) - 1 and not as_rewards
        own = [outcomes.own_verdict(read.bag.files.path, at) for at in range(len(episodes))]
        if entry is None and not as_rewards and set(own) != {None}:
            read.judge(own)
            continue
        if entry is None:
            name = read.bag.files.path.resolve().name
            cause = f'it is not in {outcomes.path}; {suggest(name, outcomes.values)}'
        elif uses[entry] > 1:
            cause = f'{entry!r} in {outcomes.path} fits {uses[entry]} bags; write more of its path'
        elif len(values) + tail != len(episodes):
            cause = f'it has {len(episodes)} episodes and {len(values)} outcome(s)'
        elif not as_rewards:
            listed = zip(own, [value > 0 for value in values] + [None] * tail, strict=True)
            read.judge([verdict if its is None else its for its, verdict in listed])
            continue
        elif any(value and not each.trace for each, value in zip(episodes, values, strict=True)):
            cause = 'it has an outcome, but no step to pay it on'
        else:
            paid = zip(episodes, values, strict=True)
            read.episodes = [each._replace(trace=_paid(each.trace, v)) for each, v in paid]
            continue
        read.episodes = []
        read.bag.report(f'left out: {cause}')


def _paid(trace: Trace, outcome: float) -> Trace:
    """Pay `outcome` on the last step at which something became true."""
    labels = (trace.initial_label, *trace.labels)
    events = [step for step in range(len(trace)) if labels[step + 1] - labels[step]]
    rewards = list(trace.rewards or [0.0] * len(trace))
    if outcome:
        rewards[events[-1] if events else -1] += outcome
    return replace(trace, rewards=tuple(rewards))


def judge_by_guards(bags_read: Sequence[BagEpisodes], rule: VerdictRule) -> None:
    """A guard judges the latest episode that has had a step. A failure outweighs a success."""
    for read in bags_read:
        if not (read.log and read.episodes):
            continue
        firsts = [min(each.times, default=each.start) - read.log.lead for each in read.episodes]
        risen = {(max(bisect_right(firsts, t) - 1, 0), success) for t, success in read.log.said}
        verdicts: list[bool | None] = [
            (index, False) not in risen and ((index, True) in risen or not rule.proposition)
            for index in range(len(firsts))
        ]
        if read.has_tail and not {(len(firsts) - 1, True), (len(firsts) - 1, False)} & risen:
            verdicts[-1] = None
        read.judge(verdicts)


def judge_by_operator(bags_read: Sequence[BagEpisodes], rule: VerdictRule) -> list[str]:
    """An operator who only ever says one thing means the other by silence. Returns any notes."""
    bags_read = [each for each in bags_read if each.episodes]
    said = [_news(each.log.said if each.log else [], len(each.episodes)) for each in bags_read]
    spoken = {success for each in said for _, success in each}
    if bags_read and not (spoken or rule.otherwise):
        topics = {topic for each in bags_read for topic in each.bag.channels}
        raise InputError(
            f'no bag has a verdict on {rule.topic}; {suggest(str(rule.topic), topics)}'
        )
    silence = {'success': True, 'failure': False, 'unknown': None}[
        rule.otherwise
        or ('unknown' if len(spoken) > 1 else 'failure' if True in spoken else 'success')
    ]
    silent = 0
    for read, words in zip(bags_read, said, strict=True):
        verdicts = _assigned(words, read.episodes, bool(read.log and words is not read.log.said))
        for index in range(len(verdicts) - read.has_tail):
            if verdicts[index] is None and silence is not None:
                verdicts[index], silent = silence, silent + 1
        read.judge(verdicts)
    if not silent or rule.otherwise:
        return []
    taken = 'successes' if silence else 'failures'
    note = f'{rule.topic} says nothing of {silent:,} episode(s), which count as {taken}'
    return [f'{note}; `otherwise` under `verdict` changes that']


def _news(said: Said, episodes: int) -> Said:
    """A flag that is published all the time speaks only when it becomes true."""
    if (
        len(said) <= 3 * episodes + 2
        or len({success for _, success in said}) + (not said[0][1]) < 2
    ):
        return said
    return [later for earlier, later in pairwise(said) if later[1] > earlier[1]]


def _assigned(said: Said, episodes: Sequence[TimedEpisode], hasty: bool) -> list[bool | None]:
    """Each episode's verdict. A second word on the same episode corrects the first.

    A word is about the last episode that ended, unless the speaker is `hasty`, or shows to be.
    """
    firsts = [min(each.times, default=each.start) for each in episodes]
    begun = [max(bisect_right(firsts, time) - 1, 0) for time, _ in said]
    if len(said) == len(episodes) and all(latest >= index for index, latest in enumerate(begun)):
        return [success for _, success in said]
    verdicts: list[bool | None] = [None] * len(episodes)
    for (time, success), index in zip(said, begun, strict=True):
        if time <= episodes[index].end:
            owed = index > 0 and verdicts[index - 1] is None and verdicts[index] is None
            hasty |= not owed
            nearer = owed and time - episodes[index - 1].end < episodes[index].end - time
            index -= owed and (nearer or not hasty)  # noqa: PLW2901
        verdicts[index] = success
    return verdicts
