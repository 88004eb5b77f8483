"""Runs a machine beside a robot or a replay, and commands nothing."""

import json
from pathlib import Path
from typing import Any

from std_msgs.msg import Float64, Int32, String

from rm_learning.errors import InputError, suggest
from rm_learning.experiments.run_folder import RunFolder
from rm_learning.files import write_text, writing
from rm_learning.labeling.detector_file import load_detectors
from rm_learning.machine import Label, RewardMachine, Step, format_label, load_traces
from rm_learning.machine.progress import Judge, Tally
from rm_learning.machine.trace_files import format_trace
from rm_learning.methods.driver import Driver, Observer
from rm_learning.policies.contract import Hypothesis, Task
from rm_learning.policies.history import History
from rm_learning.robot.glance import Glance
from rm_learning.robot.ordering import is_sync_point
from rm_learning.robot.protocol import HealthMessage, HypothesisMessage, Interface, StateMessage
from rm_learning.ros.graph_node import LATEST, GraphResult
from rm_learning.ros.io.glances import Glances
from rm_learning.ros.nodes.following import FollowingNode
from rm_learning.ros.parameters import read_parameters
from rm_learning.schema import Schema


class MonitorNode(FollowingNode, Observer):
    """Follows the given `machine` or, in a replay, the inference node's latest hypothesis.

    It says how each episode stands with the machine's task. Its folder gets each episode as it
    ends, each counterexample, and the machine.
    """

    def __init__(self) -> None:
        super().__init__('monitor')
        graph, plan = read_parameters(self)
        given = plan.settings.machine
        self._machine = RewardMachine.load(given) if given else RewardMachine()
        self._inferring = graph.graph == 'replay'
        self._judging = bool(given) or self._inferring
        if graph.detectors and not self._inferring:
            self._check_propositions(graph.detector_path())
        self._folder = plan.folder or RunFolder.new(graph.named(plan.settings))
        self._folder.claim(resume=False)
        self.announce_folder(self._folder.path)
        self._history, self._state = History(), self._machine.initial
        self._driver = Driver(None, Task(1), Schema(), self._history, Hypothesis())
        self._driver.observers.append(self)
        self._interface = Interface(actions=1)
        self._predicted = 0.0
        self._judge, self._tally = Judge(self._machine.progress), Tally()
        self._began = 0
        self._standing, self._marked = '', False
        self._episodes = self._counterexamples = 0
        self._answer: HypothesisMessage | None = None
        self._last: StateMessage | None = None
        self._machine_states = self.create_publisher(Int32, 'machine_state', LATEST)
        self._predictions = self.create_publisher(Float64, 'predicted_reward', 100)
        self._explanations = self.create_publisher(String, 'explanation', LATEST)
        self._surprises = self.create_publisher(String, 'counterexamples', 100)
        self._glances = Glances(self, self._glance)
        self._has_machine = bool(given) or self._inferring
        self._send_health = self.output('health')
        if self._inferring:
            self.listen('hypothesis', HypothesisMessage, self._on_hypothesis)

    def _check_propositions(self, path: Path) -> None:
        file = load_detectors(path)
        known = [name for name, rule in file.propositions.items() if not rule.hidden]
        for name in () if file.names else sorted(self._machine.propositions - set(known)):
            self.get_logger().warning(
                f'the machine reads {name!r}, which {path} never gives; {suggest(name, known)}'
            )

    def ready(self) -> bool:
        """A replay must not begin, and so end, before the inference node's answers get here."""
        return not self._inferring or self._answer is not None

    def open(self, interface: Interface) -> None:
        self._interface = interface
        self._judging &= 'rewards' not in interface.absent

    def follow(self, state: StateMessage, step: Step) -> None:
        steps = self._history.steps
        self._driver.follow(state.kind, step)
        if state.kind == 'start':
            self._judge, self._began = Judge(self._machine.progress), state.time
            self._explain(state)
        if self._history.steps > steps:
            self._predict(state, step.label)
            if self._judge.observe(step.label):
                self._explain(state)
        self._driver.settle()
        if is_sync_point(state, due=False):
            self._send_health(HealthMessage(**state.place(), node='monitor'))

    def _explain(self, state: StateMessage) -> None:
        """Publish how the episode stands. Steps count from 1 here, as in `state` messages."""
        if self._inferring or not self._machine.progress.is_a_task:
            return
        told, seconds = self._judge.explanation(), (state.time - self._began) / 1e9
        self._standing = told.text(f'{seconds:.1f} s' if state.time else f'step {state.step}')
        fields = {'episode': state.episode, **told.document(), 'step': state.step}
        fields |= {'time': seconds, 'text': self._standing}
        self._explanations.publish(String(data=json.dumps(fields)))
        self.get_logger().info(f'episode {state.episode}: {self._standing}')

    def _predict(self, state: StateMessage, label: Label) -> None:
        before = self._state
        after, self._predicted, _ = self._machine.outcome(before, label)
        if self._predictions.get_subscription_count():
            self._predictions.publish(Float64(data=self._predicted))
        if after != before:
            self._enter(after)
        if self._inferring:
            return
        place = f'episode {state.episode}, step {state.step}'
        if after != before or self._predicted:
            move = f'state {before} -> {after}, predicted reward {self._predicted:g}'
            self.get_logger().info(f'{place}: {format_label(label)}: {move}')
        if self._judging and self._predicted != state.reward:
            self.get_logger().warning(
                f'{place}: counterexample: predicted {self._predicted:g}, got {state.reward:g}'
            )
            self._keep_counterexample(state, before, label)

    def _keep_counterexample(self, state: StateMessage, source: int, label: Label) -> None:
        self._counterexamples += 1
        fields = state.model_dump(include={'episode', 'step', 'reward'})
        fields |= {'machine_state': source, 'label': sorted(label), 'predicted': self._predicted}
        self._surprises.publish(String(data=(text := json.dumps(fields))))
        self._append('counterexamples.jsonl', text + '\n')

    def _enter(self, state: int) -> None:
        self._state = state
        self._machine_states.publish(Int32(data=state))

    def started(self) -> None:
        self._enter(self._machine.initial)

    def ended(self) -> None:
        if trace := self._history.episodes.pop():
            self._episodes += 1
            self._marked |= trace.success is not None
            self._tally.add(self._judge.explanation())
            self._append('traces.jsonl', format_trace(self._interface.trim(trace)))

    def _append(self, name: str, text: str) -> None:
        with writing(path := self._folder.path / name), path.open('a', encoding='utf-8') as file:
            file.write(text)

    def _on_hypothesis(self, message: HypothesisMessage) -> None:
        try:
            self._machine = RewardMachine.from_document(message.machine)
        except InputError as error:
            self.drop(error)
            return
        self._answer = message
        self._enter(self._machine.state_after(self._history.labels))
        self.advance()
        if self._last:
            self.finish(self._last)

    def finish(self, state: StateMessage) -> None:
        self._last = state
        answered = self._answer and self._answer.place() == state.place()
        self.done = bool(answered or not self._inferring)

    def _glance(self) -> Glance:
        machine = self._machine if self._has_machine else None
        return Glance(episode=self._glances.episode(self._history.labels, machine))

    def status(self) -> dict[str, object]:
        return {
            'machine state': self._state,
            'predicted reward': self._predicted,
            'counterexamples': self._counterexamples,
            'episode': self._standing,
        }

    def close(self) -> None:
        super().close()
        self._driver.end()
        self._folder.release()
        if self.done or not self._inferring:
            self.result = self._write_results()

    def _write_results(self) -> GraphResult:
        folder, steps = self._folder.path, self._history.steps
        if self._answer:
            self._counterexamples = self._answer.misfits
        summary: dict[str, Any] = {
            'steps': steps,
            'episodes': self._episodes,
            'states': len(self._machine),
            'counterexamples': self._counterexamples
            if self._judging or (self._inferring and self._marked)
            else None,
            'folder': str(folder),
        }
        if self._inferring and self._episodes:  # Only the last hypothesis counts.
            self._tally = Tally()
            for trace in load_traces(folder):
                self._tally.add(self._machine.explain(trace.labels))
        if judged := self._machine.progress.is_a_task:
            summary |= self._tally.document()
        if steps:
            write_text(folder / 'summary.json', json.dumps(summary, indent=2) + '\n')
        lines = [f'Followed {steps:,} steps in {self._episodes:,} episodes.']
        if self._judging:
            lines.append(f'The machine mispredicts {self._counterexamples:,} reward(s).')
        elif self._inferring and self._marked:
            lines.append(f'The machine disagrees with {self._counterexamples:,} verdict(s).')
        if judged:
            lines.append(str(self._tally))
        if self._inferring:
            for name in 'machine.json', 'machine.svg':
                self._machine.save(folder / name)
            lines.insert(0, f'{self._machine}\n')
        return GraphResult('\n'.join([*lines, f'Folder: {folder}']), summary)
