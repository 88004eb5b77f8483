"""`record:=true`: the labeler writes what passes through it to a bag in the run folder."""

from itertools import count
from pathlib import Path

from rclpy.node import Node
from rclpy.serialization import serialize_message
from std_msgs.msg import String

from rm_learning.files import writing
from rm_learning.labeling.message_types import standard_types
from rm_learning.labeling.recording import STRING, BagWriter
from rm_learning.robot.protocol import Message
from rm_learning.ros.io.installed_types import installed_definition
from rm_learning.ros.io.taps import Tap


class Recorder:
    """Holds messages until the node that keeps the run folder has named it on `run_folder`.

    The labeler sees every state and label, so none can be missed. `action` and `hypothesis` are
    recorded beside them, for people.
    """

    def __init__(self, node: Node) -> None:
        standard_types()  # Loading them later would hold up the labeler's heartbeat.
        self._node = node
        self._folder = Tap(node, String, 'run_folder', latched=True)
        self._names = {
            topic: node.resolve_topic_name(topic)
            for topic in ('state', 'labels', 'action', 'hypothesis')
        }
        self._others = {
            self._names[topic]: Tap(node, String, topic, latched=True, raw=True)
            for topic in ('action', 'hypothesis')
        }
        self._held: list[tuple[str, str, bytes, int, bool]] = []
        self._bag: BagWriter | None = None
        self._path = Path()
        self._time = 0

    def write(self, topic: str, kind: str, data: bytes, time: int, latched: bool) -> None:
        """Add a serialised message."""
        self._held.append((topic, kind, data, time, latched))
        self._time = time
        self._flush()

    def write_step(self, state: Message, labels: Message, time: int) -> None:
        """Add a `state` document and its `labels`, after the answers to earlier ones."""
        self._take_others(time)
        for topic, message in ('state', state), ('labels', labels):
            data = serialize_message(String(data=message.encode()))
            self.write(self._names[topic], STRING, data, time, latched=True)

    def close(self) -> None:
        self._take_others(self._time)
        self._flush()
        if self._bag:
            with writing(self._path):
                self._bag.close()

    def _take_others(self, time: int) -> None:
        for topic, tap in self._others.items():
            self._held += [(topic, STRING, data, time, True) for data, _ in tap.drain()]

    def _flush(self) -> None:
        if not self._bag:
            for folder, _ in self._folder.drain():
                self._open(Path(folder.data))
                break
        if self._bag:
            held, self._held = self._held, []
            with writing(self._path):
                for message in held:
                    self._bag.write(*message, definition=installed_definition(message[1]))

    def _open(self, folder: Path) -> None:
        paths = (folder / ('bag' if number == 1 else f'bag{number}') for number in count(1))
        self._path = next(path for path in paths if not path.exists())
        self._bag = BagWriter(self._path)
        self._node.get_logger().info(f'recording to {self._path}')
