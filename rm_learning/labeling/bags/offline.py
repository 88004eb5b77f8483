"""Label bags: from paths to traces, by a detector file or by a run's own steps."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from rm_learning.errors import InputError
from rm_learning.files import PathLike
from rm_learning.labeling.bags import judging
from rm_learning.labeling.bags.bag_labeler import BagLabeler, describe_strays
from rm_learning.labeling.bags.files import BagFiles, find_bags
from rm_learning.labeling.bags.judging import BagEpisodes
from rm_learning.labeling.bags.preview import Preview
from rm_learning.labeling.bags.reading import Bag
from rm_learning.labeling.bags.relabelling import Relabeler
from rm_learning.labeling.detector_file import (
    SECOND,
    DetectorFile,
    RewardRule,
    VerdictRule,
    load_detectors,
)
from rm_learning.labeling.outcomes import Outcomes
from rm_learning.labeling.recording import RecordedRuns
from rm_learning.labeling.robot_file import load_robot
from rm_learning.machine import Trace

MIN_LATE_REWARDS = 3


@dataclass
class Labelled:
    """What came of some bags. Each problem names its bag, and says what was lost.

    For each trace, `times` has when its steps closed, in seconds since its bag began. `bags` has
    every episode as it was before verdicts were given, and so those too that have none.
    """

    traces: list[Trace] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    previews: list[Preview] = field(default_factory=list)
    times: list[tuple[float, ...]] = field(default_factory=list)
    bags: list[BagEpisodes] = field(default_factory=list, repr=False)


def label_bags(
    paths: Iterable[PathLike],
    detectors: PathLike | None = None,
    *,
    outcomes: PathLike | None = None,
    all_succeeded: bool = False,
) -> Labelled:
    """The `traces` in bags, and the `problems` met. One bad bag does not stop the rest.

    A recording of rm_learning's own topics needs no detector file. A file of `outcomes`, or
    `all_succeeded`, gives verdicts in place of any that the detector file names.
    """
    if outcomes and all_succeeded:
        raise InputError('give a file of outcomes or call all runs successes, but not both')
    file = None if detectors is None else load_detectors(detectors)
    rule = VerdictRule(all='success') if all_succeeded else file.verdict if file else None
    table = Outcomes(outcomes) if outcomes else None
    if file and rule and rule.file and not table:
        table = Outcomes(file.beside(rule.file))
    pay = Outcomes(file.beside(file.reward.file)) if file and file.reward.file else None
    if file and pay and pay.numbers <= {0, 1}:
        file = file.model_copy(update={'reward': file.reward.model_copy(update={'file': None})})
        table, pay = table or (None if rule else pay), None
    named = [paths] if isinstance(paths, str | Path) else paths
    bags, notes = list(find_bags(named, file.loose_files if file else None)), []
    bags_read, labelers = _read_all(bags, file, detectors)
    if file and not (rule or table) and _rewards_are_verdicts(file, labelers):
        rule = VerdictRule(topic=file.reward.topic, field=file.reward.field)
        notes.append(
            f'most rewards on {rule.topic} come long after any event, at most once an episode, so '
            'they are read as verdicts; to keep them as rewards, give `reward` a `window`'
        )
        file = file.model_copy(update={'verdict': rule, 'reward': RewardRule()})
        bags_read, labelers = _read_all(bags, file, detectors)
    if pay:
        judging.judge_by_file(bags_read, pay, as_rewards=True)
    unjudged = [replace(read) for read in bags_read]
    result = _gathered(bags_read, labelers, notes + _judge(bags_read, rule, table))
    return replace(result, bags=unjudged)


def _read_all(
    bags: Sequence[BagFiles], file: DetectorFile | None, path: PathLike | None
) -> tuple[list[BagEpisodes], list[BagLabeler]]:
    folders = file.message_folders() if file else []
    bags_read, labelers = [], []
    for files in bags:
        bags_read.append(read := BagEpisodes(Bag(files, folders)))
        for labeler in _read(read, file, path):
            labeler.finish()
            read.episodes += labeler.episodes
            read.log = labeler.verdicts
            labelers.append(labeler)
    if not any(labeler.rewarded for labeler in labelers):
        for read in bags_read:
            read.episodes = [
                each._replace(trace=replace(each.trace, rewards=()))
                if read.log and not each.trace.actions
                else each
                for each in read.episodes
            ]
    return bags_read, labelers


def _read(read: BagEpisodes, file: DetectorFile | None, path: PathLike | None) -> list[BagLabeler]:
    """Read a bag through the labelers that suit it. With none, take a run's own steps."""
    bag = read.bag
    recording, labeler = RecordedRuns(bag), file and BagLabeler(bag, file)
    for part in bag.parts():
        recording.read(part)
        if labeler:
            labeler.read(part)
    if file and path and labeler and labeler.found and (driven := recording.driven()):
        actions = load_robot(path)[1] if file.actions else None
        relabelers: list[BagLabeler] = [Relabeler(bag, file, run, actions) for run in driven]
        for part in bag.parts():
            for relabeler in relabelers:
                relabeler.read(part)
        return relabelers
    if labeler and bag.channels and (labeler.found or not recording):
        return [labeler]
    read.episodes = recording.episodes()
    if recording and labeler:
        topics = ', '.join(labeler.labeler.topics)
        bag.report(
            f"it has none of the detector file's topics ({topics}), so keeps its own labels"
        )
    elif bag.channels and not recording:
        bag.report(
            "it has no `state` and `labels` topics of rm_learning's, so it needs a detector "
            'file (--detectors); `rm-learning label BAG` lists its topics and fields'
        )
    elif not (bag.channels or bag.problems):
        bag.report('it holds no messages')
    return []


