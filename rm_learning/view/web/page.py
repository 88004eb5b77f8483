"""The page as one HTML file, which loads nothing from elsewhere."""

import base64
import hashlib
from pathlib import Path
from string import Template

_STATIC = Path(__file__).with_name('static')
_STYLES = 'uplot/uPlot.min.css', 'page.css'
_SCRIPTS = 'dom', 'plot', 'curves', 'machine', 'timeline', 'episodes', 'page'
_REPORT, _LIVE = ('report',), ('server', 'robot', 'live')


def html(document: str | None) -> str:
    """A report that holds `document`, or with None the page that asks its server."""
    own = (_read(f'{name}.js') for name in (*_SCRIPTS, *(_REPORT if document else _LIVE)))
    licence = f'/* uPlot is under this licence.\n\n{_read("uplot/LICENSE")}*/'
    script = '\n'.join(["'use strict';", licence, _read('uplot/uPlot.iife.min.js'), *own])
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = f"default-src 'none'; script-src 'sha256-{digest}'; style-src 'unsafe-inline'"
    return Template(_read('page.html')).substitute(
        policy=policy + '; img-src data:' + "; connect-src 'self'" * (not document),
        style='\n'.join(map(_read, _STYLES)),
        document=(document or 'null').replace('<', '\\u003c'),
        script=script,
    )


def _read(name: str) -> str:
    return (_STATIC / name).read_text(encoding='utf-8')
