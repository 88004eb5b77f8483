"""Applies a labeler function to the simulator's states."""

from rm_learning.errors import InputError
from rm_learning.experiments.environments import find_function, find_labeler, make_env
from rm_learning.methods.simulation import Labelling
from rm_learning.robot.ordering import Inbox
from rm_learning.robot.protocol import LabelsMessage, StateMessage, pack, unpack
from rm_learning.ros.graph_node import GraphNode
from rm_learning.ros.parameters import read_parameters


class LabelerNode(GraphNode):
    """Answers every state with its label."""

    longest_call = 2

    def __init__(self) -> None:
        super().__init__('labeler')
        graph, plan = read_parameters(self)
        settings = plan.settings
        if graph.record:
            self.record()
        labeler = find_function(settings.labeler) or find_labeler(None, make_env(settings.world))
        self._labelling = Labelling(labeler)
        self._first_action = 0
        self._states: Inbox[StateMessage] = Inbox(self.drop)
        self._send = self.output('labels')
        self.listen('state', StateMessage, self._on_state)

    def _on_state(self, message: StateMessage) -> None:
        try:
            message.raw, message.info = unpack(message.raw), unpack(message.info) or {}
        except InputError as error:
            self.drop(error)
            return
        self._states.put(message)
        while self._states.has_next():
            self._label(self._states.pop())

    def _label(self, state: StateMessage) -> None:
        if state.interface:
            self._first_action = state.interface.first_action
        if state.kind == 'step':
            label = self._labelling.step(state.action + self._first_action, state.raw, state.info)
        else:
            label = self._labelling.start(state.raw, state.info)
        doubts = dict(self._labelling.confidences)
        self._send(
            labels := LabelsMessage(**state.place(), label=sorted(label), confidences=doubts)
        )
        if self.recorder:
            state.raw, state.info = pack(state.raw), pack(state.info) if state.info else None
            self.recorder.write_step(state, labels, self.get_clock().now().nanoseconds)
        self.done = state.kind == 'finish'

    def awaited(self) -> str:
        return f'state number {self._states.next}'

    def status(self) -> dict[str, object]:
        return {'states labelled': self._states.next}
