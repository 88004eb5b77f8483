"""The preview's advice, once followed, puts right what it names."""

import json
import re
from xml.etree import ElementTree

import pytest

from bag_making import (
    battery,
    detector_file,
    fix,
    goals,
    joints,
    labelled,
    transform,
    write_bag,
    write_mcap,
)
from rm_learning.labeling.bags.preview import summarize
from rm_learning.labeling.bags.timeline import draw_timeline

FLICKER = [False] * 20 + [True, False] * 10 + [False] * 20


def sightings(rule, values):
    bag = write_mcap('a.mcap', [(time / 10, '/t', value) for time, value in enumerate(values)])
    return summarize(labelled(f'propositions: {{p: {json.dumps(rule)}}}', bag).previews)[0]


@pytest.mark.parametrize(
    ('rule', 'values', 'fired'),
    [
        ({}, FLICKER, 1),
        ({}, FLICKER[:40] + [True] * 20 + FLICKER[20:], 1),
        ({}, [True] * 3, 3),
        ({'above': 0}, [1.0, 3.0, 1.0], 1),
        ({'field': 'latitude', 'below': 48}, [fix(48.137151, 0), fix(48.137159, 0)], 1),
        (
            {'field': 'position[0]', 'above': 0.5},
            [joints(elbow=0), joints(claw=1)] * 3 + [joints(claw=0)],
            1,
        ),
        ({'field': 'status_list[].status', 'equals': 4}, [goals(2), goals(4), goals(4, 4)], 2),
    ],
)
def test_following_the_advice_cures_the_problem(rule, values, fired):
    (hint,) = sightings({'topic': '/t', **rule}, values).hints
    key, _, text = re.findall('`(.*?)`', hint)[-1].partition(': ')
    value = text.strip("'") if key in ('field', 'result') else json.loads(text)
    cured = sightings({'topic': '/t', **({} if key == 'result' else rule), key: value}, values)
    assert (cured.hints, cured.fired) == ([], fired)


@pytest.mark.parametrize(
    ('rule', 'values', 'hint'),
    [
        ({'equals': 'chargin'}, ['idle', 'charging'], "did you mean 'charging'"),
        ({'debounce': 1}, FLICKER, 'never lasts 1 s'),
        ({'field': 'percentage', 'below': 20}, [battery(0.9)], '0 to 1: write 0.2'),
        ({'within': {'center': [0, 0], 'radius': 11}}, [fix(0.001, 0)], '100 m outside'),
        ({'field': 'latitude', 'above': 0}, [fix(1, 0, -1)], 'had no fix'),
    ],
)
def test_the_preview_says_why_a_proposition_never_changes(rule, values, hint):
    assert hint in sightings({'topic': '/t', **rule}, values).hints[0]


def test_a_range_has_the_digits_to_choose_a_threshold():
    rule = {'topic': '/t', 'field': 'latitude', 'above': 48.137155}
    assert sightings(rule, [fix(48.137151, 0), fix(48.137159, 0)]).seen == '48.137151 to 48.137159'


def test_the_window_that_is_advised_for_late_rewards_places_them():
    bag = write_bag('run', [(0, '/e', 'a'), (3.2, '/r', 1.0), (4, '/e', 'b')])
    text = 'names: {topic: /e}\nreward: {topic: /r, %s}'
    advice = re.search('`(window.*?)`', labelled(text % '', bag).problems[0])[1]
    result = labelled(text % advice, bag)
    assert (result.traces[0].rewards, result.problems) == ((1, 0), [])
    picture = ElementTree.fromstring(draw_timeline(result.previews))
    marks = {box.get('fill'): int(box.get('x', 0)) for box in picture.findall('.//{*}rect')}
    assert (marks['#d97706'], marks['#1a7f37']) == (720, 0)


def test_the_frames_and_names_that_exist_are_listed(cli):
    link = transform('cart7/odom', 'cart7/base_link', 0, 0)
    bag = write_bag('run', [(0, '/tf', link), (1, '/joints', joints(claw=0))])
    listing = cli('label', bag).stdout
    assert 'frames: cart7/odom -> cart7/base_link' in listing
    assert 'names: claw' in listing
    rule = '{link: base_link, within: {center: [0, 0], radius: 1, frame: odom}}'
    done = cli('label', bag, '--detectors', detector_file(f'propositions: {{home: {rule}}}'))
    assert "did you mean 'cart7/base_link'" in done.stderr


def test_the_timeline_of_a_hundred_bags_has_a_line_for_each():
    for number in range(100):
        write_mcap(f'runs/good/{number}.mcap', [(t, '/e', name) for t, name in enumerate('abc')])
    picture = ElementTree.fromstring(
        draw_timeline(labelled('names: {topic: /e}', 'runs').previews)
    )
    assert int(picture.get('height')) < 2000
    assert {'0.mcap', '99.mcap', '✓'} <= set(picture.itertext())
