"""Hosts a Gymnasium environment: takes actions, publishes states."""

import uuid
from typing import Any

from std_msgs.msg import Float64

from rm_learning.errors import InputError
from rm_learning.experiments.environments import make_env, open_simulation
from rm_learning.experiments.snapshot import first_snapshot
from rm_learning.robot.protocol import ActionMessage, StateMessage, pack
from rm_learning.ros.graph_node import GraphNode
from rm_learning.ros.io.viewer import Viewer
from rm_learning.ros.parameters import read_parameters


class SimulatorNode(GraphNode):
    """Runs in lockstep: it steps once for each action that answers its latest state."""

    longest_call = 2

    def __init__(self) -> None:
        super().__init__('simulator')
        graph, plan = read_parameters(self)
        env = make_env(plan.settings.world, frames=True)
        self._simulation, self._interface = open_simulation(env, plan.settings)
        if self._interface.box:
            raise InputError('a graph takes only Discrete actions: use `train` for Box actions')
        history = (plan.stored or first_snapshot(plan.settings)).history
        self._run, self._sequence = uuid.uuid4().hex[:12], -1
        self._episode, self._step, self._steps = len(history.episodes), 0, history.steps
        self._send = self.output('state')
        self.lead(self._run)
        self._rewards = self.create_publisher(Float64, 'reward', 100)
        settings = plan.settings.filled_in(self._interface)
        self._viewer = Viewer(self, graph, settings, env, self._interface.solved)
        self.listen('action', ActionMessage, self._on_action)
        self._simulation.resume_at(history.steps - len(history.labels))
        if history.observations and self._simulation.rejoin(self._episode, history.current()):
            self._step = len(history.labels)
            self._publish('resume')
        else:
            self._episode += bool(history.observations)
            self._reset()

    def _on_action(self, message: ActionMessage) -> None:
        if message.action is None:
            self._viewer.show(message, self._steps)
            self._publish('finish')
            self.done = True
        elif message.action >= self._interface.actions:
            self.drop(f'there is no action {message.action}')
        elif message.sequence == self._sequence:
            self._viewer.show(message, self._steps)
            self._take(message.action)

    def _take(self, action: int) -> None:
        reward, terminated, truncated = self._simulation.step(action)
        self._step += 1
        self._steps += 1
        success = self._simulation.verdict() if terminated or truncated else None
        ending = {'terminated': terminated, 'truncated': truncated, 'success': success}
        self._publish(
            'step', action=action, reward=reward, duration=self._simulation.duration(), **ending
        )
        if self._rewards.get_subscription_count():
            self._rewards.publish(Float64(data=reward))
        if terminated or truncated:
            self._episode += 1
            self._reset()

    def _reset(self) -> None:
        self._simulation.reset(self._episode)
        self._step = 0
        self._publish('start')

    def _publish(self, kind: Any, **fields: Any) -> None:
        simulation = self._simulation
        self._sequence += 1
        self._send(
            StateMessage(
                version=1,
                run=self._run,
                sequence=self._sequence,
                episode=self._episode,
                step=self._step,
                kind=kind,
                observation=simulation.observation,
                mask=list(mask) if (mask := simulation.mask()) else None,
                raw=pack(simulation.raw),
                info=pack(simulation.info) if simulation.info else None,
                interface=None if self._sequence else self._interface,
                **fields,
            )
        )

    def status(self) -> dict[str, object]:
        return {'steps': self._steps, 'episode': self._episode}

    def close(self) -> None:
        super().close()
        self._viewer.close()
        self._simulation.env.close()
