"""The live view of a simulation graph: a window, a GIF, and the `view` image topic."""

import array
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING

from sensor_msgs.msg import Image

from rm_learning.errors import InputError
from rm_learning.experiments.environments import frame_of
from rm_learning.experiments.reporting import curve_name
from rm_learning.experiments.settings import Settings
from rm_learning.machine import RewardMachine
from rm_learning.methods.simulation import Env
from rm_learning.robot.protocol import ActionMessage, HypothesisMessage
from rm_learning.ros.graph_node import GraphNode
from rm_learning.ros.parameters import GraphSettings

if TYPE_CHECKING:
    from rm_learning.view.live import LiveView

_IMAGE_SECONDS = 0.2


class Viewer:
    """Draws only if there is a window, a GIF or a subscriber."""

    def __init__(
        self, node: GraphNode, graph: GraphSettings, settings: Settings, env: Env, solved: bool
    ) -> None:
        self._node, self._graph, self._settings, self._env = node, graph, settings, env
        self._curve_name = curve_name(solved)
        self._curve: list[tuple[int, float]] = []
        self._machine = RewardMachine()
        self._images = node.create_publisher(Image, 'view', 1)
        self._next_image = 0.0
        self._view = self._open() if graph.render or graph.gif else None
        node.listen('hypothesis', HypothesisMessage, self._on_hypothesis)

    def show(self, action: ActionMessage, step: int) -> None:
        """Draw the moment at which `action` was chosen, if a picture is due."""
        self._curve += action.points
        watched = monotonic() >= self._next_image and self._images.get_subscription_count() > 0
        if not (watched or (self._view and self._view.due(step))):
            return
        self._view = self._view or self._open()
        state = min(action.machine_state, len(self._machine) - 1)
        frame = frame_of(self._env)
        picture = self._view.show(frame, self._machine, state, step, self._curve, self._curve_name)
        if watched:
            height, width, _ = picture.shape
            image = Image(height=height, width=width, encoding='rgb8', step=3 * width)
            image.header.stamp = self._node.get_clock().now().to_msg()
            image.data = array.array('B', picture.tobytes())
            self._images.publish(image)
            self._next_image = monotonic() + _IMAGE_SECONDS

    def close(self) -> None:
        if self._view:
            self._view.close()

    def _open(self) -> 'LiveView':
        from rm_learning.view.live import LiveView

        settings, gif = self._settings, self._graph.gif
        title = f'{settings.method} on {settings.world}'
        return LiveView(title, self._graph.render, Path(gif) if gif else None, settings.steps or 0)

    def _on_hypothesis(self, message: HypothesisMessage) -> None:
        try:
            self._machine = RewardMachine.from_document(message.machine)
        except InputError as error:
            self._node.drop(error)
