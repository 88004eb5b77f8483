"""Peers, the outbox and times of arrival."""

from hypothesis import given
from hypothesis import strategies as st

from rm_learning.robot.arrivals import clock_offsets
from rm_learning.robot.ordering import SYNC_EVERY, WINDOW
from rm_learning.robot.outbox import Outbox
from rm_learning.robot.peers import Peers
from rm_learning.robot.protocol import LabelsMessage, Presence, StateMessage

SECOND = 10**9


def seconds_until_lost(peers, published, before=lambda: None):
    for second in range(1, 100):
        before()
        if cause := peers.pass_second({'policy': published}, active=False, peer_timeout=10):
            return second, cause
    return None, ''


def test_a_peer_that_never_starts_or_falls_silent_or_leaves_is_named():
    assert 'policy node has not started' in seconds_until_lost(Peers(), False)[1]
    assert seconds_until_lost(peers := Peers(), True) == (None, '')
    assert seconds_until_lost(peers, False) == (3, 'the policy node has gone')
    (peers := Peers()).hear(Presence(node='policy'))
    assert 'frozen' in seconds_until_lost(peers, True)[1]


def test_a_busy_peer_is_no_stall_and_an_idle_one_is():
    for active, idle in (True, 1), (False, 99):
        peers, presence = Peers(), Presence(node='policy', active=active)
        assert seconds_until_lost(peers, True, lambda p=peers, m=presence: p.hear(m))[0] is None
        assert peers.idle == idle


@given(st.lists(st.integers(0, 1500), max_size=4))
def test_a_burst_is_delivered_whole_and_never_overruns_its_follower(bursts):
    sent, read, count = [], 0, 0
    outbox = Outbox(['monitor'], lambda state, _: sent.append(state.sequence))
    for burst in [1, *bursts]:
        for number in range(count, count := count + burst):
            place = {'version': 1, 'run': 'r', 'sequence': number, 'episode': 0, 'step': 0}
            outbox.put(StateMessage(**place, kind='step'), LabelsMessage(**place, label=[]))
        assert sent[-1] - read < WINDOW
        while outbox:
            outbox.acknowledge('monitor', read := sent[-1] // SYNC_EVERY * SYNC_EVERY)
    assert sent == list(range(count))


@given(
    st.lists(st.integers(0, SECOND // 10), min_size=1),
    st.sampled_from([0, SECOND // 100, 3 * SECOND, -3 * SECOND, -(10**18)]),
)
def test_senders_that_share_a_clock_keep_their_order_whatever_it_shows(waits, ahead):
    offsets = clock_offsets([wait - ahead for wait in waits], SECOND // 10)
    (offset,) = set(offsets.values())
    assert all(0 <= delay - offset <= SECOND // 10 for delay in offsets)
