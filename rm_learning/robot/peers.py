"""Notice that a graph has lost a node, or has stopped getting anywhere."""

from collections import Counter
from collections.abc import Mapping

from rm_learning.robot.protocol import Presence

_GRACE_SECONDS = 3


class Peers:
    """What one node knows of the others. Call `pass_second` once a second.

    Time is counted in those calls, so a graph that is suspended as a whole loses none. A peer
    that never announces itself, as a user's own node may not, counts while it has a publisher.
    `idle` is how long no node has done anything.
    """

    def __init__(self) -> None:
        self.idle = 0
        self._silent: Counter[str] = Counter()
        self._unpublished: dict[str, int] = {}
        self._announced: set[str] = set()

    def hear(self, presence: Presence) -> None:
        self._announced.add(presence.node)
        self._silent[presence.node] = 0
        if presence.active:
            self.idle = 0

    def pass_second(
        self, publishing: Mapping[str, bool], active: bool, peer_timeout: float
    ) -> str:
        """Say which peer cannot be waited for any longer, if any.

        `publishing` has the peers that this node needs, and whether each has a publisher.
        """
        self.idle = 0 if active else self.idle + 1
        for peer, published in publishing.items():
            if published:
                self._unpublished[peer] = 0
            elif peer in self._unpublished:
                self._unpublished[peer] += 1
            present = published and peer not in self._announced
            self._silent[peer] = seconds = 0 if present else self._silent[peer] + 1
            if self._unpublished.get(peer, 0) >= _GRACE_SECONDS:
                return f'the {peer} node has gone'
            if seconds > peer_timeout and peer in self._announced:
                return (
                    f'the {peer} node has gone, or is frozen: it has been silent for {seconds} s'
                )
            if seconds > peer_timeout:
                return f'the {peer} node has not started within {seconds} s (see `peer_timeout`)'
        return ''
