"""Serve the live page on loopback, to whoever has its token."""

import asyncio
import secrets
import signal
import socket
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from time import monotonic
from typing import Any, Protocol

from aiohttp import web

from rm_learning.errors import InputError
from rm_learning.view.web.content import compact
from rm_learning.view.web.page import html

_LOOK_SECONDS, _BEAT_SECONDS, _ANSWER_SECONDS = 0.025, 0.25, 5.0
_MAX_REQUEST_BYTES = 1 << 16
_HEADERS = {
    'Cache-Control': 'no-store',
    'Content-Security-Policy': "frame-ancestors 'none'",
    'Referrer-Policy': 'same-origin',
    'X-Content-Type-Options': 'nosniff',
}


class Source(Protocol):
    """The page's document. Only `mark` may take any time."""

    @property
    def document(self) -> bytes: ...

    def view(self) -> dict[str, Any]: ...

    def mark(self, name: str, verdict: bool | None) -> None: ...


class Robot(Protocol):
    """A graph that the page watches. No call may take any time."""

    def view(self) -> dict[str, Any]: ...

    def order(self, order: str, ticket: object) -> 'Future[tuple[bool, str]]': ...


def listen(port: int) -> socket.socket:
    """Port 0 is any that is free."""
    try:
        return socket.create_server(('127.0.0.1', port))
    except OSError as error:
        raise InputError(f'cannot use port {port}: {error.strerror}; try another') from error


class Server:
    """Each page is sent the latest view when it can take one, so nothing queues for a slow one."""

    def __init__(self, listener: socket.socket, source: Source, robot: Robot | None) -> None:
        self._listener, self._source, self._robot = listener, source, robot
        self._token, port = secrets.token_urlsafe(24), listener.getsockname()[1]
        self._hosts = {f'{host}:{port}'.removesuffix(':80') for host in ('127.0.0.1', 'localhost')}
        self._saving = ThreadPoolExecutor(1)
        self.url = f'http://127.0.0.1:{port}/?token={self._token}'

    async def run(self, on_ready: Callable[[], None]) -> None:
        """Until a signal ends it."""
        app = web.Application(middlewares=[self._guard], client_max_size=_MAX_REQUEST_BYTES)
        app.add_routes([
            web.get('/', self._page), web.get('/document', self._document),
            web.get('/stream', self._stream), web.post('/mark', self._mark),
            web.post('/order', self._order),
        ])  # fmt: skip
        runner, ended = web.AppRunner(app, access_log=None, shutdown_timeout=0.1), asyncio.Event()
        for number in signal.SIGINT, signal.SIGTERM:
            asyncio.get_running_loop().add_signal_handler(number, ended.set)
        await runner.setup()
        await web.SockSite(runner, self._listener).start()
        on_ready()
        await ended.wait()
        await runner.cleanup()
        self._saving.shutdown()

    @web.middleware
    async def _guard(
        self, request: web.Request, handler: Callable[[web.Request], Awaitable[web.StreamResponse]]
    ) -> web.StreamResponse:
        host = request.headers.get('Host', '')
        if host not in self._hosts:
            raise web.HTTPForbidden(text='Use the address that rm-learning view printed.')
        if request.headers.get('Origin', f'http://{host}') != f'http://{host}':
            raise web.HTTPForbidden(text='Requests from other pages are refused.')
        token = request.query.get('token', '').encode(errors='replace')
        if not secrets.compare_digest(token, self._token.encode()):
            raise web.HTTPForbidden(text='Use the whole address that was printed, with its token.')
        return await handler(request)

    async def _page(self, _: web.Request) -> web.Response:
        return web.Response(text=html(None), content_type='text/html', headers=_HEADERS)

    async def _document(self, _: web.Request) -> web.Response:
        body = self._source.document
        return web.Response(body=body, content_type='application/json', headers=_HEADERS)

    async def _stream(self, request: web.Request) -> web.WebSocketResponse:
        stream = web.WebSocketResponse(compress=False, max_msg_size=_MAX_REQUEST_BYTES)
        await stream.prepare(request)
        sending = asyncio.create_task(self._send_views(stream))
        try:
            async for _ in stream:  # The page says nothing here but that it has gone.
                pass
        finally:
            sending.cancel()
        return stream

    async def _send_views(self, stream: web.WebSocketResponse) -> None:
        sent, next_beat = '', 0.0
        with suppress(ConnectionError):
            while True:
                text = compact(
                    {**self._source.view(), 'robot': self._robot and self._robot.view()}
                )
                if text != sent or monotonic() >= next_beat:
                    sent, next_beat = text, monotonic() + _BEAT_SECONDS
                    await stream.send_str(text)
                await asyncio.sleep(_LOOK_SECONDS)

    async def _mark(self, request: web.Request) -> web.Response:
        match await _body(request):
            case {'name': str(name), 'verdict': True | False | None as verdict}:
                try:
                    await asyncio.wrap_future(
                        self._saving.submit(self._source.mark, name, verdict)
                    )
                except InputError as error:
                    return _answer(False, str(error))
                return _answer(True, '')
        raise web.HTTPBadRequest(text='A mark has a name and a verdict.')

    async def _order(self, request: web.Request) -> web.Response:
        match await _body(request):
            case {'order': str()} if not self._robot:
                return _answer(False, 'this page has no robot; start it with --namespace')
            case {'order': str(order), **rest} if self._robot:
                answer = asyncio.wrap_future(self._robot.order(order, rest.get('ticket')))
                if (await asyncio.wait([answer], timeout=_ANSWER_SECONDS))[0]:
                    return _answer(*answer.result())
                return _answer(False, 'the robot has not answered')
        raise web.HTTPBadRequest(text='An order has a name.')


async def _body(request: web.Request) -> Any:
    try:
        return await request.json()
    except (ValueError, LookupError, RecursionError) as error:
        raise web.HTTPBadRequest(text='That is not JSON.') from error


def _answer(done: bool, text: str) -> web.Response:
    status = 200 if done else 409
    return web.json_response({'done': done, 'text': text}, status=status, headers=_HEADERS)
