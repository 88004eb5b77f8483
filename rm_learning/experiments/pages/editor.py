"""Make a live page's document anew whenever what it shows has changed."""

import time
from pathlib import Path

from rm_learning.experiments.pages.edition import Edition
from rm_learning.experiments.pages.judged import Judged
from rm_learning.experiments.pages.opening import open_subject
from rm_learning.experiments.pages.run import OWN_MACHINE, RunPage
from rm_learning.experiments.pages.subject import Request, stamp_of
from rm_learning.machine import RewardMachine
from rm_learning.machine.formats.display import describe
from rm_learning.view.web.content import Content, TitledMachine
from rm_learning.view.web.document import Composer

_SHARE, _CREDIT_SECONDS = 0.05, 5
"""Following files takes this share of a core, averaged over about so long."""

_HYPOTHESES = 50


class Editor:
    """Without a path of its own, it shows the folder that a graph names."""

    def __init__(self, request: Request, namespace: str | None) -> None:
        self._request, self._namespace = request, namespace
        self._subject = open_subject(request) if namespace is None else None
        self._composer = Composer()
        self._in_use: TitledMachine | None = None
        self._folder: Path | None = None
        self._hypotheses: list[str] = []
        self._latest: dict[str, RewardMachine] = {}
        self._stamp: object = None
        self._made_of: object = None
        self._next_look, self._costs = 0.0, [0.0]

    def hear(self, news: Path | RewardMachine | None) -> None:
        """Take a graph's folder, or the machine that it now uses."""
        if isinstance(news, RewardMachine):
            self._in_use = TitledMachine(OWN_MACHINE, news)
        elif self._namespace is not None and news != self._folder:
            if news and self._folder:
                self._in_use, self._hypotheses, self._latest = None, [], {}
            self._folder, self._subject, self._next_look = news, None, 0.0
            if news and news.is_dir():
                self._subject = RunPage(self._request._replace(path=news))

    def next_edition(self) -> Edition | None:
        """None while nothing has changed. After an error, too, it waits for a change."""
        subject, began = self._subject, time.process_time()
        judged = subject if isinstance(subject, Judged) else None
        if subject and time.monotonic() >= self._next_look:
            self._stamp = subject.stamp()
            self._rest_after(time.process_time() - began)
            began = time.process_time()
        marks = judged and stamp_of([judged.outcomes])
        made_of = self._stamp, marks, self._in_use, self._folder
        if made_of == self._made_of:
            return None
        self._made_of = made_of
        if judged:
            judged.in_use = self._in_use
        content = subject.content() if subject else self._without_folder()
        self._note_hypotheses(content)
        edition = Edition(
            self._composer.document(content).encode(),
            [each.machine for each in content.machines] if judged or not subject else [],
            judged.marker() if judged else None,
            marks,
        )
        # The lesser of two costs, since one may include importing or compiling.
        self._costs = [self._costs[-1], time.process_time() - began]
        self._rest_after(min(self._costs))
        return edition

    def _rest_after(self, work: float) -> None:
        now = time.monotonic()
        self._next_look = max(min(self._next_look, now), now - _CREDIT_SECONDS) + work / _SHARE

    def _without_folder(self) -> Content:
        elsewhere = f'They are in {self._folder}, on another computer: run this command there.'
        return Content(
            f'/{(self._namespace or "").strip("/")}',
            machines=[self._in_use] if self._in_use else [],
            no_machine='There is no machine yet.',
            no_episodes=elsewhere if self._folder else 'No graph here keeps episodes.',
        )

    def _note_hypotheses(self, content: Content) -> None:
        for title, machine, *_ in content.machines if not content.table else ():
            if self._latest.get(title) != machine:
                self._latest[title], task = machine, '; '.join(machine.sentences)
                line = f'{time.strftime("%H:%M:%S")} {task or "no task"} ({describe(machine)})'
                self._hypotheses = [line, *self._hypotheses[: _HYPOTHESES - 1]]
        content.hypotheses = self._hypotheses
