"""Where the networks live."""

import torch

from rm_learning.errors import InputError


def open_device(name: str) -> torch.device:
    """The torch device `name`, once it has held a tensor.

    Torch is set to one thread: more only slow networks this small, and change their sums' order.
    """
    torch.set_num_threads(1)
    try:
        probe = torch.zeros(1, device=name)
        probe.item()
    except (RuntimeError, AssertionError, ImportError) as error:
        cause = str(error).partition('\n')[0]
        raise InputError(f'device: cannot use {name!r} ({cause:.120}); try cpu') from error
    return probe.device
