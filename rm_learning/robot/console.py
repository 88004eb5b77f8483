"""What an operator at the live page sees of a graph, and may ask of it. No ROS or clock is in it.

An order that can start motion needs the ticket of a fresh view of the very situation that it will
act on, and uses it up. So neither a double click nor a stale page can move the robot.
"""

from collections.abc import Sequence
from typing import Any

from rm_learning.machine import RewardMachine, as_label
from rm_learning.machine.formats.json_format import fingerprint
from rm_learning.machine.progress import Standing
from rm_learning.machine.wording import is_wordy
from rm_learning.robot.glance import BEAT_SECONDS, EpisodeGlance, Glance
from rm_learning.robot.lesson import Command, parse_command
from rm_learning.robot.lifecycle import Mode
from rm_learning.robot.supervisor import RefusedError

STOPS = 'pause', 'disable'
SKILL = 'skill '
SILENT_SECONDS, TICKET_SECONDS, REST_SECONDS = 1.0, 2.0, 0.5
_RECENT = 10
_QUESTIONS = {
    'skill': 'choose a skill, or end the run as a success or a failure',
    'verdict': 'the run is over; was it a success or a failure?',
}
_CAPTIONS = {
    'enable': 'Enable', 'resume': 'Resume', 'confirm_reset': 'Confirm reset', 'run': 'Run the job',
    'success': 'Success', 'failure': 'Failure', 'discard': 'Discard episode',
}  # fmt: skip


