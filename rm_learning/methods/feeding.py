"""Show the states of a graph to a learner."""

from rm_learning.machine import Label
from rm_learning.methods.learner import Follower
from rm_learning.robot.protocol import StateMessage


def feed(follower: Follower, state: StateMessage, label: Label) -> bool:
    """Show a labelled state to a follower, and say whether a revision is due."""
    if state.kind == 'start':
        if follower.history.observations:
            follower.close()
        follower.begin(state.observation, label)
    elif state.kind == 'end' and state.terminated:
        follower.history.terminated = True
    return state.kind == 'step' and follower.observe(
        state.action, state.observation, label, state.reward, state.terminated, state.truncated
    )


def put_away(follower: Follower) -> None:
    """Close the latest episode of a live run, unless it never took a step."""
    if follower.history.labels:
        follower.close()
    follower.history.clear()
