"""The settings of the deep policies."""

from typing import Literal

from pydantic import Field

from rm_learning.schema import Schema


class DeepOptions(Schema):
    """The settings that all deep policies have."""

    device: str = Field('cpu', description='The torch device, such as cpu or cuda.')


class DqnOptions(DeepOptions):
    """The settings of double DQN."""

    learning_rate: float = Field(2e-4, gt=0, le=1, description="Adam's step size.")
    epsilon: float = Field(0.1, ge=0, le=1, description='The share of random actions.')
    random_steps: int = Field(
        1000, ge=0, description='Steps at random, without training, for each new set of networks.'
    )
    layers: int = Field(4, ge=1, le=16, description='Hidden layers in each network.')
    units: int = Field(64, ge=1, le=2048, description='Units in each hidden layer.')
    minibatch: int = Field(32, ge=1, le=8192, description='Steps drawn for one update.')
    replay: int = Field(100_000, ge=1, le=10**7, description='Steps in the replay buffer.')
    train_every: int = Field(1, ge=1, description='Steps from one update to the next.')
    target_every: int = Field(100, ge=1, description='Updates between target network copies.')


class HistoryDqnOptions(DqnOptions):
    """The settings of `ddqn`."""

    memory: Literal['labels', 'observations'] = Field(
        'labels', description='What the network sees of the past.'
    )
    window: int = Field(10, ge=1, le=1000, description='How many labels or observations it sees.')


class PpoOptions(DeepOptions):
    """The settings of `ppo-lstm`."""

    learning_rate: float = Field(1e-3, gt=0, le=1, description="Adam's step size.")
    units: int = Field(64, ge=1, le=2048, description="Units in the actor's and critic's LSTMs.")
    rollout: int = Field(128, ge=2, le=16_384, description='Steps from one training to the next.')
    epochs: int = Field(4, ge=1, le=100, description='Updates on each rollout.')
    clip: float = Field(0.2, gt=0, le=1, description='How far an update may move the policy.')
    entropy: float = Field(0.001, ge=0, description='The weight of the entropy bonus.')
    normalise: bool = Field(False, description='Scale advantages, even without any reward.')


class SkillOptions(Schema):
    """The settings of `jirp-deep`'s skills."""

    device: str = Field('auto', description='A torch device; auto takes a GPU for images.')
    discount: float = Field(
        0.9, gt=0, lt=1, description="The skills' own. Raise it where events lie far apart."
    )
    learning_rate: float = Field(1e-3, gt=0, le=1, description="Adam's step size.")
    updates: float = Field(
        0.5, ge=1 / 16, le=64, description='Updates of the networks for each step.'
    )
    units: int = Field(128, ge=1, le=2048, description='Units in each of the two hidden layers.')
    replay: int = Field(200_000, ge=1000, le=10**7, description='Steps kept, within 2 GiB.')
    exploration: float = Field(
        2.0, gt=0, description='Thousands of steps before the probing of a hypothesis fades.'
    )
