"""A page says of each episode what the machine itself says."""

import base64
import json
import zlib

from hypothesis import given
from hypothesis import strategies as st

from machine_strategies import machines
from rm_learning import RewardMachine, Trace
from rm_learning.view.web import document
from rm_learning.view.web.content import Content, Episode, TitledMachine


def shown(machine, traces):
    episodes = [Episode(str(at), trace) for at, trace in enumerate(traces)]
    content = Content('', machines=[TitledMachine('', machine)], episodes=episodes)
    return json.loads(document.Composer().document(content))


@given(machines(), st.lists(st.sets(st.sampled_from('abcd')), max_size=12))
def test_each_step_has_the_state_reward_and_needs_that_the_machine_gives(machine, labels):
    trace = Trace.of(labels, [0] * len(labels))
    page = shown(machine, [trace])
    (judgement,), moves = page['episodes'][0]['by'], page['machines'][0]['moves']
    walk = [moves[n] for n in json.loads(zlib.decompress(base64.b64decode(judgement['moves'])))]
    assert tuple(move[2] for move in walk[1:]) == machine.run(labels)
    assert judgement['mispaid'] == machine.first_misfit(trace)
    for steps, (_, state, _, words, _) in enumerate(walk):
        assert state in ('end', machine.state_after(trace.labels[:steps]))
        told = machine.explain(labels[:steps])
        assert told.status == 'spoilt' or words == told.brief
    if machine.progress.is_a_task:
        assert judgement['told'] == told.text().partition(' (done')[0]


def test_actions_of_a_box_are_shortened():
    trace = Trace((frozenset(),), actions=((0.123456, -1.0, 0.0, 25.25, 7.0),))
    steps = shown(RewardMachine(), [trace])['episodes'][0]['steps']
    assert json.loads(zlib.decompress(base64.b64decode(steps)))['actions'] == [
        '(0.12, -1, 0, 25, \u2026)'
    ]


def test_many_episodes_are_thinned_with_a_note_and_keep_their_misfits(monkeypatch):
    monkeypatch.setattr(document, 'MAX_EPISODE_BYTES', 100_000)
    traces = [Trace.of('a', [at != 7]) for at in range(1000)]
    page = shown(RewardMachine.from_formula('F a'), traces)
    names = {episode['name'] for episode in page['episodes']}
    assert {'7', '999'} < names
    assert f'{len(names)} of the 1,000 episodes' in page['thinned']
    assert len(json.dumps(page['episodes'], separators=',:')) < 101_000
    assert page['machines'][0]['edges'][0]['episodes'] == 1000
