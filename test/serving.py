"""`rm-learning view` as a process, and requests to it."""

import json
import subprocess
import sys
from http.client import HTTPConnection
from urllib.parse import urlsplit


class Served:
    """Its `url` has the token."""

    def __init__(self, *arguments):
        command = [sys.executable, '-m', 'rm_learning', 'view', *map(str, arguments)]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        self.url = self.process.stdout.readline().split()[-1]
        self.address = urlsplit(self.url)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with self.process:
            self.process.terminate()

    def ask(self, path, body=None, query=None, **headers):
        """The status and the text of the answer."""
        connection = HTTPConnection(self.address.netloc, timeout=120)
        target = f'{path}?{self.address.query if query is None else query}'
        connection.request('POST' if body else 'GET', target, body and json.dumps(body), headers)
        with connection.getresponse() as response:
            answer = response.status, '' if response.status == 101 else response.read().decode()
        connection.close()
        return answer

    def document(self):
        return json.loads(self.ask('/document')[1])


def expect(locator):
    from playwright.sync_api import expect

    return expect(locator)
