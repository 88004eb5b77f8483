"""A node that reads the labelled states of a run in order."""

from rm_learning.machine import Step
from rm_learning.robot.ordering import LabelledStates
from rm_learning.robot.protocol import Interface, LabelsMessage, StateMessage
from rm_learning.ros.graph_node import GraphNode


class FollowingNode(GraphNode):
    """Calls `open` once, then `follow` for each state while `ready`, until the run finishes."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._labelled = LabelledStates(self.drop)
        self._actions = 0
        self.listen('state', StateMessage, self._on_state)
        self.listen('labels', LabelsMessage, self._on_labels)

    def open(self, interface: Interface) -> None:
        raise NotImplementedError

    def follow(self, state: StateMessage, step: Step) -> None:
        raise NotImplementedError

    def finish(self, state: StateMessage) -> None:
        self.done = True

    def ready(self) -> bool:
        return True

    def next_kind(self) -> str:
        """The kind of the state that is to be followed next, if it has come."""
        return state.kind if (state := self._labelled.states.peek()) else ''

    def awaited(self) -> str:
        states = self._labelled.states
        if not self.ready():
            return 'a hypothesis'
        return f'{"the labels of " * states.has_next()}state number {states.next}'

    def advance(self) -> None:
        """Work through the states whose labels have come."""
        while self.ready() and (pair := self._labelled.pop()):
            state, step = pair
            if state.interface and state.sequence == 0:
                self.open(state.interface)
            if state.kind == 'finish':
                self.finish(state)
            else:
                self.follow(state, step)

    def _on_state(self, message: StateMessage) -> None:
        if message.sequence == 0 and message.interface and not self._actions:
            self._actions = message.interface.actions
        if message.sequence == 0 and not message.interface:
            self.drop('the first state of a run must describe its interface')
        elif self._actions and message.action >= self._actions:
            self.drop(f'there is no action {message.action}')
        elif self._actions and message.mask and len(message.mask) != self._actions:
            self.drop(f'a mask needs a flag for each of the {self._actions} actions')
        else:
            if message.kind == 'finish':
                self.excuse('state', 'labels')
            self._labelled.states.put(message)
            self.advance()

    def _on_labels(self, message: LabelsMessage) -> None:
        self._labelled.labels.put(message)
        self.advance()
