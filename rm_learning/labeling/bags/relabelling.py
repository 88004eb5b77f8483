"""Label a robot's recorded run again, keeping the steps that it took."""

from collections import deque
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from math import isclose
from typing import NamedTuple

from rm_learning.labeling.bags.bag_labeler import BagLabeler
from rm_learning.labeling.bags.episodes import TimedEpisode
from rm_learning.labeling.bags.reading import Bag, BagPart, Delivery
from rm_learning.labeling.detector_file import DetectorFile, EpisodeRule, StepRule, nanoseconds
from rm_learning.labeling.recording import RecordedRun
from rm_learning.labeling.steps import Event
from rm_learning.machine import Label, Trace
from rm_learning.robot.skills import Actions, Goal

FAILED = Actions.model_fields['failed'].default


class _Cue(NamedTuple):
    """An episode `starts`, or else a step closes, perhaps at a goal that was `reached`."""

    time: int
    starts: bool
    reached: Goal | None = None


class Relabeler(BagLabeler):
    """Closes steps and episodes when the robot did, whatever the file says of them."""

    def __init__(
        self, bag: Bag, file: DetectorFile, run: RecordedRun, actions: Actions | None
    ) -> None:
        rules = {'step': StepRule(every='action'), 'episode': EpisodeRule()}
        super().__init__(bag, file.model_copy(update=rules), cued=True)
        self._recorded, self._ending = run.episodes(), file.episode
        if 'every' in file.step.model_fields_set and file.step.every != 'action':
            bag.report("a robot's run keeps a step for each action, whatever `step` says")
        self._failed = actions.failed if actions else FAILED
        goals = actions.goals if actions else {}
        self._goals = dict(enumerate(map(goals.get, run.interface.action_names)))
        self._cues: deque[_Cue] = deque()
        for trace, start, times, _ in self._recorded:
            self._cues.append(_Cue(start, True))
            for time, label, action in zip(times, trace.labels, trace.actions, strict=True):
                goal = self._goals.get(action)
                reached = goal and goal.region in label and self._failed not in label
                self._cues.append(_Cue(time, False, goal if reached else None))

    def _deliveries(self, part: BagPart, topics: Collection[str]) -> Iterable[Delivery]:
        for delivery in part.messages(topics):
            while self._cues and self._cues[0].time < delivery[2]:
                self._follow(self._cues.popleft())
            yield delivery

    def play_out(self) -> Iterator[Event]:
        while self._cues:
            self._follow(self._cues.popleft())
        return super().play_out()

    def _follow(self, cue: _Cue) -> None:
        labeler, time = self.labeler, max(cue.time, self.labeler.now)
        events = [*labeler.tick(time)]
        if (goal := cue.reached) and goal.region and goal.at:
            labeler.arrive(goal.region, goal.at)
        events += labeler.begin(time) if cue.starts else labeler.action_finished(time)
        deque(self._collect(events), 0)

    def finish(self) -> bool:
        if not super().finish():
            return False
        pairs, self.episodes = zip(self._recorded, self.episodes, strict=False), []
        for old, new in pairs:
            if len(new.trace) == len(old.trace):
                self.episodes.append(old._replace(trace=self._merged(old.trace, new.trace)))
                for change in self._other_endings(old, new.trace):
                    self.bag.report(f"a robot's run keeps its episodes, though {change}")
            else:
                self.bag.report(
                    f'{old.trace.source.rpartition(": ")[2]} is left out: messages are lost'
                )
        self.preview.endings[:] = [episode.end for episode in self.episodes]
        return True

    def _other_endings(self, old: TimedEpisode, new: Trace) -> Iterator[str]:
        rule, hidden = self._ending, self.labeler.propositions.hidden
        for key, text in ('ends_on', rule.ends_on), ('cut_on', rule.cut_on):
            if not text or (guard := self.file.guard(text, 'episode', key)).propositions & hidden:
                continue
            *earlier, last = [*map(guard.holds, new.labels)] or [old.trace.terminated]
            if any(earlier):
                yield f'`{key}` holds earlier'
            elif key == 'ends_on' and not rule.topic and last != old.trace.terminated:
                yield '`ends_on` disagrees on how they ended'
        if rule.timeout and any(t - old.start > nanoseconds(rule.timeout) for t in old.times[:-1]):
            yield '`timeout` is shorter'

    def _merged(self, old: Trace, new: Trace) -> Trace:
        if new.observations not in ((), old.observations):
            self.bag.report("a robot's run keeps its observations, though the file's would differ")
        same = not self.file.reward.proposition and isclose(sum(old.rewards), sum(new.rewards))
        same &= self.file.reward.look != 'back'
        paid = self.file.reward.proposition or self.file.reward.topic in self.found
        return replace(
            old,
            labels=tuple(map(self._with_failure, old.labels, new.labels, old.actions)),
            initial_label=new.initial_label,
            confidences=new.confidences,
            rewards=new.rewards if paid and not same else old.rewards,
        )

    def _with_failure(self, old: Label, new: Label, action: int) -> Label:
        """A goal that ends outside its region has failed, and the region may have changed."""
        failed, goal = self._failed in old, self._goals.get(action)
        if goal and goal.region and goal.region not in self.labeler.propositions.hidden:
            was_there = goal.region in old
            failed = (failed and was_there) if goal.region in new else (failed or was_there)
        return new | {self._failed} if failed else new
