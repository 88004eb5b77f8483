"""The PPO-LSTM baseline: sb3-contrib's policy, buffer and training, driven a step at a time."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import gymnasium
import numpy as np
import torch
from numpy.typing import NDArray
from sb3_contrib import RecurrentPPO
from sb3_contrib.common.recurrent.policies import RecurrentActorCriticPolicy
from sb3_contrib.common.recurrent.type_aliases import RNNStates
from stable_baselines3.common.logger import Logger
from torch import Tensor, nn

from rm_learning.machine import Label, Mask, Observation
from rm_learning.policies.contract import (
    Actor,
    Agent,
    ChoosingAgent,
    Hypothesis,
    Policy,
    Saved,
    Task,
    best_allowed,
)
from rm_learning.policies.deep.device import open_device
from rm_learning.policies.deep.inputs import Encoder, Inputs, LabelWindow
from rm_learning.policies.deep.options import PpoOptions
from rm_learning.policies.history import History

_ROLLOUT = (
    *('observations', 'actions', 'rewards', 'episode_starts', 'values', 'log_probs'),
    *('hidden_states_pi', 'cell_states_pi', 'hidden_states_vf', 'cell_states_vf'),
)


class _Head(NamedTuple):
    """An LSTM and the layers after it: the actor's half of the policy, or the critic's."""

    lstm: Any
    layers: nn.Module

    def blank(self) -> Tensor:
        """The hidden and cell states at the start of an episode."""
        blank: Tensor = self.lstm.weight_hh_l0.new_zeros(2, 1, self.lstm.hidden_size)
        return blank

    @torch.no_grad()
    def step(self, inputs: NDArray[np.float32], state: Tensor) -> tuple[Tensor, Tensor]:
        """The outputs and the next state. One cell costs a fraction of a call to the module."""
        row = torch.from_numpy(inputs).to(state.device)
        hidden, cell = torch.lstm_cell(row, state.unbind(), *self.lstm.all_weights[0])
        return self.layers(hidden)[0], torch.stack((hidden, cell))


class _WholeSequencePolicy(RecurrentActorCriticPolicy):
    """Trains on each sequence in one call, not one call a step.

    The buffer cuts sequences at episode starts, where the stored states are blank already. So no
    state needs clearing inside a sequence.
    """

    def evaluate_actions(  # type: ignore[override]
        self, obs: Tensor, actions: Tensor, lstm_states: RNNStates, episode_starts: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        never = torch.zeros_like(episode_starts)
        return super().evaluate_actions(obs, actions, lstm_states, never)


class PpoLstm(Actor):
    """Recurrent PPO on the observation and the latest label."""

    def __init__(self, task: Task, history: History, options: PpoOptions) -> None:
        self._task, self._history = task, history
        self._random = np.random.default_rng(task.seed)
        self._encoder = Encoder(task.features)
        self._labels: list[Label] = []
        self._memory = LabelWindow(self._encoder, 1, self._labels)
        with _seeded(self._random):
            self._model = _recurrent_ppo(task, options, self._memory.width)
        policy: Any = self._model.policy
        layers = policy.mlp_extractor
        self._actor = _Head(
            policy.lstm_actor, nn.Sequential(*layers.policy_net, policy.action_net)
        )
        self._critic = _Head(
            policy.lstm_critic, nn.Sequential(*layers.value_net, policy.value_net)
        )
        self._buffer: Any = self._model.rollout_buffer
        self._inputs = np.zeros((1, self._memory.width), np.float32)
        self._states = self._actor.blank(), self._critic.blank()
        self._starting, self._terminated = True, False
        self._decision: tuple[Tensor, Tensor] | None = None

    def adopt(self, hypothesis: Hypothesis) -> None:
        pass

    def begin(self, observation: Observation, label: Label) -> None:
        if not self._starting and not self._terminated:  # The last episode was cut: bootstrap.
            value, _ = self._critic.step(self._inputs, self._states[1])
            self._buffer.rewards[self._buffer.pos - 1] += self._task.gamma * float(value)
        self._inputs = _dense(self._memory.reset(observation, label), self._memory.width)
        self._states = self._actor.blank(), self._critic.blank()
        self._starting, self._decision = True, None

    def act(self) -> int:
        log_chances, _ = self._decide()
        noise = self._random.gumbel(size=self._task.actions)
        allowed = self._history.allowed.get(self._history.observations[-1])
        return best_allowed(log_chances.numpy() + noise, allowed)

    def _decide(self) -> tuple[Tensor, Tensor]:
        """The actions' log-probabilities and the actor's next state.

        A full rollout is trained on only now, when it is known whether its last episode went on.
        """
        if self._decision is None:
            if self._buffer.full:
                self._train()
            logits, state = self._actor.step(self._inputs, self._states[0])
            self._decision = logits.log_softmax(0).cpu(), state
        return self._decision

    def _train(self) -> None:
        value, _ = self._critic.step(self._inputs, self._states[1])
        self._buffer.compute_returns_and_advantage(value, np.array([self._starting]))
        with _seeded(self._random):
            self._model.train()
        self._buffer.reset()

    def observe(
        self, action: int, observation: Observation, label: Label, reward: float, terminated: bool
    ) -> None:
        log_chances, actor_state = self._decide()
        value, critic_state = self._critic.step(self._inputs, self._states[1])
        step = self._inputs, np.array([action]), reward, self._starting, value, log_chances[action]
        self._buffer.add(*step, lstm_states=RNNStates(*(state.unbind() for state in self._states)))
        self._inputs = _dense(self._memory.observe(observation, label), self._memory.width)
        self._states = actor_state, critic_state
        self._starting, self._terminated, self._decision = False, terminated, None

    def policy(self) -> Policy:
        return _LstmPolicy(copy.deepcopy(self._actor), self._encoder, list(self._labels))

    def save(self) -> Saved:
        policy = self._model.policy
        return {
            'parameters': _arrays(policy.state_dict()),
            'adam': list(map(_arrays, policy.optimizer.state_dict()['state'].values())),
            'rollout': {name: getattr(self._buffer, name).copy() for name in _ROLLOUT},
            'position': self._buffer.pos,
            'inputs': self._inputs.copy(),
            'states': torch.stack(self._states).cpu().numpy(),
            'flags': [self._starting, self._terminated],
            'labels': [sorted(label) for label in self._labels],
            'random': self._random.bit_generator.state,
        }

    def restore(self, saved: Saved, hypothesis: Hypothesis) -> None:
        policy, buffer = self._model.policy, self._buffer
        policy.load_state_dict(_tensors(saved['parameters']))
        moments = dict(enumerate(map(_tensors, saved['adam'])))
        policy.optimizer.load_state_dict(policy.optimizer.state_dict() | {'state': moments})
        for name in _ROLLOUT:
            getattr(buffer, name)[:] = saved['rollout'][name]
        buffer.pos, buffer.full = saved['position'], saved['position'] == buffer.buffer_size
        self._inputs = saved['inputs'].copy()
        actor_state, critic_state = torch.tensor(saved['states'], device=policy.device)
        self._states = actor_state, critic_state
        self._starting, self._terminated = saved['flags']
        self._labels[:] = map(frozenset, saved['labels'])
        self._random.bit_generator.state = saved['random']
        episode = self._history.current()
        labels = episode.initial_label, *episode.labels
        for observation, label in zip(episode.observations, labels, strict=False):
            self._memory.observe(observation, label)


class _LstmPolicy(Policy):
    def __init__(self, actor: _Head, encoder: Encoder, labels: list[Label]) -> None:
        self._actor, self._encoder, self._labels = actor, encoder, labels

    def agent(self) -> Agent:
        return _LstmAgent(self._actor, LabelWindow(self._encoder, 1, list(self._labels)))


class _LstmAgent(ChoosingAgent):
    def __init__(self, actor: _Head, memory: LabelWindow) -> None:
        self._actor, self._memory = actor, memory

    def reset(self, observation: Observation, label: Label) -> None:
        self._read(self._memory.reset(observation, label), self._actor.blank())

    def choose(self, allowed: Mask | None) -> int:
        return best_allowed(self._logits.cpu().numpy(), allowed)

    def observe(self, observation: Observation, label: Label) -> None:
        self._read(self._memory.observe(observation, label), self._state)

    def _read(self, inputs: Inputs, state: Tensor) -> None:
        self._logits, self._state = self._actor.step(_dense(inputs, self._memory.width), state)


def _recurrent_ppo(task: Task, options: PpoOptions, width: int) -> RecurrentPPO:
    spaces: gymnasium.Env[Any, Any] = gymnasium.Env()  # Never stepped.
    spaces.observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (width,))
    spaces.action_space = gymnasium.spaces.Discrete(task.actions)
    model = RecurrentPPO(
        _WholeSequencePolicy,
        spaces,
        learning_rate=options.learning_rate,
        n_steps=options.rollout,
        batch_size=options.rollout,
        n_epochs=options.epochs,
        gamma=task.gamma,
        clip_range=options.clip,
        ent_coef=options.entropy,
        normalize_advantage=options.normalise,
        policy_kwargs={
            'lstm_hidden_size': options.units,
            'optimizer_kwargs': {'eps': 1e-5, 'fused': True},
        },
        device=open_device(options.device),
    )
    model.set_logger(Logger(None, []))
    return model


@contextmanager
def _seeded(random: np.random.Generator) -> Iterator[None]:
    """Seed the global generators that sb3-contrib draws from, then put them back as they were."""
    seed = int(random.integers(1 << 32))
    numpy_state = np.random.get_state()  # noqa: NPY002
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        np.random.seed(seed)  # noqa: NPY002
        try:
            yield
        finally:
            np.random.set_state(numpy_state)  # noqa: NPY002


def _dense(inputs: Inputs, width: int) -> NDArray[np.float32]:
    return np.bincount(inputs.columns, inputs.values, width).astype(np.float32)[None]


def _arrays(tensors: dict[str, Tensor]) -> Saved:
    return {name: tensor.cpu().numpy().copy() for name, tensor in tensors.items()}


def _tensors(arrays: Saved) -> dict[str, Tensor]:
    return {name: torch.tensor(array) for name, array in arrays.items()}
