"""The live page's server obeys only its own page."""

import socket
from pathlib import Path

import psutil
import pytest

from rm_learning import Trace, save_traces
from serving import Served

MARK = {'name': 'runs.jsonl:1', 'verdict': True}
STREAM = {
    'Connection': 'Upgrade', 'Upgrade': 'websocket', 'Sec-WebSocket-Version': '13',
    'Sec-WebSocket-Key': 'AAAAAAAAAAAAAAAAAAAAAA==',
}  # fmt: skip


@pytest.mark.slow
def test_a_request_without_the_token_or_from_elsewhere_changes_nothing():
    save_traces([Trace.of('ab'), Trace.of('b')], 'runs.jsonl')
    with Served('runs.jsonl') as served:
        own, port = f'http://{served.address.netloc}', served.address.port
        processes = [process := psutil.Process(served.process.pid), *process.children()]
        bound = {c.laddr.ip for c in process.net_connections() if c.status == 'LISTEN'}
        assert bound == {'127.0.0.1'}
        strangers = [
            {'query': ''}, {'query': 'token=%C3%A9'}, {'query': served.address.query[:-1]},
            {'Origin': 'http://example.org'}, {'Origin': 'null'}, {'Origin': f'{own}0'},
            {'Host': f'example.org:{port}'},
            {'Host': f'example.org:{port}', 'Origin': f'http://example.org:{port}'},
        ]  # fmt: skip
        requests = [('/', None), ('/document', None), ('/mark', MARK), ('/order', {'order': 'x'})]
        for stranger in strangers:
            assert {served.ask(*request, **stranger)[0] for request in requests} == {403}
            assert served.ask('/stream', **STREAM, **stranger)[0] == 403
        for bad in [1], MARK | {'verdict': 'yes'}, MARK | {'name': '../x'}:
            assert served.ask('/mark', bad)[0] in (400, 409)
        assert [path.name for path in Path().iterdir()] == ['runs.jsonl']

        assert served.ask('/stream', **STREAM, Origin=own)[0] == 101
        assert served.ask('/mark', MARK, Origin=own)[0] == 200
        assert Path('runs.outcomes.csv').read_text() == 'run,success\nruns.jsonl:1,success\n'
    assert served.process.returncode == 0
    assert psutil.wait_procs(processes[-1:], 60)[1] == []


@pytest.mark.parametrize(
    ('arguments', 'cause'),
    [
        ('view nowhere', 'nowhere: No such file'),
        ('view . --allow-motion', 'give its --namespace'),
        ('view . --port {taken}', 'cannot use port'),
        ('report nowhere', 'nowhere: No such file'),
        ('report .', 'holds no bag, trace file or event log'),
        ('report . --out traces.jsonl', 'a file named .html'),
        ('report . --outcomes o.csv', 'o.csv: No such file'),
    ],
)
def test_bad_input_gets_one_message_and_writes_nothing(cli, arguments, cause):
    with socket.create_server(('127.0.0.1', 0)) as taken:
        done = cli(*arguments.format(taken=taken.getsockname()[1]).split())
    assert done.returncode == 1
    assert cause in done.stderr
    assert list(Path().iterdir()) == []
