"""When messages arrived, also where the middleware does not say."""

from collections.abc import Sequence

_TRANSPORT = 50_000_000  # nanoseconds


def clock_offsets(delays: Sequence[int], wait: int) -> dict[int, int]:
    """For each delay from sending to reading, what to add to the sender's time to get ours.

    No message has waited longer than `wait`, so delays that are further apart come from different
    clocks. Senders that share a clock get one offset, which keeps their order across topics.
    """
    offsets: dict[int, int] = {}
    offset, span = None, wait + _TRANSPORT
    for delay in sorted(set(delays)):
        if 0 <= delay <= span and (offset is None or offset < -_TRANSPORT):
            offset = 0
        elif offset is None or delay > offset + span:
            offset = delay
        offsets[delay] = offset
    return offsets


def in_order_sent(arrivals: Sequence[int], sent: Sequence[int]) -> list[int]:
    """The arrival times of one subscription's messages, which come in the order sent.

    One that was lost and sent again arrives after its successor. It gets the time at which it
    should have come, or else an old value would replace a newer one.
    """
    times = list(arrivals)
    for index in reversed(range(len(times) - 1)):
        if times[index] > times[index + 1]:
            times[index] = times[index + 1] - max(sent[index + 1] - sent[index], 0)
    return times