class Console:
    """One thread may `hear` while another asks for views and grants orders."""

    def __init__(self, namespace: str, may_move: bool) -> None:
        self.publishers = 0
        self._namespace, self._may_move = namespace, may_move
        self._heard: dict[str, tuple[Glance, float]] = {}
        self._standings: dict[str, tuple[int | str, str]] = {}
        self._prints: dict[RewardMachine, str] = {}
        self._situation: object = None
        self._changes = self._orders = 0
        self._ordered_at = -REST_SECONDS

    def hear(self, glance: Glance, now: float, machines: Sequence[RewardMachine] = ()) -> None:
        """Nodes of an earlier run are forgotten once they are silent."""
        self._heard = {
            node: (its, at)
            for node, (its, at) in self._heard.items()
            if its.run == glance.run or now - at < SILENT_SECONDS
        } | {glance.node: (glance, now)}
        actuator, policy = self._last('actuator'), self._last('policy')
        steps = policy.episode and policy.episode.steps
        situation = actuator.run, actuator.mode, policy.awaits, policy.awaits and steps
        self._changes += situation != self._situation
        self._situation = situation
        if glance.episode:
            self._follow(glance.episode, machines)

    def view(self, now: float) -> dict[str, Any]:
        """For the page."""
        actuator, policy = self._last('actuator'), self._last('policy')
        episode = policy.episode or self._last('monitor').episode
        recent = (
            list(enumerate(episode.labels, episode.steps - len(episode.labels))) if episode else []
        )
        orders = self._offered(now)
        return {
            'lost': self._lost(now),
            'has_robot': bool(actuator.mode),
            'heard': bool(self._heard),
            'status': self._status(),
            'skill': actuator.skill,
            'steps': episode and episode.steps,
            'job': policy.job,
            'standings': self._standings,
            'recent': recent[: -_RECENT - 1 : -1],
            'detectors': [each.model_dump() for each in self._last('labeler').detectors],
            'problems': [problem for its, _ in self._heard.values() for problem in its.problems],
            'may_move': self._may_move,
            'orders': [
                [order, _CAPTIONS.get(order) or order.removeprefix(SKILL), offered]
                for order, offered in orders.items()
            ],
            'ticket': [self._changes, self._orders, now - now % BEAT_SECONDS],
        }

    def grant(self, order: str, ticket: object, now: float) -> None:
        """Raise a `RefusedError` unless the order may be sent. A stop always may."""
        if order not in STOPS:
            if not self._may_move:
                raise RefusedError('this page can only stop the robot; see --allow-motion')
            match ticket:
                case [self._changes, self._orders, float() | int() as shown] if (
                    0 <= now - shown < TICKET_SECONDS
                ):
                    if not self._offered(now).get(order):
                        raise RefusedError('that cannot be done now')
                case _:
                    raise RefusedError('the page was out of date; look again, then repeat it')
        self._orders, self._ordered_at = self._orders + 1, now

    def line_for(self, order: str) -> str:
        """What to tell the teacher. A skill may be called like a command, or like a number."""
        if not order.startswith(SKILL):
            return order
        skills, name = list(self._last('policy').skills), order.removeprefix(SKILL)
        wanted = Command('skill', number := skills.index(name))
        for line in f'do {name}', name, str(number):
            if parse_command(line, skills) == wanted:
                return line
        raise RefusedError(f'the teacher would take {name!r} for another skill; rename it')

    def _last(self, node: str) -> Glance:
        return self._heard.get(node, (_NOTHING,))[0]

    def _status(self) -> str:
        """The actuator's words, unless it is the operator who is being waited for."""
        actuator, policy = self._last('actuator'), self._last('policy')
        if actuator.mode == Mode.PAUSED.name:
            return 'paused: an operator asked for it; resuming goes on with the episode'
        if policy.awaits and actuator.mode == Mode.CHOOSING.name:
            return f'enabled: {_QUESTIONS[policy.awaits]}'
        return actuator.status

    def _lost(self, now: float) -> str:
        if not self._heard:
            return (
                f'Waiting for a graph in {self._namespace}. If one is running, check --namespace, '
                '--discovery and ROS_DOMAIN_ID.'
            )
        if not self.publishers:
            return f'The graph in {self._namespace} has gone.'
        silent = {
            node: now - at for node, (_, at) in self._heard.items() if now - at > SILENT_SECONDS
        }
        if not silent:
            return ''
        who = (
            'the graph' if len(silent) == len(self._heard) else f'the {" and ".join(silent)} node'
        )
        return f'No word from {who} for {min(silent.values()):.0f} s: it is busy, or gone.'

    def _offered(self, now: float) -> dict[str, bool]:
        """The orders that this graph has, each with whether it can be given now."""
        actuator, policy = self._last('actuator'), self._last('policy')
        if not (self._may_move and actuator.mode):
            return {}
        disabled, paused, awaiting, choosing = (
            actuator.mode == mode.name
            for mode in (Mode.DISABLED, Mode.PAUSED, Mode.AWAITING_RESET, Mode.CHOOSING)
        )
        choosing &= policy.awaits == 'skill'
        judging = choosing or policy.awaits == 'verdict'
        orders = {'enable': disabled, 'resume': paused}
        orders['confirm_reset' if policy.job is None else 'run'] = awaiting
        if policy.skills:
            orders |= {'success': judging, 'failure': judging}
        if policy.job is None:
            orders['discard'] = disabled or paused or awaiting or judging
        orders |= {SKILL + name: choosing and allowed for name, allowed in policy.skills.items()}
        ready = not self._lost(now) and now - self._ordered_at >= REST_SECONDS
        return {order: ready and offered for order, offered in orders.items()}

    def _follow(self, episode: EpisodeGlance, machines: Sequence[RewardMachine]) -> None:
        """How the episode stands with each machine of the page, where that can be told."""
        standings: dict[str, tuple[int | str, str]] = {}
        self._prints = {each: self._prints.get(each) or fingerprint(each) for each in machines}
        for machine, its in self._prints.items():
            standing: Standing | None = episode.standing if its == episode.machine else None
            if standing is None and len(episode.labels) == episode.steps:
                standing = machine.progress.start
                for label in episode.labels:
                    standing = machine.progress.after(standing, as_label(label))
            if standing is not None and standing.state < len(machine):
                worded = is_wordy(machine) and machine.progress.is_a_task
                words = machine.progress.status(standing).brief if worded else ''
                standings[its] = 'end' if standing.ended else standing.state, words
        self._standings = standings


_NOTHING = Glance()
