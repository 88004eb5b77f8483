"""The `actions` section of the detector file."""

from contextlib import nullcontext
from pathlib import Path

import pytest

from bag_making import detector_file
from rm_learning.errors import InputError
from rm_learning.labeling.robot_file import load_robot, refuse_forbidden_goals
from rm_learning.robot.skills import Actions

REGIONS = """\
propositions:
  lab: {topic: pose, within: {center: [1, 2], radius: 1, frame: odom}}
  hall: {topic: pose, within: {polygon: [[0, 0], [4, 0], [4, 2], [0, 2]], frame: map}}
  vague: {topic: pose, within: {center: [1, 2], radius: 1}}
"""


def load(text):
    return load_robot(detector_file(REGIONS + text))


def test_goals_take_their_place_and_frame_from_regions_and_come_before_twists():
    file, actions = load(
        'actions:\n  twists: {on: {linear: 1, seconds: 1}}\n'
        '  goals: {a: lab, b: hall, 3: [5, 6], d: {region: vague, at: [1, 1], degrees: 90}}'
    )
    assert actions.names == ('a', 'b', '3', 'd', 'on')
    assert [(goal.at, goal.frame) for goal in actions.goals.values()] == [
        ((1, 2), 'odom'), ((2, 1), 'map'), ((5, 6), 'map'), ((1, 1), 'map'),
    ]  # fmt: skip
    assert file.step.every == 'action'
    assert actions.reset.confirm


@pytest.mark.parametrize(
    ('text', 'cause'),
    [
        ('', 'a robot needs actions'),
        ('actions: {}', 'give goals, twists or skills'),
        ('actions: {gaols: {}}', ":5: actions.gaols: unknown key; did you mean 'goals'"),
        ('actions: {goals: {a: lba}}', 'no region'),
        ('actions: {goals: {a: vague}}', 'state the frame'),
        ('actions: {goals: {a: {region: lab, frame: map}}}', 'state the frame'),
        ('actions: {goals: {a: {degrees: 1}}}', 'give region'),
        ('actions: {goals: {a: [1, .nan]}}', 'finite'),
        ('actions: {twists: {a: {linear: 1}}}', 'seconds: is missing'),
        ('actions: {twists: {a: {seconds: 600}}}', 'less than or equal to 60'),
        ('actions: {goals: {a: lab}, twists: {a: {seconds: 1}}}', 'names two actions'),
        ('actions: {goals: {dock: lab}, reset: {goal: dok}}', "did you mean 'dock'"),
        ('actions: {goals: {a: lab}, failed: hall}', 'already in use'),
        ('actions: {goals: {a: lab}}\nreward: {file: x.yaml}', 'needs a topic or a proposition'),
    ],
)
def test_a_doubtful_section_is_refused(text, cause):
    with pytest.raises(InputError, match=cause):
        load(text)


def test_a_skill_is_expanded_over_a_list_or_a_map():
    go = {
        'service': 'go/$each',
        'type': 'a/B',
        'fields': {'to': ['$each']},
        'requires': 'at_$each',
    }
    actions = Actions.model_validate(
        {'skills': {'go': go | {'each': ['lab', 2]}, 'fly': go | {'each': {'up': {'z': 1}}}}}
    )
    assert actions.names == ('go_lab', 'go_2', 'fly_up')
    assert [skill.fields['to'] for skill in actions.calls.values()] == [['lab'], [2], [{'z': 1}]]
    assert (actions.calls['fly_up'].service, actions.preconditions[0]) == ('go/up', 'at_lab')


@pytest.mark.parametrize(
    ('never', 'refused'),
    [('stairs', True), ('edge', True), ('stairs & wet', False), ('wet', False), ('lab', False)],
)
def test_a_goal_in_a_forbidden_region_is_refused(never, refused):
    Path('robot.yaml').write_text("""
        propositions:
          stairs: {topic: pose, within: {polygon: [[0, 0], [2, 0], [2, 2], [0, 2]], frame: map}}
          lab: {topic: pose, within: {center: [9, 9], radius: 1, frame: map}}
          wet: {topic: wet}
          edge: {when: stairs | wet}
        actions: {goals: {top: [1, 1]}}
    """)
    with pytest.raises(InputError, match='top: it lies in') if refused else nullcontext():
        refuse_forbidden_goals(*load_robot('robot.yaml'), never)
