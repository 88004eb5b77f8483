"""The mock robot's room, beside the hypothesis and curve of any learner in its namespace."""

import math
from collections import deque
from pathlib import Path
from time import monotonic

from std_msgs.msg import String

from rm_learning.errors import InputError
from rm_learning.experiments.reporting import curve_name
from rm_learning.machine import RewardMachine
from rm_learning.robot.protocol import ActionMessage, HypothesisMessage, decode
from rm_learning.ros.graph_node import GraphNode
from rm_learning.ros.io.taps import Tap
from rm_learning.ros.parameters import GraphSettings
from rm_learning.view.dashboard import Dashboard
from rm_learning.view.outputs import FRAME_SECONDS, Recording, Window
from rm_sim.drawing.canvas import Canvas, to_frame
from rm_sim.robot.body import HALF_DEPTH, HALF_WIDTH, RADIUS, STATIONS, Body
from rm_sim.robot.room import LAB_RADIUS, Room
from rm_sim.robot.sensors import BEAMS, RANGE_MAX, RANGE_MIN, Sensors
from rm_sim.rules import Frame

_TITLE = 'the mock robot'
_SIDE, _PIXELS = 7, 68
_WINDOW_SECONDS = 1 / 15
_TRAIL = 60


class View:
    """Call `show` on every tick; it draws when a frame is due."""

    def __init__(
        self,
        node: GraphNode,
        graph: GraphSettings,
        steps: int,
        body: Body,
        sensors: Sensors,
        room: Room,
    ) -> None:
        self._drop, self._body, self._sensors, self._room = node.drop, body, sensors, room
        self._window = Window(_TITLE) if graph.render else None
        self._recording = Recording(Path(graph.gif)) if graph.gif else None
        self._dashboard = Dashboard(_TITLE, steps)
        self._hypotheses = Tap(node, String, 'hypothesis', latched=True)
        self._actions = Tap(node, String, 'action', latched=True)
        self._curve_name = curve_name(solved=graph.graph == 'practice')
        self._curve: list[tuple[int, float]] = []
        self._machine, self._state = RewardMachine(), 0
        self._trail: deque[tuple[float, float]] = deque(maxlen=_TRAIL)
        self._due = 0.0

    def show(self) -> None:
        body = self._body
        self._trail.append((body.x, body.y))
        if monotonic() < self._due or not (self._window or self._recording):
            return
        self._read()
        status = f'{body.time:,.0f} s, battery {body.charge:.0%}'
        state = min(self._state, len(self._machine) - 1)
        picture = self._dashboard.draw(
            self._scene(), self._machine, state, status, self._curve, self._curve_name
        )
        if self._window and not self._window.show(picture):
            self._window = None
        if self._recording:
            self._recording.add(picture)
        self._due = monotonic() + (_WINDOW_SECONDS if self._window else FRAME_SECONDS)

    def close(self) -> None:
        if self._window:
            self._window.close()
        if self._recording:
            self._recording.save()

    def _read(self) -> None:
        try:
            for text, _ in self._hypotheses.drain():
                document = decode(HypothesisMessage, text.data).machine
                self._machine = RewardMachine.from_document(document)
            for text, _ in self._actions.drain():
                action = decode(ActionMessage, text.data)
                self._state = action.machine_state
                self._curve += action.points
        except InputError as error:
            self._drop(error)

    def _scene(self) -> Frame:
        body, canvas = self._body, Canvas(_SIDE, _SIDE, _PIXELS, '#39405a')
        canvas.box('#eef1f8', *_spot(-HALF_WIDTH, HALF_DEPTH), 2 * HALF_WIDTH, 2 * HALF_DEPTH)
        if self._room.has_door:
            self._draw_door(canvas)
        for name, (x, y) in STATIONS.items():
            canvas.disc('#ffc53d' if name == body.station else '#cfd8ea', *_spot(x, y), 0.45)
            canvas.text('#232838', *_spot(x, y - 0.62), 0.33, name)
        for x, y in self._trail:
            canvas.disc('#98a1ba', *_spot(x, y), 0.025)
        for angle, reach in zip(BEAMS.tolist(), self._sensors.ranges().tolist(), strict=True):
            if RANGE_MIN <= reach <= RANGE_MAX:
                canvas.disc('#d1495b', *self._ahead(reach, angle), 0.035)
        if body.errand:
            canvas.disc('#2a9d8f', *_spot(*body.errand.pose[:2]), 0.09)
        canvas.disc('#3b82c4', *_spot(body.x, body.y), RADIUS + 0.04)
        nose = (self._ahead(RADIUS, angle) for angle in (0, 2.4, -2.4))
        canvas.polygon('#ffffff', *(value for corner in nose for value in corner))
        # With no door, the job is the dispatcher's, whose parcel is picked up by a visit.
        if place := self._room.parcel if self._room.has_door else 'gripper' * (body.stage == 1):
            x, y = _spot(*STATIONS[place]) if place in STATIONS else self._ahead(0.12, math.pi)
            canvas.box('#b5762f', x - 0.11, y - 0.11, 0.22, 0.22, 0.03)
        return to_frame(canvas.finish(), [])

    def _draw_door(self, canvas: Canvas) -> None:
        """The lab's walls, with a door that has the colour of its button in the kitchen."""
        is_open, half = self._room.is_open, LAB_RADIUS + 0.15
        colour, (x, y) = '#2a9d8f' if is_open else '#d1495b', _spot(*STATIONS['lab'])
        canvas.box('#39405a', x - half, y - half, 2 * half, 2 * half)
        canvas.box('#eef1f8', x - half + 0.06, y - half + 0.06, 2 * half - 0.12, 2 * half - 0.12)
        canvas.box('#eef1f8', x - 0.45, y - half - 0.02, 0.9, 0.1)
        canvas.box(colour, x - 0.45, y - half - 0.03, 0.12 if is_open else 0.9, 0.12)
        x, y = _spot(*STATIONS['kitchen'])
        canvas.disc(colour, x, y - 0.65, 0.11)

    def _ahead(self, distance: float, angle: float) -> tuple[float, float]:
        body, heading = self._body, self._body.yaw + angle
        return _spot(body.x + distance * math.cos(heading), body.y + distance * math.sin(heading))


def _spot(x: float, y: float) -> tuple[float, float]:
    """Where a point of the room is on the canvas."""
    return _SIDE / 2 + x, _SIDE / 2 - y
