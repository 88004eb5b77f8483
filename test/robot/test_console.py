"""No order from the live page moves the robot unasked."""

import pytest

from rm_learning.robot.console import Console
from rm_learning.robot.glance import EpisodeGlance, Glance
from rm_learning.robot.lesson import parse_command
from rm_learning.robot.supervisor import RefusedError

SKILLS = {'go': True, 'do_go': True, 'stop': True, '0': True, 'barred': False}


def hear(console, now, mode='CHOOSING', steps=0):
    console.publishers, episode = 2, EpisodeGlance(steps=steps, labels=[])
    console.hear(Glance(node='actuator', mode=mode), now)
    console.hear(Glance(node='policy', skills=SKILLS, awaits='skill', episode=episode), now)
    return console.view(now)['ticket']


def refusal(console, *arguments):
    with pytest.raises(RefusedError) as refused:
        console.grant(*arguments)
    return str(refused.value)


def test_without_the_flag_only_stops_are_granted():
    ticket = hear(console := Console('/', may_move=False), 10, 'DISABLED')
    assert console.view(10)['orders'] == []
    for order in 'enable', 'resume', 'confirm_reset', 'discard', 'run', 'success', 'skill go':
        assert '--allow-motion' in refusal(console, order, ticket, 10)
    for stop in 'pause', 'disable':
        console.grant(stop, None, 1000)


def test_a_double_click_gives_one_order_even_if_the_skill_is_over_by_then():
    ticket = hear(console := Console('/', True), 10)
    console.grant('skill go', ticket, 10)
    assert 'out of date' in refusal(console, 'skill go', ticket, 10.1)
    assert 'not be done now' in refusal(console, 'skill go', hear(console, 10.3, steps=1), 10.3)
    console.grant('skill go', hear(console, 11, steps=1), 11)


@pytest.mark.parametrize('meanwhile', ['time passes', 'a fault', 'a stop', 'silence'])
def test_an_order_from_a_stale_page_is_refused(meanwhile):
    ticket, now = hear(console := Console('/', True), 10, 'DISABLED'), 10.9
    if meanwhile == 'time passes':
        hear(console, now := 13, 'DISABLED')
    elif meanwhile == 'a fault':
        hear(console, 10.1, 'ACTING'), hear(console, 10.2, 'DISABLED')
    elif meanwhile == 'a stop':
        console.grant('disable', None, 10.1)
    else:
        assert 'No word from the graph' in console.view(now := 11.5)['lost']
    assert refusal(console, 'enable', ticket, now)
    console.grant('enable', hear(console, 20, 'DISABLED'), 20)


def test_only_what_the_robot_waits_for_is_granted():
    console = Console('/', True)
    for mode, order in ('PAUSED', 'skill go'), ('CHOOSING', 'skill barred'), ('CHOOSING', 'quit'):
        assert 'not be done now' in refusal(console, order, hear(console, 10, mode), 10)


def test_a_skill_that_is_named_like_something_else_is_still_the_one_sent():
    hear(console := Console('/', True), 10)
    for number, name in enumerate(SKILLS):
        assert parse_command(console.line_for(f'skill {name}'), [*SKILLS]) == ('skill', number)
