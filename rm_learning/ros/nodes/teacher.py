"""Lets an operator choose skills and give verdicts, and keeps the runs as demonstrations."""

import sys
import threading
from collections import deque
from collections.abc import Iterable
from pathlib import Path
from queue import SimpleQueue
from time import monotonic

from std_msgs.msg import String

from rm_learning.errors import InputError
from rm_learning.experiments.demonstrations import Demonstrations
from rm_learning.experiments.run_folder import RunFolder
from rm_learning.files import reading
from rm_learning.machine import Step, format_label
from rm_learning.methods.driver import Driver
from rm_learning.policies.contract import Hypothesis, Task
from rm_learning.policies.history import History
from rm_learning.robot.glance import Glance
from rm_learning.robot.lesson import HELP, Command, parse_command
from rm_learning.robot.protocol import Interface, StateMessage
from rm_learning.ros.graph_node import GraphResult
from rm_learning.ros.io.glances import Glances
from rm_learning.ros.nodes.pilot import PilotNode
from rm_learning.schema import Schema

_POLL_SECONDS = 0.02
_ENABLE_SECONDS = 20.0


class TeacherNode(PilotNode):
    """Commands come from the terminal and on `teach`. Each waits for the one before it.

    Whatever stops the robot drops those that wait, so that none can move it later by surprise.
    """

    def __init__(self) -> None:
        super().__init__()
        self._history = History()
        self._driver = Driver(None, Task(1), Schema(), self._history, Hypothesis(), live=True)
        self._interface = Interface(actions=1)
        self._shown: Demonstrations | None = None
        self._lines: SimpleQueue[str | None] = SimpleQueue()
        self._commands: deque[Command] = deque()
        self._working = self._enabled = self._kept = self._stopping = False
        self._asking = self._is_discarded = False
        self._insist_until: float | None = None
        self.create_subscription(String, 'teach', lambda text: self._lines.put(text.data), 100)
        if (source := self.graph.commands) != 'none':
            with reading(source):
                stream = sys.stdin if source == '-' else Path(source).open(encoding='utf-8-sig')  # noqa: SIM115
            threading.Thread(target=self._read, args=[stream], daemon=True).start()
        self._glances = Glances(self, self._glance)
        self.every(_POLL_SECONDS, self._poll)

    def open(self, interface: Interface) -> None:
        out = self.graph.out
        folder = RunFolder(out) if out else RunFolder.new(self.graph.named(self.settings))
        self._interface = interface
        self._shown = Demonstrations(folder, self.graph.resume, interface.action_names)
        self.announce_folder(folder.path)
        self._list()

    def follow(self, state: StateMessage, step: Step) -> None:
        assert self._shown
        self.state, history, discards = state, self._history, self._driver.discards
        was_running, steps = self._driver.running, history.steps
        self._driver.follow(state.kind, step)
        self._driver.settle()
        if self._driver.discards > discards:
            if self._kept:
                self._shown.withdraw_last()
            self._kept = self._working = False
            self._is_discarded = True
        elif self._driver.running and not history.labels:
            self._working = self._kept = False
            _say(f'Run {len(self._shown.traces) + 1} begins at {format_label(step.label)}.')
        elif history.steps > steps:
            self._working = self._stopping
            paid = f', reward {step.reward:g}' * bool(step.reward)
            _say(f'{self._interface.action_names[step.action]}: {format_label(step.label)}{paid}')
        if was_running and not self._driver.running:
            self._conclude(state)

    def _conclude(self, state: StateMessage) -> None:
        stopping, self._stopping, self._working = self._stopping, False, False
        if self._history.success is not None:
            self._keep()
        elif state.info and not self._history.terminated:
            if not stopping:
                self._abandon()
            _say('The run was stopped, and is not kept. `status` says why, and `enable` goes on.')
        elif self._history.labels:
            _say('The run is over. Was it a success or a failure?')

    def ready(self) -> bool:
        """The next run waits until the last has its verdict, but a discard or the end need not."""
        return not (self._needs_verdict and self.next_kind() == 'start')

    @property
    def _needs_verdict(self) -> bool:
        history = self._history
        return (
            bool(history.labels) and (history.terminated or history.truncated) and not self._kept
        )

    def _read(self, stream: Iterable[str]) -> None:
        for line in stream:
            self._lines.put(line)
        self._lines.put(None)

    def _poll(self) -> None:
        while self._shown and not self._lines.empty():
            self._take('quit' if (line := self._lines.get()) is None else line)
        while self._commands and not (self._working or self._asking):
            if not self._carry_out(self._commands[0]):
                break

    def _take(self, line: str) -> None:
        if not line.strip() or line.lstrip().startswith('#'):
            return
        try:
            command = parse_command(line, self._interface.action_names)
        except InputError as error:
            _say(f'{error}')
            return
        if command.is_urgent or command.value in ('resume', 'status'):
            if command.value == 'disable':
                self._abandon()
                self._working = self._stopping = self._driver.running
            self.ask_actuator(str(command.value), lambda _, answer: _say(answer))
        else:
            self._commands.append(command)

    def _carry_out(self, command: Command) -> bool:
        """Do the first command, and say whether to go on to the next."""
        running = self._driver.running
        if command.kind == 'actuator':
            self._insist_until = self._insist_until or monotonic() + _ENABLE_SECONDS
            self._asking, self._is_discarded = True, False
            self.ask_actuator(str(command.value), lambda *answer: self._heard(command, *answer))
            return False
        waits = command.kind in ('skill', 'verdict') and not (running or self._needs_verdict)
        if waits and self._enabled and ('actuator', 'confirm_reset') not in self._commands:
            return False
        self._commands.popleft()
        if command.kind == 'list':
            self._list()
        elif command.kind == 'quit':
            self.request_stop()
        elif command.kind == 'verdict' and self._needs_verdict:
            self._history.conclude(False, bool(command.value))
            self._keep()
            self.advance()
        elif not running:
            _say(
                'First say success or failure.' if self._needs_verdict else 'No run is under way.'
            )
        else:
            self._start(command)
        return True

    def _start(self, command: Command) -> None:
        assert self.state
        if command.kind == 'verdict':
            self.judge(bool(command.value))
        elif self.state.mask and not self.state.mask[int(str(command.value))]:
            _say('What that skill requires does not hold.')
            return
        else:
            self.act(int(str(command.value)))
        self._working = True

    def _heard(self, command: Command, granted: bool, answer: str) -> None:
        self._asking = False
        patient = command.value != 'discard' and monotonic() < (self._insist_until or 0)
        if self._commands and self._commands[0] is command and (granted or not patient):
            self._commands.popleft()
            self._insist_until = None
            self._enabled |= granted and command.value == 'enable'
            # The next line must not answer a state of the run that is being discarded.
            self._working = granted and command.value == 'discard' and not self._is_discarded
            _say(answer if granted else f'{command.value} was refused: {answer}')

    def _abandon(self) -> None:
        self._commands = deque(each for each in self._commands if each.kind == 'quit')
        self._enabled = self._working = False
        self._insist_until = None

    def _keep(self) -> None:
        assert self._shown
        if self._history.labels:
            self._shown.add(self._interface.trim(self._history.current()))
            self._kept = True
            verdict = 'success' if self._history.success else 'failure'
            number, skills = len(self._shown.traces), len(self._history.labels)
            _say(f'Kept run {number}: a {verdict} of {skills} skills.')

    def _glance(self) -> Glance:
        names, mask = self._interface.action_names, self.state and self.state.mask
        glance = Glance(episode=self._glances.episode(self._history.labels, None))
        glance.skills = dict(zip(names, mask or [True] * len(names), strict=True))
        if not (self._commands or self._working or self._asking):
            running = self._driver.running
            glance.awaits = 'verdict' if self._needs_verdict else 'skill' if running else ''
        return glance

    def _list(self) -> None:
        _say(
            '\n'.join([*(f'{n:4}  {s}' for n, s in enumerate(self._interface.action_names)), HELP])
        )

    def close(self) -> None:
        super().close()
        if self._shown:
            if self._needs_verdict:
                self._shown.add(self._interface.trim(self._history.current()))
            self._shown.close()
            traces, folder = self._shown.traces, str(self._shown.path)
            good = sum(bool(trace.success) for trace in traces)
            summary = {'episodes': len(traces), 'successes': good, 'folder': folder}
            text = f'{len(traces)} runs, {good} of them successes.\n'
            text += f'To practise, give {folder} as `experience`.'
            self.result = GraphResult(text, summary)


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
