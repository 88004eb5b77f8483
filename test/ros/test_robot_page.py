"""The live page of a graph, in a browser."""

import json
from contextlib import suppress
from pathlib import Path

import pytest

import rm_learning
from ros.graph_processes import Graph, wait_until
from serving import Served, expect

pytest.importorskip('rclpy', reason='needs a sourced ROS 2 or the ros extra (x86-64 Linux)')

from std_msgs.msg import Float64, String

from ros.probe import Probe

SAY = {'topic': 'said', 'type': 'std_msgs/String', 'fields': {'data': '$each'}, 'each': ['a', 'b']}
ROBOT = {
    'propositions': {'hot': {'topic': 'heat', 'above': 50}, 'b': {'topic': 'said', 'equals': 'b'}},
    'step': {'settle': 0.1},
    'actions': {'skills': {'say': SAY}, 'reset': {'confirm': False}, 'stop_on': 'hot'},
}


def start(graph, name, *arguments):
    Path('robot.yaml').write_text(json.dumps(ROBOT))
    return graph.run(
        name, '-m', 'rm_learning', 'graph', name, '--detectors=robot.yaml', '--out=run',
        f'--namespace={graph.namespace}', '--set=watchdog=30', *arguments,
    )  # fmt: skip


def press(page, name):
    """Double-click until it is granted: on a busy computer, the page may be out of date."""
    from playwright.sync_api import TimeoutError as NoAnswer

    for _ in range(20):
        button = page.get_by_role('button', name=name, exact=True)
        expect(button).to_be_enabled()
        with suppress(NoAnswer):
            with page.expect_request('**/order?*', timeout=20_000) as request:
                button.dblclick()
            if request.value.response().ok:
                return
    pytest.fail(f'{name} is never granted')


def test_an_operator_teaches_a_run_and_sees_why_the_robot_stops(tmp_path, page):
    with (
        Graph(tmp_path) as graph,
        Probe(graph.namespace) as probe,
        Served('--namespace', graph.namespace, '--allow-motion') as served,
    ):
        page.goto(served.url)
        expect(page.locator('#alarm')).to_contain_text('Waiting for a graph')
        heat, said = probe.publisher(Float64, 'heat', latched=True), probe.listen(String, 'said')
        heat.publish(Float64(data=21.5))
        teach = start(graph, 'teach', '--set=commands=none')
        expect(page.locator('#detectors')).to_contain_text('hotno21.5')
        for name in 'Enable', 'say_a', 'say_b', 'Success':
            press(page, name)
        expect(page.locator('#rows')).to_contain_text('traces.jsonl:1')
        assert [each.data for each in said] == ['a', 'b']
        assert [(t.actions, t.success) for t in rm_learning.load_traces('run')] == [((0, 1), True)]

        press(page, 'Pause')
        expect(page.locator('#status')).to_contain_text('paused')
        press(page, 'Resume')
        heat.publish(Float64(data=80.0))
        expect(page.locator('#status')).to_contain_text('disabled: stop_on came true: hot')

        with Served('--namespace', graph.namespace) as watching:
            heat.publish(Float64(data=20.0))
            probe.insist('enable')
            page.goto(watching.url)
            expect(page.locator('#status')).to_contain_text('enabled')
            assert page.locator('#robot button').count() == 0
            assert watching.ask('/order', {'order': 'disable'}, Origin='null')[0] == 403
            assert probe.call('status').message.startswith('enabled')
            press(page, 'Disable')
            assert '--allow-motion' in watching.ask('/order', {'order': 'enable'})[1]
            assert probe.call('status').message.startswith('disabled')
            teach.terminate()
            expect(page.locator('#link')).to_have_text('no graph')
        assert len(said) == 2


def test_a_monitor_shows_its_state_and_what_is_still_needed(tmp_path, page):
    with (
        Graph(tmp_path) as graph,
        Probe(graph.namespace) as probe,
        Served('--namespace', graph.namespace) as served,
    ):
        heat = probe.publisher(Float64, 'heat', latched=True)
        heat.publish(Float64(data=20.0))
        probe.publisher(String, 'said', latched=True).publish(String(data='a'))
        start(graph, 'monitor', '--machine=F(hot & X F b)')
        page.goto(served.url)
        expect(page.locator('#now')).to_contain_text('still needs hot, then b')
        wait_until(lambda: probe.says('labeler', 'hot: holds') == 'false')
        heat.publish(Float64(data=80.0))
        expect(page.locator('.state.now text')).to_contain_text('after hot')
        expect(page.locator('#now')).to_contain_text('still needs b')
        expect(page.locator('#recent li').first).to_contain_text('hot')
