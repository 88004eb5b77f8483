"""What the labelers of robots and bags share: detectors' events become states and labels."""

import uuid
from collections.abc import Iterable
from time import monotonic
from typing import Any

from visualization_msgs.msg import MarkerArray

from rm_learning.labeling.detector_file import DetectorFile
from rm_learning.labeling.labeler import Labeler
from rm_learning.labeling.steps import End, Event, Start, Step
from rm_learning.machine import EMPTY, Label
from rm_learning.machine.trace import SURE, Confidences
from rm_learning.robot.outbox import Outbox
from rm_learning.robot.protocol import HealthMessage, Interface, LabelsMessage, StateMessage
from rm_learning.ros.graph_node import LATEST, GraphNode
from rm_learning.ros.io.markers import region_markers
from rm_learning.ros.parameters import read_parameters

_FOLLOWER_SECONDS = 1.0


class LiveLabeler(GraphNode):
    """Publishes `state` and `labels`. A subclass calls `open`, then `publish_events`.

    `latest` is the last state published, and `running` says whether an episode is under way.
    States wait in the `outbox` for the `followers`, which say on `health` how far they have read.
    """

    def __init__(self, followers: Iterable[str] = ()) -> None:
        super().__init__('labeler')
        self.graph, plan = read_parameters(self)
        self.settings = plan.settings
        self.labeler: Labeler | None = None
        self.running = False
        self.steps = 0
        self._send_state, self._send_labels = self.output('state'), self.output('labels')
        self.outbox = Outbox(followers, self._transmit)
        if followers:
            self.listen('health', HealthMessage, self._on_health)
        self._regions = self.create_publisher(MarkerArray, 'regions', LATEST)
        self._drawn: object = None
        if self.graph.record:
            self.record()

    def open(self, interface: Interface) -> None:
        """Begin the run. No episode is under way yet."""
        run = uuid.uuid4().hex[:12]
        first: dict[str, Any] = {'version': 1, 'run': run, 'sequence': 0, 'episode': 0, 'step': 0}
        self._episodes = 0
        self.lead(run)
        self._send(StateMessage(**first, kind='end', interface=interface), EMPTY)

    def publish_events(self, events: Iterable[Event]) -> None:
        for event in events:
            if isinstance(event, Start):
                self.publish_start(event)
            elif self.running and isinstance(event, End):
                self.publish('end', terminated=event.terminated, info=event.cause)
            elif self.running and isinstance(event, Step):
                self.publish_step(event)

    def publish_start(self, start: Start, **fields: Any) -> None:
        self.publish(
            'start', start.label, observation=start.observation, time=start.time, **fields
        )

    def publish_step(self, step: Step, **fields: Any) -> None:
        self.publish(
            'step',
            step.label,
            step.confidences,
            time=step.time,
            observation=step.observation,
            reward=step.reward,
            terminated=step.terminated,
            truncated=step.truncated,
            **fields,
        )

    def publish(
        self, kind: Any, label: Label = EMPTY, confidences: Confidences = SURE, **fields: Any
    ) -> None:
        """Publish the next state and its label."""
        if self.latest.kind == 'finish':
            return
        place = self.latest.place()
        place['sequence'] += 1
        if kind == 'start':
            place.update(episode=self._episodes, step=0)
            self._episodes += 1
        place['step'] += kind == 'step'
        self.steps += kind == 'step'
        self._send(state := StateMessage(**place, kind=kind, **fields), label, confidences)
        self.running = kind in ('start', 'step') and not (state.terminated or state.truncated)

    def _send(self, state: StateMessage, label: Label, confidences: Confidences = SURE) -> None:
        self.latest = state
        labels = LabelsMessage(**state.place(), label=sorted(label), confidences=dict(confidences))
        self.outbox.put(state, labels)
        if self.recorder:
            self.recorder.write_step(state, labels, self.now())

    def _transmit(self, state: StateMessage, labels: LabelsMessage) -> None:
        self._send_state(state)
        self._send_labels(labels)
        self.done, self._transmitted = state.kind == 'finish', monotonic()

    def _on_health(self, health: HealthMessage) -> None:
        self.outbox.acknowledge(health.node, health.sequence)

    def has_backlog(self) -> bool:
        return bool(self.outbox) and monotonic() - self._transmitted < _FOLLOWER_SECONDS

    def now(self) -> int:
        """The labeler's time in nanoseconds."""
        if self.labeler and self.labeler.now >= 0:
            return self.labeler.now
        return int(self.get_clock().now().nanoseconds)

    def show(self, labeler: Labeler) -> None:
        """Log the labeler's notes, and draw the regions if they have changed."""
        while labeler.notes:
            self.get_logger().warning(labeler.notes.pop(0))
        held = labeler.propositions.held & labeler.file.regions.keys()
        heard = sum(source.heard for source in labeler.sources.values())
        if (held, heard) != self._drawn:
            self._drawn = held, heard
            self._regions.publish(region_markers(labeler.regions, frozenset(held)))

    def status(self) -> dict[str, object]:
        figures: dict[str, object] = {'steps': self.steps}
        for each in self.labeler.status() if self.labeler else ():
            truth = 'stale' if each.stale else 'unknown' if each.holds is None else each.holds
            figures[f'{each.name}: holds'] = str(truth).lower()
            figures[f'{each.name}: age (s)'] = 'never' if each.age is None else f'{each.age:.2f}'
        return figures


def watching(file: DetectorFile, rewarded: bool = True) -> Interface:
    """The interface of a robot that something else drives."""
    rewarded = rewarded and bool(file.reward.topic or file.reward.proposition)
    known = {'actions': False, 'observations': file.observation, 'rewards': rewarded}
    absent: Any = tuple(name for name, present in known.items() if not present)
    return Interface(actions=1, live=True, absent=absent)
