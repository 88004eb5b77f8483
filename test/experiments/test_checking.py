import pytest

from rm_learning import check
from toy_envs import Corridor, Shrinking, Treadmill, Unseeded, array_labeler, corridor_labeler


class OldGym(Corridor):
    def step(self, action):
        return super().step(action)[1:]


class OldReset(Corridor):
    def reset(self, **arguments):
        return super().reset(**arguments)[0]


@pytest.mark.parametrize(
    ('env', 'labeler', 'problem'),
    [
        (Unseeded(), corridor_labeler, 'not repeatable'),
        (Shrinking(), corridor_labeler, "shrink with the step count, use reward='sign'"),
        (Corridor(), lambda o, a, n, i: ['door'] * (n == 4), 'same labels up to step'),
        (Corridor(), lambda *_: None, 'never returned a proposition'),
        (Corridor(), lambda observation: [], 'a labeler takes (observation, action'),
        (Corridor(), lambda o, a, n, info: info['key'], 'raised KeyError'),
        (OldGym(), corridor_labeler, 'step must return'),
        (OldReset(), corridor_labeler, 'reset must return'),
        ('Pendulum-v1', corridor_labeler, 'jirp-deep'),
    ],
)
def test_each_fault_is_explained(env, labeler, problem):
    report = check(env, labeler)
    assert not report.ok
    assert problem in str(report)


def test_sound_environments_pass():
    assert check('office-1').ok
    assert check(Shrinking(), corridor_labeler, reward='sign').ok


def test_notes_point_out_useless_propositions_and_endless_episodes():
    notes = str(check(Treadmill(), array_labeler, steps=50))
    assert 'always true' in notes
    assert 'episode_limit' in notes
