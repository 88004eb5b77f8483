"""Reports, in a browser."""

import re
from pathlib import Path

import pytest

from rm_learning import Trace, save_traces
from serving import expect

STORED = Path(__file__).parents[1] / 'stored' / 'v1'
HOSTILE = '</script><img src=x onerror=document.title=1> & "$script" <!--'


@pytest.fixture
def report(cli, page):
    def show(*arguments):
        done = cli('report', *arguments)
        assert done.returncode == 0, done.stderr
        page.goto(Path('report.html').absolute().as_uri())

    return show


def fits_a_phone(page):
    page.set_viewport_size({'width': 360, 'height': 700})
    page.wait_for_function('() => document.documentElement.scrollWidth <= 360')
    return True


def errands():
    good, bad = ['beep', 'pick', 'beep', 'scan', 'place'], ['pick', 'place', 'beep']
    traces = [Trace.of(good, success=True)] * 12 + [Trace.of(bad, success=False)] * 4
    save_traces([*traces, Trace.of(['scan'], success=True)], 'runs.jsonl')
    return 'runs.jsonl', '--machine', 'F(pick & X F(scan & X F place))'


def test_moving_along_an_episode_lights_the_state_and_says_what_is_needed(report, page):
    report(*errands())
    expect(page.locator('#task')).to_have_text('pick, then scan, then place')
    expect(page.locator('#standing')).to_have_text('succeeded at step 4')
    lanes = page.locator('#lane-plot .u-over')
    box = lanes.bounding_box()
    lanes.hover(position={'x': box['width'] * 0.3, 'y': 10})
    expect(page.locator('#moment')).to_have_text('Step 1: pick')
    expect(page.locator('#standing')).to_have_text('still needs scan, then place')
    expect(page.locator('.state.lit text')).to_contain_text('after pick')

    page.mouse.move(box['x'] + box['width'] * 0.62, box['y'] + 10)
    page.mouse.down()
    page.mouse.move(box['x'] + box['width'] * 0.98, box['y'] + 10, steps=4)
    page.mouse.up()
    lanes.hover(position={'x': box['width'] * 0.3, 'y': 10})
    expect(page.locator('#moment')).to_have_text('Step 3: scan')
    assert fits_a_phone(page)


def test_episodes_are_filtered_by_verdict_misfit_name_and_edge(report, page):
    report(*errands())
    count = page.locator('#count')
    expect(page.locator('#episode-pages')).to_contain_text('page 1 of 3')
    page.get_by_role('button', name='Failures 4').click()
    expect(count).to_have_text('4 of 17')
    page.get_by_role('button', name='Misfits 1').click()
    page.locator('.row').click()
    expect(page.locator('#misfit')).to_contain_text('marked a success')
    page.get_by_role('button', name='All 17').click()
    page.locator('.arrow text', has_text='scan').click()
    expect(count).to_have_text('12 of 17')
    page.get_by_label('Find by name').fill(':1')
    expect(count).to_have_text('4 of 17')
    page.get_by_label('Find by name').fill('x')
    expect(page.locator('#rows')).to_have_text('No episode fits these filters.')


def test_it_works_by_keyboard(report, page):
    report(*errands())

    def tab_to(selector):
        for _ in range(60):
            page.keyboard.press('Tab')
            if page.locator(f'{selector}:focus').count():
                return
        pytest.fail(f'Tab does not reach {selector}')

    tab_to('.arrow')
    page.keyboard.press('Enter')
    expect(page.locator('.arrow[aria-pressed=true]')).to_have_count(1)
    tab_to('#step')
    page.keyboard.press('Home')
    expect(page.locator('.state.lit text')).to_contain_text('start')
    tab_to('#later')
    page.keyboard.press('Enter')
    expect(page.locator('#moment')).to_have_text('Step 1: pick')
    tab_to('.row')
    for _ in range(9):
        page.keyboard.press('ArrowDown')
    expect(page.locator('#episode-name')).to_have_text('runs.jsonl:10')


def test_a_users_text_stays_text(report, page):
    name = '<b onclick=x>&amp;.jsonl'
    save_traces([Trace.of([HOSTILE, 'b'], success=True), Trace.of('b', success=False)] * 4, name)
    report(name)
    expect(page.locator('#title')).to_have_text(name)
    expect(page.locator('#lane-names')).to_contain_text(HOSTILE)
    expect(page.locator('#drawing')).to_contain_text('</script><img src=x')
    assert page.locator('img, [onclick]').count() == 0
    assert fits_a_phone(page)


@pytest.mark.parametrize('method', ['jirp', 'lrm-paper', 'q'])
def test_a_run_of_the_first_release_opens(report, page, method):
    report(STORED / method)
    expect(page.locator('#facts')).to_contain_text(method)
    expect(page.locator('.state.lit')).to_have_count(1)
    expect(page.locator('#charts')).to_contain_text('machine states')
    expect(page.locator('#kinds')).to_contain_text('Misfits 0')


def test_a_sweep_has_its_table_curves_and_machines(cli, report, page):
    cli(
        'sweep',
        '--world=vehicle',
        '--method=q',
        '--seeds=2',
        '--steps=500',
        '--workers=1',
        '--out=s',
    )
    report('s')
    expect(page.locator('#table tr').nth(1)).to_contain_text(re.compile(r'^vehicleq2500'))
    page.get_by_label('Measure').select_option('machine states')
    expect(page.locator('#charts canvas')).to_have_count(1)
    expect(page.locator('#machines option')).to_have_count(2)
    assert fits_a_phone(page)


def test_empty_data_is_said_plainly(report, page):
    Path('run').mkdir()
    Path('run/traces.jsonl').touch()
    report('run')
    for words in 'No machine yet', 'No episode has been stored', 'too little for a curve':
        expect(page.locator('main')).to_contain_text(words)
    save_traces([Trace.of([])], 'run/traces.jsonl')
    report('run')
    expect(page.locator('#timeline')).to_contain_text('Nothing happened')
