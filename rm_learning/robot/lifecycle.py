"""The states that a driving robot can be in, and the only ways between them."""

from enum import Enum, auto


class Mode(Enum):
    """Only `RESETTING` and `ACTING` move the robot. Each value is what `status` says."""

    DISABLED = 'disabled'
    RESETTING = 'resetting'
    AWAITING_RESET = 'put the task at its start, then call confirm_reset'
    STARTING = 'waiting for the labeler to start an episode'
    CHOOSING = 'waiting for the policy'
    ACTING = 'performing'
    BRAKING = 'waiting for the robot to stand still'
    LABELLING = 'waiting for the labeler'
    PAUSED = 'paused'
    FINISHED = 'the run is over'


class Trigger(Enum):
    """What can change the mode: an operator's request, a fault, or progress."""

    ENABLE = auto()
    PAUSE = auto()
    RESUME = auto()
    CONFIRM = auto()
    DISCARD = auto()
    STOP = auto()
    FINISH = auto()
    NEXT = auto()
    EPISODE_OVER = auto()


WORKING = frozenset(Mode) - {Mode.DISABLED, Mode.PAUSED, Mode.FINISHED}

TRANSITIONS: dict[tuple[Mode, Trigger], Mode | None] = {
    (Mode.DISABLED, Trigger.ENABLE): Mode.RESETTING,
    (Mode.RESETTING, Trigger.NEXT): Mode.AWAITING_RESET,
    (Mode.AWAITING_RESET, Trigger.CONFIRM): Mode.STARTING,
    (Mode.STARTING, Trigger.NEXT): Mode.CHOOSING,
    (Mode.CHOOSING, Trigger.NEXT): Mode.ACTING,
    (Mode.ACTING, Trigger.NEXT): Mode.BRAKING,
    (Mode.BRAKING, Trigger.NEXT): Mode.LABELLING,
    (Mode.LABELLING, Trigger.NEXT): Mode.CHOOSING,
    (Mode.CHOOSING, Trigger.EPISODE_OVER): Mode.RESETTING,
    (Mode.LABELLING, Trigger.EPISODE_OVER): Mode.RESETTING,
    **{(mode, Trigger.PAUSE): Mode.PAUSED for mode in WORKING},
    (Mode.PAUSED, Trigger.RESUME): None,
    **{(mode, Trigger.DISCARD): Mode.RESETTING for mode in WORKING},
    **{(mode, Trigger.STOP): Mode.DISABLED for mode in (*WORKING, Mode.PAUSED)},
    **{(mode, Trigger.FINISH): Mode.FINISHED for mode in Mode},
}
"""None leads back to the mode that was paused. A pair that is not listed changes nothing."""


class Lifecycle:
    """`mode` starts as `DISABLED`. `task` is the same, but looks through a pause."""

    def __init__(self) -> None:
        self.mode = self.task = Mode.DISABLED

    def fire(self, trigger: Trigger) -> bool:
        """Take the transition, and say whether there was one."""
        if (self.mode, trigger) == (Mode.PAUSED, Trigger.DISCARD):
            self.task = Mode.RESETTING
        if (self.mode, trigger) not in TRANSITIONS:
            return False
        self.mode = TRANSITIONS[self.mode, trigger] or self.task
        if self.mode is not Mode.PAUSED:
            self.task = self.mode
        return True
