"""The actor of `jirp-deep`."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, replace

import numpy as np
import torch

from rm_learning.machine import EMPTY, Action, Label, Observation, RewardMachine, Trace
from rm_learning.machine.interpretation import Interpretation, move_standing_for
from rm_learning.machine.shapes import Block, numbers_of
from rm_learning.machine.step import start_of, steps_of
from rm_learning.machine.trace_files import format_trace, parse_traces
from rm_learning.policies.contract import Actor, Hypothesis, Policy, Saved, TablePolicy, Task
from rm_learning.policies.deep.device import open_device
from rm_learning.policies.deep.options import SkillOptions
from rm_learning.policies.deep.skills.discrete import DiscreteTrainer
from rm_learning.policies.deep.skills.goals import Goals, nearest
from rm_learning.policies.deep.skills.networks import SkillTrainer, seeded
from rm_learning.policies.deep.skills.policy import SkillPolicy
from rm_learning.policies.deep.skills.practice import Practice
from rm_learning.policies.deep.skills.records import RecordFormat, kind_of
from rm_learning.policies.deep.skills.replay import SkillReplay
from rm_learning.policies.deep.skills.steering import (
    FEWEST_REALS,
    MOST_REALS,
    Contest,
    Target,
    find_targets,
)
from rm_learning.policies.history import History

_FIRST_TRAINING = 256
_BURST = 16  # Steps from one training to the next.
_MOST_FIRST_UPDATES = 5000
_LOOK_EVERY = 1024  # Steps from one search for targets to the next.


class SkillActor(Actor):
    """Learns each goal's skill from every step. A new hypothesis only changes the goals.

    The replay is always the history, so a checkpoint need not hold it. Where the task does not
    give the blocks of an observation, the first one is taken as so many real numbers.
    """

    def __init__(self, task: Task, history: History, options: SkillOptions) -> None:
        self._task, self._history, self._options = task, history, options
        self._random = np.random.default_rng(task.seed)
        self._elsewhere: list[Trace] = []
        self._practices: list[Practice] = []
        self._targets: list[Target] = []
        self._contest = Contest()

    def _build(self, observation: Observation) -> None:
        task, options, history = self._task, self._options, self._history
        records = RecordFormat(task.blocks or [Block((len(numbers_of(observation)),))])
        images = any(kind_of(block) == 'image' for block in records.arrays.values())
        best = 'cuda' if images and torch.cuda.is_available() else 'cpu'
        device = open_device(best if options.device == 'auto' else options.device)
        with seeded(self._random):
            self._trainer = _trainer_for(task)(task, records, options, device)
        self._replay = SkillReplay(task, records, options.replay)
        for trace in *self._elsewhere, *history.episodes, history.current():
            if trace.observations:
                observation, label, mask = start_of(trace)
                self._replay.add(None, observation, label, False, mask)
            for step in steps_of(trace):
                self._replay.add(*step[:3], step.terminated, step.mask)
        self._policy = self._policy_for(self._goals())
        self._practices = []
        self._add_practice()

    def _add_practice(self) -> Practice:
        seed, exploration = int(self._random.integers(1 << 32)), self._options.exploration
        practice = Practice(
            self._replay, self._policy, self._trainer, self._contest, exploration, seed
        )
        self._practices.append(practice)
        self._share()
        return practice

    def practice(self, observation: Observation) -> Practice:
        """One more, for an environment that runs beside others and has this `observation`."""
        if not self._practices:
            self._build(observation)
        return self._add_practice()

    def _goals(self) -> Goals:
        idle = self._world.usual_reward(move_standing_for(EMPTY))
        return Goals.of(self._replay.events, self._machine, idle, self._task.never)

    def _policy_for(self, goals: Goals) -> SkillPolicy:
        replay, skills = self._replay, self._trainer.skills
        bits = replay.events.propositions
        return SkillPolicy(self._machine, goals, skills, replay.format, bits, self._targets)

    def _rethink(self) -> None:
        """Work out the goals anew. Each starts from the skill of the old one most like it."""
        old, goals = self._policy.goals.outcomes, self._goals()
        if not np.array_equal(old, goals.outcomes):
            self._trainer.copy_goals([nearest(old, row, goals.counts) for row in goals.outcomes])
        self._policy = self._policy_for(goals)
        self._share()

    def _share(self) -> None:
        for practice in self._practices:
            practice.take_on(self._policy, self._world, self._rivals)

    def adopt(self, hypothesis: Hypothesis) -> None:
        self._machine, details = hypothesis.machine, hypothesis.details
        self._world = Interpretation(**details.get('interpretation', {}))
        self._rivals = [RewardMachine.from_document(rival) for rival in details.get('rivals', ())]
        if self._practices:
            self._rethink()

    def prime(self, traces: Sequence[Trace]) -> None:
        own = set(map(id, self._history.episodes))
        self._elsewhere += [replace(t, terminated=False) for t in traces if id(t) not in own]
        self._build(traces[0].observations[0])
        self._train(min(self._replay.size, _MOST_FIRST_UPDATES))

    def begin(self, observation: Observation, label: Label) -> None:
        if self._practices:
            self._replay.add(None, observation, label, False, self._history.last.mask)
            self._rethink()
        else:
            self._build(observation)
        self._practices[0].begin(observation, label)

    def act(self) -> Action:
        return self._practices[0].act(self._history.allowed.get(self._history.observations[-1]))

    def observe(
        self,
        action: Action,
        observation: Observation,
        label: Label,
        reward: float,
        terminated: bool,
    ) -> None:
        history, replay = self._history, self._replay
        news = replay.add(action, observation, label, terminated, history.last.mask)
        steerable = not self._task.box and FEWEST_REALS <= replay.format.reals <= MOST_REALS
        if looks := steerable and history.steps % _LOOK_EVERY == 0:
            self._targets = find_targets(replay, self._task.actions, self._random)
        if news or looks or replay.format is not self._policy.format:
            self._rethink()
        self._practices[0].observe(history.last)
        if replay.size >= _FIRST_TRAINING and history.steps % _BURST == 0:
            self._train(round(_BURST * self._options.updates))

    def _train(self, updates: int) -> None:
        self._trainer.train(self._replay, self._policy.goals.outcomes, updates, self._random)

    def policy(self) -> Policy:
        if not self._practices:
            return TablePolicy(self._machine, {}, np.zeros((len(self._machine), 0), np.int32))
        bits, skills = dict(self._policy.propositions), self._trainer.frozen()
        steers = self._contest.steering_leads
        return replace(self._policy, skills=skills, propositions=bits, steers=steers)

    def save(self) -> Saved:
        if not self._practices:
            return {}
        return {
            'elsewhere': list(map(format_trace, self._elsewhere)),
            'trainer': self._trainer.save(),
            'targets': list(map(list, self._targets)),
            'contest': [self._contest.steps.copy(), self._contest.wins.copy()],
            'goals': asdict(self._policy.goals),
            'practice': self._practices[0].save(),
            'random': self._random.bit_generator.state,
        }

    def restore(self, saved: Saved, hypothesis: Hypothesis) -> None:
        self.adopt(hypothesis)
        if not saved:
            return
        history = self._history
        self._elsewhere = list(parse_traces(saved['elsewhere'], 'checkpoint', limits=False))
        traces = *self._elsewhere, *history.episodes, history.current()
        self._build(next(trace.observations[0] for trace in traces if trace.observations))
        self._trainer.restore(saved['trainer'])
        self._targets = [Target(*each) for each in saved['targets']]
        self._contest.steps, self._contest.wins = map(list, saved['contest'])
        self._policy = self._policy_for(Goals(**saved['goals']))
        self._share()
        labels = history.initial_label, *history.labels
        self._practices[0].restore(saved['practice'], history.observations, labels)
        self._random.bit_generator.state = saved['random']


def _trainer_for(task: Task) -> Callable[..., SkillTrainer]:
    if not task.box:
        return DiscreteTrainer
    from rm_learning.policies.deep.skills.continuous import ContinuousTrainer  # Slow to import.

    return ContinuousTrainer
