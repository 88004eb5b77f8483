"""The greedy policy: the machine's state picks a goal, and that goal's skill acts."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from rm_learning.errors import InputError
from rm_learning.machine import EMPTY, Action, Label, Mask, Observation, RewardMachine
from rm_learning.policies.contract import ChoosingAgent, Policy, Saved, best_allowed
from rm_learning.policies.deep.skills.goals import LOST, NO_GOAL, WON, Goals
from rm_learning.policies.deep.skills.networks import Counts, Skills
from rm_learning.policies.deep.skills.records import RecordFormat
from rm_learning.policies.deep.skills.steering import Target, steer

_MOST_TRIED = 200  # Of the actions at one place, only the latest count.


@dataclass
class SkillPolicy(Policy):
    """`propositions` has the bit of each. If it `steers`, its `targets` replace the network."""

    machine: RewardMachine
    goals: Goals
    skills: Skills
    format: RecordFormat
    propositions: Mapping[Any, int]
    targets: Sequence[Target] = ()
    steers: bool = False

    def targets_of(self, goals: Sequence[int]) -> list[Target]:
        """None if something is to be avoided, since steering makes straight for its target."""
        if not self.targets or LOST in (rows := self.goals.outcomes[list(goals)]):
            return []
        wanted = self.goals.bringing((rows == WON).any(axis=0), len(self.propositions))
        return [target for target in self.targets if 1 + target.proposition in wanted]

    def agent(self) -> 'SkillAgent':
        return SkillAgent(self)

    def action_in(self, machine: RewardMachine, state: int, observation: Observation) -> Action:
        if machine != self.machine:
            return super().action_in(machine, state, observation)
        agent, goals = self.agent(), self.goals
        agent.reset(observation, EMPTY)
        agent.state = state
        agent.held = sum(
            1 << bit for name, bit in self.propositions.items() if name in machine.propositions
        )
        goal = goals.of_state[state]
        if goal != NO_GOAL and goals.first_steps([goal], agent.held, 0) != [goal]:
            raise InputError('this policy remembers which events have happened: use run.agent()')
        return agent.act()


class SkillAgent(ChoosingAgent):
    """Remembers the machine's state, the propositions that have held, and what it has tried.

    An action that was taken at the same place since the last progress counts as `tried`. That
    gets it out of the loops to which a network's small errors would hold it.
    """

    def __init__(self, policy: SkillPolicy) -> None:
        self.policy, self.state, self.held = policy, policy.machine.initial, 0
        self.tried: dict[int, list[Action]] = defaultdict(list)
        self.taken: Action | None = None
        self.steers = policy.steers

    def reset(self, observation: Observation, label: Label) -> None:
        self.state, self.held, self.taken = self.policy.machine.initial, 0, None
        self.tried.clear()
        self.see(observation, label)

    def see(self, observation: Observation, label: Label) -> None:
        """Be at an observation."""
        bits, records = self.policy.propositions, self.policy.format
        self.holding = sum(1 << bits[name] for name in label if name in bits)
        if self.holding & ~self.held:
            self.held |= self.holding
            self.tried.clear()
        self.record = records.record(observation, self.holding)
        self._place = records.place(self.record) << 16 | self.state

    def observe(self, observation: Observation, label: Label) -> None:
        if self.taken is not None:
            self.tried[self._place][:] = *self.tried[self._place][-_MOST_TRIED:], self.taken
        self.state, reward, _ = self.policy.machine.outcome(self.state, label)
        if reward > 0:
            self.tried.clear()
        self.taken = None
        self.see(observation, label)

    @property
    def has_been_here(self) -> bool:
        return self._place in self.tried

    def choose(self, allowed: Mask | None) -> Action | None:
        goal = self.policy.goals.of_state[self.state]
        return None if goal == NO_GOAL else self.towards(self.first_steps([goal]), allowed)

    def first_steps(self, goals: Sequence[int]) -> list[int]:
        return self.policy.goals.first_steps(goals, self.held, self.holding)

    def towards(
        self, goals: Sequence[int], allowed: Mask | None, tries: Counts | None = None
    ) -> Action:
        """A step to the nearest of `goals`."""
        policy, tried = self.policy, self.tried.get(self._place, ())
        if self.steers and not tried and (targets := policy.targets_of(goals)):
            self.taken = best_allowed(-steer(targets, self.record['reals'][0]), allowed)
        else:
            choose = policy.skills.choose
            self.taken = choose(policy.format, self.record, goals, tried, allowed, tries)
        return self.taken

    def save(self) -> Saved:
        tried = [[place, list(actions)] for place, actions in self.tried.items()]
        return {'tried': tried, 'held': self.held, 'state': self.state, 'steers': self.steers}

    def restore(self, saved: Saved) -> None:
        self.held, self.state, self.steers = saved['held'], saved['state'], saved['steers']
        self.tried = defaultdict(list, {place: list(tried) for place, tried in saved['tried']})