def _rewards_are_verdicts(file: DetectorFile, labelers: Sequence[BagLabeler]) -> bool:
    """Whether a reward topic, left at its defaults, is in truth an operator's thumb.

    Rewards that keep time with an event, or that one event always earns, are true rewards.
    """
    if not file.reward.model_fields_set <= {'topic', 'field'}:
        return False
    episodes = [episode for each in labelers for episode in each.episodes]
    paid = [[reward for reward in episode.trace.rewards if reward] for episode in episodes]
    strays = sum(each.labeler.stepper.strays for each in labelers)
    if (
        strays < max(MIN_LATE_REWARDS, sum(map(len, paid)) / 2)
        or any(len(rewards) > 1 for rewards in paid)
        or {reward for rewards in paid for reward in rewards} not in ({1}, {1, -1})
    ):
        return False
    causes = [cause for each in labelers for cause in each.reward_causes()]
    delays, events = [delay for delay, _ in causes], {name for _, name in causes}
    unpaid = [e.trace for e, rewards in zip(episodes, paid, strict=True) if 1 not in rewards]
    earned = len(events) == 1 and not any(events & label for t in unpaid for label in t.labels)
    return not earned and max(delays) - min(delays) > file.reward.window


def _judge(
    bags_read: list[BagEpisodes], rule: VerdictRule | None, table: Outcomes | None
) -> list[str]:
    if table:
        judging.judge_by_file(bags_read, table, as_rewards=False)
    elif not rule:
        judging.judge_by_folders(bags_read)
    elif rule.topic:
        return judging.judge_by_operator(bags_read, rule)
    elif rule.all:
        for read in bags_read:
            read.judge_all(rule.all == 'success')
    else:
        judging.judge_by_guards(bags_read, rule)
    return []


def _gathered(
    bags_read: list[BagEpisodes], labelers: list[BagLabeler], notes: list[str]
) -> Labelled:
    result = Labelled(previews=[labeler.preview for labeler in labelers])
    previews = {id(labeler.bag): labeler.preview for labeler in labelers}
    for read in bags_read:
        result.problems += read.bag.problems
        for trace, _, times, end in read.episodes:
            result.traces.append(trace)
            result.times.append(tuple((time - read.bag.start) / SECOND for time in times))
            if trace.success is not None and (preview := previews.get(id(read.bag))):
                preview.verdicts.append((end, trace.success))
    result.problems += describe_strays(labelers) + notes
    return result
