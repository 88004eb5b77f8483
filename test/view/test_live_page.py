"""The live page of files, in a browser."""

import signal
from pathlib import Path

from bag_making import detector_file, write_mcap
from rm_learning import RewardMachine, Trace, save_traces
from serving import Served, expect


def test_marking_bags_changes_the_machine_and_the_outcomes_file(page):
    for number, word in enumerate(['xaxy', 'yyax', 'axyx', 'yxxa', 'xxy', 'yxyx']):
        write_mcap(f'bags/{number}.mcap', [(t, '/e', letter) for t, letter in enumerate(word)])
    (file := Path('o.yaml')).write_text('# Mine\n')
    with Served(
        'bags', '--detectors', detector_file('names: {topic: /e}'), '--outcomes', file
    ) as s:
        page.goto(s.url)
        expect(page.locator('#task')).to_contain_text('No machine yet')
        for number in range(6):
            word = 'success' if number < 4 else 'failure'
            page.get_by_label(f'{number}.mcap is a {word}').dblclick()
        expect(page.locator('#kinds')).to_contain_text('Failures 2')
        expect(page.locator('.mark[aria-pressed=true]')).to_have_count(6)
        expect(page.locator('#task li').first).to_have_text('a')
        expect(page.locator('#hypotheses')).to_contain_text('states')
        assert file.read_text().startswith('# Mine\n0.mcap: success\n')

        file.write_text('0.mcap: perhaps\n')
        expect(page.locator('#alarm')).to_contain_text("'perhaps' is no outcome")
        page.get_by_label('1.mcap is a failure').click()
        expect(page.locator('#answer')).to_contain_text('Not saved')
        assert file.read_text() == '0.mcap: perhaps\n'


def test_a_growing_run_is_followed_and_a_lost_server_shows(page):
    RewardMachine.from_formula('F a').save('run/machine.json')
    save_traces([Trace.of('b', [0])], 'run/traces.jsonl')
    with Served('run') as served:
        page.goto(served.url)
        expect(page.locator('#standing')).to_have_text('still needs a')
        Path('run/episode.jsonl').write_text('{"episode":1,"labels":[["a"]],"rewards":[0]}\n')
        RewardMachine.from_formula('F(a & X F c)').save('run/machine.json')
        expect(page.locator('#standing')).to_have_text('still needs c')
        expect(page.locator('#rows li').first).to_contain_text('under way')
        expect(page.locator('#hypotheses li')).to_have_count(2)

        served.process.send_signal(signal.SIGSTOP)
        try:
            expect(page.locator('#link')).to_have_text('no connection')
        finally:
            served.process.send_signal(signal.SIGCONT)
        expect(page.locator('#link')).to_have_text('live')
    expect(page.locator('#alarm')).to_contain_text('is lost')
