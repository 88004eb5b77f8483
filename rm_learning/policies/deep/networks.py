"""Many small q-networks evaluated together, and the double DQN update on all of them.

At this size the time goes on calls into torch, not on arithmetic. So all parameters are one flat
tensor, a layer of all the networks is one batched product, and the gradient is written by hand.
"""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag
from torch.optim.adam import adam

from rm_learning.errors import InputError
from rm_learning.machine import Mask
from rm_learning.policies.contract import Saved
from rm_learning.policies.deep.inputs import Inputs

MAX_WEIGHTS = 100_000_000


class Networks:
    """`count` ReLU networks whose layers have `sizes` units, from the inputs to the actions.

    `first` is the first layer of them all, a row for each input. `layers` holds the weights and
    biases of the others, indexed by network. Both are views of `flat`.
    """

    def __init__(self, count: int, sizes: Sequence[int], device: torch.device) -> None:
        self.count, self.sizes = count, sizes
        shapes: list[tuple[int, ...]] = [(sizes[0], count * sizes[1])]
        for inputs, outputs in pairwise(sizes[1:]):
            shapes += (count, inputs, outputs), (count, 1, outputs)
        lengths = list(map(math.prod, shapes))
        if sum(lengths) > MAX_WEIGHTS:
            raise InputError(
                f'{count} x {sum(lengths) // count:,} weights are over the limit of '
                f'{MAX_WEIGHTS:,}; use fewer units or fewer inputs'
            )
        self.flat = torch.zeros(sum(lengths), dtype=torch.float32, device=device)
        self.first, *rest = map(Tensor.view, self.flat.split(lengths), shapes)
        self.layers = list(zip(rest[::2], rest[1::2], strict=True))

    def copy(self) -> 'Networks':
        twin = Networks(self.count, self.sizes, self.flat.device)
        twin.flat.copy_(self.flat)
        return twin

    def randomise(self, random: np.random.Generator) -> None:
        """Draw all weights as the LRM paper does: normal, sd 0.1, cut at two deviations."""
        drawn = random.standard_normal(len(self.flat), np.float32).clip(-2, 2)
        self.flat.copy_(torch.from_numpy(0.1 * drawn))
        for _, bias in self.layers:
            bias.fill_(0.1)

    def take(self, network: int, source: 'Networks', which: int) -> None:
        """Make `network` a copy of network `which` of `source`."""
        for mine, theirs in zip(self._parameters(network), source._parameters(which), strict=True):
            mine.copy_(theirs)

    def _parameters(self, network: int) -> list[Tensor]:
        first = self.first.view(-1, self.count, self.sizes[1])[:, network]
        return [first, *(part[network] for layer in self.layers for part in layer)]

    def forward(self, columns: Tensor, values: Tensor) -> list[Tensor]:
        """Each layer's outputs for rows of sparse inputs, indexed by [network, row, unit]."""
        units = embedding_bag(columns, self.first, mode='sum', per_sample_weights=values)
        outputs = [units.view(len(columns), self.count, -1).transpose(0, 1)]
        for weights, bias in self.layers:
            outputs.append(torch.baddbmm(bias, outputs[-1].relu_(), weights))
        return outputs

    def backward(
        self, columns: Tensor, values: Tensor, hidden: list[Tensor], error: Tensor, to: 'Networks'
    ) -> None:
        """Write a loss's gradient into `to`, given its gradient `error` at the last layer."""
        for (weights, _), (to_weights, to_bias), units in zip(
            self.layers[::-1], to.layers[::-1], hidden[::-1], strict=True
        ):
            torch.bmm(units.mT, error, out=to_weights)
            torch.sum(error, 1, keepdim=True, out=to_bias)
            error = torch.bmm(error, weights.mT).mul_(units.sign())
        rows = error.transpose(0, 1).reshape(len(columns), 1, -1) * values.unsqueeze(2)
        to.first.zero_()
        if rows.is_cpu:
            to.first.index_add_(0, columns.flatten(), rows.flatten(0, 1))
        else:  # On a GPU, index_add_ sums in no fixed order. On a CPU this one is slow.
            to.first.index_put_((columns,), rows, accumulate=True)

    @torch.inference_mode()
    def greedy(self, inputs: Sequence[Inputs], allowed: Mask | None = None) -> Tensor:
        """The best allowed actions, indexed by [network, position in `inputs`]."""
        columns = torch.from_numpy(np.array([row.columns for row in inputs], np.int64))
        values = torch.from_numpy(np.array([row.values for row in inputs], np.float32))
        device = self.flat.device
        q = self.forward(columns.to(device), values.to(device))[-1]
        if allowed:
            q = q.masked_fill(~torch.tensor(allowed, device=device), -torch.inf)
        return q.argmax(2)


class Batch(NamedTuple):
    """Sampled steps. The inputs hold the rows before the steps, then the rows after them.

    The last four are indexed by [network, step, 1]: the network that values what follows, the
    reward, the discount (0 at an ending), and 1 if the step trains that network or else 0.
    """

    columns: Tensor
    values: Tensor
    actions: Tensor
    successors: Tensor
    rewards: Tensor
    discounts: Tensor
    trains: Tensor


class DoubleQ:
    """Online and target networks, trained by Adam on half the summed squared TD error."""

    def __init__(self, online: Networks, learning_rate: float, target_every: int) -> None:
        self.online, self.target, self.gradient = online, online.copy(), online.copy()
        self._learning_rate, self._target_every = learning_rate, target_every
        self._mean, self._square = torch.zeros_like(online.flat), torch.zeros_like(online.flat)
        self._adam_steps = online.flat.new_zeros(())
        self._updates = 0

    @torch.inference_mode()
    def update(self, batch: Batch) -> None:
        """One step of double DQN (van Hasselt, Guez and Silver, 2016) for every network."""
        size = len(batch.actions)
        *hidden, q = self.online.forward(batch.columns, batch.values)
        ahead = self.target.forward(batch.columns[size:], batch.values[size:])[-1]
        worth = ahead.gather(2, q[:, size:].argmax(2, keepdim=True)).gather(0, batch.successors)
        targets = batch.rewards.addcmul(batch.discounts, worth)
        error = (q[:, :size] - targets).mul_(batch.actions).mul_(batch.trains)
        before = [units[:, :size] for units in hidden]
        self.online.backward(
            batch.columns[:size], batch.values[:size], before, error, self.gradient
        )
        self._descend()
        self._updates += 1
        if self._updates % self._target_every == 0:
            self.target.flat.copy_(self.online.flat)

    def _descend(self) -> None:
        adam(
            [self.online.flat],
            [self.gradient.flat],
            [self._mean],
            [self._square],
            [],
            [self._adam_steps],
            fused=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=self._learning_rate,
            weight_decay=0.0,
            eps=1e-8,
            maximize=False,
        )

    def _tensors(self) -> list[Tensor]:
        return [self.online.flat, self.target.flat, self._mean, self._square, self._adam_steps]

    def save(self) -> Saved:
        arrays = [tensor.cpu().numpy().copy() for tensor in self._tensors()]
        return {'arrays': arrays, 'updates': self._updates}

    def restore(self, saved: Saved) -> None:
        self._updates = saved['updates']
        for tensor, array in zip(self._tensors(), saved['arrays'], strict=True):
            tensor.copy_(torch.tensor(array).view_as(tensor))
