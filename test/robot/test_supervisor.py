"""The supervisor, with made-up time, beside a labeler and a policy that answer at once."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rm_learning.robot.lifecycle import TRANSITIONS, WORKING, Mode, Trigger
from rm_learning.robot.protocol import ActionMessage, HealthMessage, StateMessage
from rm_learning.robot.skills import Actions
from rm_learning.robot.supervisor import RefusedError, Situation, Supervisor

TICK = 0.02
GOALS = {name: {'at': [number, 0]} for number, name in enumerate(['home', 'a', 'b'])}
SPIN = {'spin': {'angular': 1, 'seconds': 1}}
HOME, A, B, TWIST = range(4)
REQUESTS = ('enable', 'disable', 'pause', 'resume', 'discard', 'confirm_reset')


class Bench:
    def __init__(self, action=A, deployed=False, **actions):
        actions = {'goals': GOALS, 'twists': SPIN, 'reset': {'confirm': False}, **actions}
        self.supervisor = Supervisor(Actions.model_validate(actions), 1.0, deployed)
        self.action, self.now, self.sequence = action, 0.0, 0
        self.asked, self.motions = [], []
        self.mend()
        self.wait(TICK)

    def mend(self):
        self.health = {'labeler': {}, 'policy': {}}
        self.situation, self.sticky, self.terminal = {}, False, False

    def place(self, run='run'):
        return {'version': 1, 'run': run, 'sequence': self.sequence, 'episode': 0, 'step': 0}

    def wait(self, seconds):
        supervisor = self.supervisor
        for _ in range(round(seconds / TICK)):
            self.now += TICK
            for node, fields in self.health.items():
                health = HealthMessage(**{**self.place(), **fields}, node=node)
                supervisor.hear_health(health, self.now)
            moving = self.sticky or bool(supervisor.motion)
            supervisor.tick(Situation(self.now, self.now, moving, **self.situation))
            if supervisor.motion and supervisor.motion not in self.motions[-1:]:
                self.motions.append(supervisor.motion)
            while supervisor.requests:
                self.answer(supervisor.requests.pop(0))

    def answer(self, request):
        self.asked += [request] * (request.kind != 'reset')
        if request.kind in ('start', 'step', 'discard'):
            self.sequence += 1
            fields = {'terminated': self.terminal and request.kind == 'step'}
            state = StateMessage(**self.place(), kind=request.kind, request=request.id, **fields)
            self.supervisor.hear_state(state)
            self.supervisor.hear_action(ActionMessage(**self.place(), action=self.action))

    def drive(self):
        self.supervisor.enable()
        self.wait(0.1)
        assert self.supervisor.motion
        return self

    def end_goal(self, succeeded, after=0.0):
        self.wait(after)
        self.supervisor.hear_result(self.supervisor.motion, succeeded)
        self.wait(0.1)

    @property
    def steps(self):
        return [request for request in self.asked if request.kind == 'step']


def freeze(bench):
    bench.now += 0.8


FAULTS = {
    'silent labeler': lambda bench: bench.health.pop('labeler', None),
    'silent policy': lambda bench: bench.health.pop('policy', None),
    'stale detector': lambda bench: bench.health.update(labeler={'problem': 'odom is silent'}),
    'stop_on': lambda bench: bench.health.update(labeler={'alarm': 'bumped'}),
    'second run': lambda bench: bench.health.update(policy={'run': 'other'}),
    'no clock': lambda bench: bench.situation.update(problem='no clock'),
    'reported': lambda bench: bench.supervisor.fault('the goal was lost'),
    'end of the run': lambda bench: bench.supervisor.finish(),
}
PROGRESS = {
    'mend': Bench.mend,
    'wait': lambda bench: bench.wait(0.3),
    'arrive': lambda bench: bench.end_goal(True),
    'abort': lambda bench: bench.end_goal(False),
    'last step': lambda bench: setattr(bench, 'terminal', True),
    'slow to stop': lambda bench: setattr(bench, 'sticky', True),
    'ending': lambda bench: bench.health.update(labeler={'ending': True}),
    'no base': lambda bench: bench.situation.update(hindrance='no base'),
    'freeze': freeze,
    'stray action': lambda bench: bench.supervisor.hear_action(
        ActionMessage(**bench.place('old'), action=A)
    ),
    'stray state': lambda bench: bench.supervisor.hear_state(
        StateMessage(**bench.place(), kind='start', request='old')
    ),
}
EVENTS = st.sampled_from([*REQUESTS, *FAULTS, *PROGRESS, *['enable', 'mend', 'wait'] * 5])
RESETS = st.fixed_dictionaries({'goal': st.sampled_from([None, 'home']), 'confirm': st.booleans()})


@given(st.lists(EVENTS, min_size=10, max_size=40), RESETS, st.sampled_from([A, TWIST]))
def test_nothing_moves_without_enable_and_every_fault_stops_the_robot(events, reset, action):
    bench = Bench(action, reset=reset)
    supervisor, enabled, paused = bench.supervisor, False, False
    for event in events:
        before = len(bench.motions)
        if event in REQUESTS:
            try:
                getattr(supervisor, event)()
            except RefusedError:
                continue
            paused = event == 'pause' or (paused and enabled and event in ('enable', 'discard'))
            enabled = event == 'enable' or (enabled and event != 'disable')
        elif event in FAULTS:
            FAULTS[event](bench)
            bench.wait(1.1 if 'silent' in event else TICK)
            enabled, before = False, len(bench.motions)
        else:
            PROGRESS[event](bench)
        if not enabled or paused:
            assert supervisor.motion is None
        bench.wait(TICK)
        if not enabled or paused:
            assert (supervisor.motion, len(bench.motions)) == (None, before)
        enabled &= supervisor.mode is not Mode.DISABLED


def test_only_enable_leaves_disabled_and_every_mode_can_be_stopped():
    assert {t for mode, t in TRANSITIONS if mode is Mode.DISABLED} == {
        Trigger.ENABLE,
        Trigger.FINISH,
    }
    assert {TRANSITIONS[mode, Trigger.STOP] for mode in WORKING} == {Mode.DISABLED}
    assert {to for (mode, _), to in TRANSITIONS.items() if mode is Mode.FINISHED} == {
        Mode.FINISHED
    }


@pytest.mark.parametrize('fault', [*FAULTS.values(), freeze], ids=[*FAULTS, 'frozen'])
def test_a_fault_that_passes_does_not_restart_the_robot(fault):
    bench = Bench().drive()
    fault(bench)
    bench.wait(1.1)
    bench.mend()
    bench.wait(5)
    assert (bench.supervisor.motion, len(bench.motions)) == (None, 1)
    assert bench.supervisor.status().startswith('disabled')


def test_each_episode_waits_for_its_confirmation():
    bench = Bench(reset={'goal': 'home'}).drive()
    bench.end_goal(True, after=2)
    bench.situation['hindrance'] = "another client's goal"  # The operator may drive it now.
    bench.wait(5)
    assert (bench.supervisor.mode, bench.supervisor.motion) == (Mode.AWAITING_RESET, None)
    with pytest.raises(RefusedError, match='another client'):
        bench.supervisor.confirm_reset()
    bench.mend()
    bench.wait(TICK)
    bench.supervisor.confirm_reset()
    bench.wait(0.1)
    assert [motion.skill for motion in bench.motions] == ['home', 'a']


def test_a_pause_does_not_use_up_a_twist():
    bench = Bench(TWIST).drive()
    bench.wait(0.5)
    bench.supervisor.pause()
    bench.wait(10)
    bench.supervisor.resume()
    bench.wait(0.3)
    assert (len(bench.motions), bench.steps) == (2, [])
    bench.wait(0.3)
    assert [(step.action, step.failed) for step in bench.steps] == [(TWIST, False)]


def test_no_motion_begins_until_the_last_has_ended():
    bench = Bench(timeout=2).drive()
    bench.sticky = True
    bench.wait(4)
    assert (bench.supervisor.motion, bench.steps) == (None, [])
    bench.supervisor.disable()
    with pytest.raises(RefusedError, match='may still be moving'):
        bench.supervisor.enable()


def test_a_goal_that_times_out_has_failed():
    bench = Bench(timeout=2).drive()
    bench.wait(2.1)
    assert [step.failed for step in bench.steps] == [True]


@pytest.mark.parametrize('news', [{'ending': True}, {'alarm': 'bumped'}], ids=str)
def test_an_ending_or_an_alarm_cuts_an_action_short_and_keeps_its_step(news):
    bench = Bench().drive()
    bench.terminal, bench.health['labeler'] = True, news
    bench.wait(TICK)
    assert bench.supervisor.motion is None
    bench.health['labeler'] = {}
    bench.wait(0.2)
    assert [(step.action, step.interrupted, step.failed) for step in bench.steps] == [
        (A, True, False)
    ]
    assert (bench.supervisor.mode is Mode.DISABLED) == ('alarm' in news)


@pytest.mark.parametrize('failures', [2, 3])
def test_a_failed_reset_is_tried_three_times(failures):
    bench = Bench(reset={'goal': 'home', 'confirm': False}).drive()
    for _ in range(failures):
        bench.end_goal(False)
        bench.wait(1.1)
    assert [motion.skill for motion in bench.motions] == ['home'] * 3
    assert ('reset failed 3 times' in bench.supervisor.status()) == (failures == 3)


@pytest.mark.parametrize(('actions', 'aborts'), [([A, B, HOME], 3), ([A] * 20, 16)])
def test_goals_that_keep_aborting_at_once_are_a_fault_and_are_discarded(actions, aborts):
    bench = Bench(actions[0]).drive()
    for bench.action in [*actions[1:], A][:aborts]:
        assert bench.supervisor.mode is Mode.ACTING
        bench.end_goal(False)
    assert f'disabled: {aborts} goals in a row aborted at once' in bench.supervisor.status()
    assert all(step.on_trial for step in bench.steps)
    assert [request.kind for request in bench.asked[-2:]] == ['discard', 'end']


def test_goals_that_abort_on_the_way_or_between_successes_are_learnt_from():
    bench = Bench().drive()
    for round_number in range(20):
        bench.end_goal(False)
        bench.end_goal(round_number % 2 == 0, after=2)
    assert len(bench.steps) == 40
    assert bench.supervisor.mode is Mode.ACTING


def test_a_deployed_robot_waits_for_a_job_and_asks_nobody_to_confirm():
    bench = Bench(deployed=True, reset={})
    assert bench.supervisor.enable() == 'enabled'
    bench.wait(1)
    assert bench.supervisor.status() == 'enabled: waiting for a job'
    assert bench.motions == []
