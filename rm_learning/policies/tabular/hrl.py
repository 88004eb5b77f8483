"""Hierarchical Q-learning (HRL): an option for each proposition, and a controller above them."""

from typing import NamedTuple

import numpy as np
from pydantic import Field

from rm_learning.compiled import Floats, random_stream
from rm_learning.machine import EMPTY, Label, Observation, Outcome, from_table
from rm_learning.machine.automaton import MAX_STATES
from rm_learning.policies.contract import Actor, Hypothesis, Saved, TablePolicy, Task
from rm_learning.policies.history import History
from rm_learning.policies.numbering import Numbering
from rm_learning.policies.tabular.qas import NO_MACHINE
from rm_learning.policies.tabular.qrm import QTable, epsilon_greedy, qrm_update
from rm_learning.schema import Schema


class HrlOptions(Schema):
    """Settings of `hrl`."""

    alpha: float = Field(0.5, gt=0, le=1, description="The options' step size.")
    epsilon: float = Field(0.15, ge=0, le=1, description='Share of random actions.')
    initial_value: float = Field(0.1, description="What the options' q-values start at.")
    controller_alpha: float = Field(0.02, gt=0, le=1, description="The controller's step size.")
    controller_epsilon: float = Field(0.1, ge=0, le=1, description='Share of random options.')
    remember: bool = Field(False, description='Let the controller see which options have ended.')


class _Context(NamedTuple):
    """What the controller chooses on: the label that ended the last option, and the done ones."""

    label: Label = EMPTY
    done: Label = EMPTY


class HrlActor(Actor):
    """Each option is paid 1 and ends when its proposition holds; all learn from every step.

    The controller learns from the rewards by Q-learning over options. One spare option is never
    paid: it acts until a proposition turns up, and the option of each new one starts as its copy.
    """

    def __init__(self, task: Task, history: History, options: HrlOptions) -> None:
        self._history, self._options, self._gamma = history, options, task.gamma
        self._table = QTable(task.actions, options.initial_value)
        self._stream = random_stream(task.seed)
        self._propositions: list[str] = []
        self._effects: dict[Label, Floats] = {}
        self._contexts = Numbering([_Context()])
        self._controller: Floats = np.zeros((1, 1, 0))  # [context, 0, option]
        self._row = self._context = self._option = 0
        self._gained, self._discount = 0.0, 1.0

    def adopt(self, hypothesis: Hypothesis) -> None:
        pass

    def begin(self, observation: Observation, label: Label) -> None:
        if self._propositions and self._discount < 1:  # The episode was cut during an option.
            self._credit(self._context, terminated=False)
        self._row = self._table.row(observation, self._history.allowed.get(observation))
        self._choose(0)

    def act(self) -> int:
        epsilon = self._options.epsilon
        return epsilon_greedy(self._table.q, self._row, self._option, epsilon, self._stream)

    def observe(
        self, action: int, observation: Observation, label: Label, reward: float, terminated: bool
    ) -> None:
        effects = self._effects.get(label)
        if effects is None:
            effects = self._meet(label)
        row, self._row = (
            self._row,
            self._table.row(observation, self._history.allowed.get(observation)),
        )
        qrm_update(
            self._table.q, effects, row, action, self._row, -1, reward, terminated,
            self._options.alpha, self._gamma,
        )  # fmt: skip
        self._gained += self._discount * reward
        self._discount *= self._gamma
        if self._propositions and (terminated or self._propositions[self._option] in label):
            context = self._number(self._after(self._context, self._option, label))
            self._credit(context, terminated)
            self._choose(context)

    def _meet(self, label: Label) -> Floats:
        """Add options for the new propositions of a new label, and return its effects."""
        spare = len(self._propositions)
        if new := sorted(label.difference(self._propositions)):
            self._propositions += new
            options = range(len(self._propositions) + 1)
            self._table.renew(len(options), {option: min(option, spare) for option in options})
            self._controller = np.pad(self._controller, ((0, 0), (0, 0), (0, len(new))))
        for each in [*self._effects, label] if new else [label]:
            self._effects[each] = self._option_effects(each)
        return self._effects[label]

    def _option_effects(self, label: Label) -> Floats:
        reached = [*(name in label for name in self._propositions), False]
        return np.array([(option, hit, hit, True) for option, hit in enumerate(reached)], float)

    def _after(self, context: int, option: int, label: Label) -> _Context:
        done = self._contexts.items_seen[context].done | {self._propositions[option]}
        return _Context(label, done if self._options.remember else EMPTY)

    def _number(self, context: _Context) -> int:
        """The context's row. Past `MAX_STATES` of them, a new one counts as the present one."""
        if context not in self._contexts and len(self._contexts) == MAX_STATES:
            return self._context
        number = self._contexts[context]
        if number == len(self._controller):
            self._controller = np.pad(self._controller, ((0, number), (0, 0), (0, 0)))
        return number

    def _credit(self, context: int, terminated: bool) -> None:
        """Update the controller for the option that has just led to `context`."""
        qrm_update(
            self._controller, NO_MACHINE, self._context, self._option, context, 0, self._gained,
            terminated, self._options.controller_alpha, self._discount,
        )  # fmt: skip

    def _choose(self, context: int) -> None:
        self._context, self._gained, self._discount = context, 0.0, 1.0
        if self._propositions:
            epsilon = self._options.controller_epsilon
            self._option = epsilon_greedy(self._controller, context, 0, epsilon, self._stream)

    def policy(self) -> TablePolicy:
        """The machine's states are the contexts that the greedy controller can reach."""
        contexts, rows, options = Numbering([0]), [], []
        for state, context in enumerate(contexts.items_seen):
            option = int(self._controller[context].argmax()) if self._propositions else 0
            row = {}
            for label in self._effects:
                row[label] = Outcome(state)
                if label and self._propositions[option] in label:
                    after = self._contexts.get(self._after(context, option, label), context)
                    row[label] = Outcome(contexts[after])
            rows.append(row)
            options.append(option)
        table = self._table
        actions = table.q[: len(table.rows), options].argmax(axis=2).T
        return TablePolicy(from_table(rows), table.rows, actions)

    def save(self) -> Saved:
        return {
            'table': self._table.save(),
            'controller': self._controller.copy(),
            'propositions': list(self._propositions),
            'labels': list(map(sorted, self._effects)),
            'contexts': [list(map(sorted, context)) for context in self._contexts.items_seen],
            'place': [self._row, self._context, self._option, self._gained, self._discount],
            'stream': self._stream.copy(),
        }

    def restore(self, saved: Saved, hypothesis: Hypothesis) -> None:
        self._table.restore(saved['table'])
        self._controller, self._stream = saved['controller'], saved['stream']
        self._propositions = saved['propositions']
        for label in map(frozenset, saved['labels']):
            self._effects[label] = self._option_effects(label)
        self._contexts = Numbering(_Context(*map(frozenset, pair)) for pair in saved['contexts'])
        self._row, self._context, self._option, self._gained, self._discount = saved['place']
