import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

torch = pytest.importorskip('torch', reason='needs the deep extra')

from rm_learning.policies.deep.networks import Batch, DoubleQ, Networks  # noqa: E402

DEVICES = ['cpu', *['cuda'] * torch.cuda.is_available()]
WIDTH, SLOTS, ACTIONS, SIZE = 7, 3, 4, 5


def random_networks(count, layers, random, device='cpu'):
    networks = Networks(count, [WIDTH, *[6] * layers, ACTIONS], torch.device(device))
    networks.flat.copy_(torch.tensor(random.normal(size=len(networks.flat))))
    return networks


def random_batch(count, random, device='cpu'):
    shape = count, SIZE, 1
    arrays = (
        random.integers(WIDTH, size=(2 * SIZE, SLOTS)),
        random.random((2 * SIZE, SLOTS), np.float32),
        np.eye(ACTIONS, dtype=np.float32)[random.integers(ACTIONS, size=SIZE)],
        random.integers(count, size=shape),
        random.random(shape, np.float32),
        random.random(shape, np.float32),
        random.random(shape, np.float32).round(),
    )
    return Batch(*(torch.tensor(array, device=device) for array in arrays))


def plain_forward(networks, network, columns, values):
    first = networks.first.view(WIDTH, networks.count, -1)[:, network]
    units = values @ first[columns]
    for weights, bias in networks.layers:
        units = units.relu() @ weights[network] + bias[network, 0]
    return units


def plain_loss(online, target, batch):
    """Double DQN as the textbooks write it, a network and a step at a time."""
    loss = 0
    for network in range(online.count):
        for step in range(SIZE):
            successor, reward, discount, trains = (part[network, step, 0] for part in batch[3:])
            before, after = ((batch.columns[i], batch.values[i]) for i in (step, SIZE + step))
            best = plain_forward(online, successor, *after).argmax()
            wanted = reward + discount * plain_forward(target, successor, *after)[best]
            found = plain_forward(online, network, *before)[batch.actions[step].argmax()]
            loss += trains * (found - wanted) ** 2 / 2
    return loss


@pytest.mark.parametrize('device', DEVICES)
@settings(max_examples=15)
@given(count=st.integers(1, 3), layers=st.integers(1, 3), seed=st.integers(0, 1000))
def test_the_handwritten_gradient_is_autograds(device, count, layers, seed):
    random = np.random.default_rng(seed)
    q = DoubleQ(random_networks(count, layers, random, device), 1e-3, 100)
    q.target = random_networks(count, layers, random, device)
    batch, traced = random_batch(count, random, device), q.online.copy()
    traced.first = traced.first.clone().requires_grad_()
    traced.layers = [[part.clone().requires_grad_() for part in layer] for layer in traced.layers]
    plain_loss(traced, q.target, batch).backward()
    parts = [traced.first, *(part for layer in traced.layers for part in layer)]
    q.update(batch)
    wanted = torch.cat([part.grad.flatten() for part in parts])
    torch.testing.assert_close(q.gradient.flat, wanted, rtol=1e-3, atol=1e-2)


def test_the_target_networks_are_copied_on_schedule():
    random = np.random.default_rng(0)
    q = DoubleQ(random_networks(2, 2, random), 1e-2, 3)
    equal = []
    for _ in range(6):
        q.update(random_batch(2, random))
        equal.append(torch.equal(q.online.flat, q.target.flat))
    assert equal == [False, False, True] * 2


def test_taking_a_network_changes_that_one_alone():
    random = np.random.default_rng(0)
    mine, theirs = random_networks(3, 2, random), random_networks(2, 2, random)
    inputs = random_batch(1, random)[:2]
    wanted = mine.forward(*inputs)[-1]
    wanted[2] = theirs.forward(*inputs)[-1][1]
    mine.take(2, theirs, 1)
    torch.testing.assert_close(mine.forward(*inputs)[-1], wanted)
