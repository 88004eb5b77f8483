"""A robot's recorded run, labelled again."""

import pytest

from bag_making import labelled, pose, told, words, write_mcap
from rm_learning.labeling import label_bags
from rm_learning.robot.protocol import Interface, LabelsMessage, StateMessage

BETTER = """
propositions:
  shelf: {topic: /pose, within: {center: [2, 0], radius: 0.5, frame: map}}
  dock: {topic: /pose, within: {center: [0, 0], radius: 0.5, frame: map}}
  beep: {topic: /beep}
episode: {ends_on: dock}
reward: {topic: /reward}
actions: {goals: {shelf: shelf, dock: dock}}
"""


def recorded(timed):
    """Two episodes of shelf, shelf, dock, with a detector that never saw the shelf."""
    interface = Interface(actions=2, action_names=('shelf', 'dock'), live=True)
    rows = [(t / 2, '/pose', pose(2.0 * (2 <= t / 2 % 20 < 10), 0)) for t in range(80)]
    rows += [(6, '/beep', None), (12.1, '/reward', 1.0), (32.1, '/reward', 1.0)]
    for sequence in range(8):
        episode, step = divmod(sequence, 4)
        place = {'version': 1, 'run': 'r', 'sequence': sequence, 'episode': episode, 'step': step}
        time, last = 20 * episode + 4 * step, step == 3
        state = StateMessage(
            **place,
            kind='step' if step else 'start',
            observation=step,
            action=int(last),
            reward=float(last),
            terminated=last,
            interface=interface,
            time=(1_700_000_000 + time) * 10**9 * timed,
        )
        label = LabelsMessage(**place, label=['failed' if 0 < step < 3 else 'dock'])
        rows += [(time + 0.5, '/state', state.encode()), (time + 0.5, '/labels', label.encode())]
    return write_mcap('run.mcap', sorted(rows, key=lambda row: row[0]))


@pytest.mark.parametrize('timed', [True, False])
def test_a_run_keeps_its_steps_observations_and_actions(timed):
    bag = recorded(timed)
    old, result = label_bags([bag]).traces, labelled(BETTER, bag)
    assert result.problems == []
    assert [words(trace.labels) for trace in result.traces] == [
        ['shelf', 'beep shelf', 'dock'],
        ['shelf', 'shelf', 'dock'],
    ]
    for name in 'observations', 'actions', 'rewards', 'terminated', 'initial_label':
        assert [getattr(t, name) for t in result.traces] == [getattr(t, name) for t in old]


def test_a_new_reward_is_paid_and_what_cannot_change_is_reported():
    text = BETTER.replace('topic: /reward', 'proposition: beep').replace('on: dock', 'on: shelf')
    result = labelled(text + 'observation: [shelf]', recorded(True))
    assert [trace.rewards for trace in result.traces] == [(0, 1, 0), (0, 0, 0)]
    assert told(result, 'keeps its observations')
    assert told(result, 'keeps its episodes')


def test_a_detector_file_that_does_not_apply_is_never_ignored_in_silence():
    result = labelled('names: {topic: /events}', bag := recorded(True))
    assert result.traces == label_bags([bag]).traces
    assert told(result, "none of the detector file's topics")


@pytest.mark.parametrize('ending', ['cut_on: beep', 'timeout: 5', 'ends_on: dock & beep'])
def test_any_other_ending_is_reported(ending):
    result = labelled(BETTER.replace('ends_on: dock', ending), recorded(True))
    assert told(result, f'keeps its episodes, though `{ending.partition(":")[0]}`')
