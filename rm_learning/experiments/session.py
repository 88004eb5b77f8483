"""A run under way, for `train` and the policy node alike: a learner, its curve and its folder."""

import math
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from difflib import get_close_matches
from functools import cache
from itertools import chain, groupby, islice
from operator import itemgetter
from time import monotonic, process_time
from typing import Any

from rm_learning.errors import InputError
from rm_learning.experiments.ending import ending_of
from rm_learning.experiments.eval_env import AnyEvaluator, EnvEvaluator
from rm_learning.experiments.evaluation import Point
from rm_learning.experiments.evidence import PolicyEvidence
from rm_learning.experiments.resuming import Resumption, layout_of
from rm_learning.experiments.run import Run
from rm_learning.experiments.run_folder import RunFolder
from rm_learning.experiments.run_plan import RunPlan
from rm_learning.experiments.settings import CURVE_POINTS, SAMPLED_POINTS, resolve
from rm_learning.experiments.snapshot import Cache, Place, Snapshot, first_snapshot
from rm_learning.experiments.trust import CODE_SETTINGS, refuse_unnamed_code
from rm_learning.files import PathLike
from rm_learning.methods.driver import NEVER, Observer
from rm_learning.policies.contract import Hypothesis, Policy
from rm_learning.policies.history import History
from rm_learning.policies.stored import save_policy
from rm_learning.robot.protocol import Interface

CHECKPOINT_SECONDS = 2.0
_SAVING_SHARE, _SAVING_BYTES_PER_SECOND = 0.025, 500_000


def plan_run(given: Mapping[str, Any], out: PathLike | None, resume: bool, claim: bool) -> RunPlan:
    """Resolve the settings against the folder. Only the process that writes it should `claim`."""
    folder = RunFolder(out) if out else RunFolder.latest(given.get('world')) if resume else None
    if folder is None or not (resume and folder.holds_run()):
        return RunPlan(resolve(given), folder)
    if claim:
        folder.claim(resume=True)
    with _released_on_error(folder):
        stored, interface = folder.read_settings()
        refuse_unnamed_code(stored, [key for key in CODE_SETTINGS if given.get(key) is None])
        settings = resolve(given, stored)
        snapshot = folder.read_snapshot(cache(lambda: first_snapshot(settings)))
        return RunPlan(settings, folder, snapshot, interface)


@contextmanager
def _released_on_error(folder: RunFolder) -> Iterator[None]:
    try:
        yield
    except BaseException:
        folder.release()
        raise


class Session(Observer):
    """Holds a run's driver, and watches it to keep the curve and the folder.

    When the run has settled, `steps` falls to the steps taken and `on_settled` is called.
    """

    def __init__(
        self,
        plan: RunPlan,
        interface: Interface,
        start: Snapshot,
        evaluator: AnyEvaluator | None,
    ) -> None:
        if plan.interface and plan.interface.actions != interface.actions:
            raise InputError(
                f'the run has {plan.interface.actions} actions, this world {interface.actions}'
            )
        if interface.live and plan.settings.eval_env:
            raise InputError('a robot has no second copy to measure on: unset `eval_env`')
        points = SAMPLED_POINTS if isinstance(evaluator, EnvEvaluator) else CURVE_POINTS
        self.settings = settings = plan.settings.filled_in(interface, points)
        self.steps, self._every = settings.steps or 0, settings.eval_every or 1
        self.interface, self._evaluator = interface, evaluator
        self.folder: RunFolder | None = None
        self._next_checkpoint, self._next_save, self._save_cost = math.inf, 0.0, 0.0
        self._clock, self._discards = process_time(), 0
        self._layout, steps = layout_of(settings.method), start.history.steps
        self.on_settled: Callable[[], None] = lambda: None
        self._next_review = _review_after(steps) if settings.until_settled else NEVER
        resumption = Resumption(settings, interface, start)
        self.driver, self.log = resumption.driver, resumption.log
        self.history = self.driver.history
        if plan.stored:
            self.log.resumed_from_step = steps
            self.log.machine_is_right = self.log.witness = self.log.learnt = None
            self.log.settled, self.log.ending = False, ''
            self.log.curve = [  # Without the closing point of a run that goes on.
                point
                for point in self.log.curve
                if point.step <= steps and (point.step % self._every == 0 or steps >= self.steps)
            ]
        resumption.catch_up(self)

    def store_in(self, folder: RunFolder) -> None:
        """Keep the run in a claimed folder from now on."""
        self.folder = folder
        folder.write_settings(self.settings, self.interface)
        self.checkpoint()

    def adopted(self, before: Hypothesis, seconds: float) -> None:
        self.log.inference_seconds += seconds
        if (machine := self.driver.hypothesis.machine) != before.machine:
            self.log.hypotheses.append((self.history.steps, len(machine)))

    def ended(self) -> None:
        if self.driver.live:  # A robot's episodes cannot be had again.
            self.checkpoint()

    def stepped(self) -> int:
        steps = self.history.steps
        if steps >= self._next_review:
            self._review()
        if steps % self._every == 0:
            self._add_point(last=steps >= self.steps)
        if monotonic() >= self._next_checkpoint:
            self.checkpoint()
        return min(self._next_review, (steps // self._every + 1) * self._every)

    def _review(self) -> None:
        """Stop if the machine has kept its size for half the run, and the policy has settled."""
        steps, sizes = self.history.steps, groupby(self.log.hypotheses, itemgetter(1))
        self._next_review = _review_after(steps)
        resized = max((next(same)[0] for _, same in sizes), default=0)
        if steps >= 2 * resized and self._evidence(self.driver.actor.policy()).has_settled():
            self.steps, self.log.settled = steps, True
            self.on_settled()

    def _evidence(self, policy: Policy) -> PolicyEvidence:
        return PolicyEvidence(self.history, policy, self.driver.hypothesis.machine)

    def checkpoint(self, whole: bool = False) -> None:
        """Store the new steps. Store the learner too, as often as its size allows."""
        self.log.seconds += (now := process_time()) - self._clock
        self._clock, driver = now, self.driver
        if not self.folder:
            return
        self.folder.episodes.write(self.history)
        if whole or monotonic() >= self._next_save or driver.discards > self._discards:
            begun = bool(self.history.steps)
            policy = save_policy(driver.actor.policy(), whole) if begun else None
            layout = self._layout if policy or not begun else None
            place, actor = Place.of(self.history), driver.actor.save()
            size = self.folder.write_learner(
                Cache(layout, place, driver.hypothesis, actor, self.log), policy
            )
            # The lesser of two costs, since one may include compiling.
            cost, self._save_cost = self._save_cost, process_time() - now
            wait = max(min(cost, self._save_cost) / _SAVING_SHARE, size / _SAVING_BYTES_PER_SECOND)
            self._next_save, self._discards = monotonic() + wait, driver.discards
        self._next_checkpoint = monotonic() + CHECKPOINT_SECONDS

    def finish(self, state: Callable[[Any], Any] | None = None) -> Run:
        """Close the curve, compare the machine with the true one, and write everything."""
        self._add_point(last=True)
        hypothesis, policy = self.driver.hypothesis, self.driver.actor.policy()
        scored = self.log.curve[-1] if self.log.curve else None
        ending = ending_of(self._evidence(policy), scored, hypothesis, self.settings)
        self.log.learnt, self.log.ending = ending
        evaluator = self._evaluator
        if evaluator and not isinstance(evaluator, EnvEvaluator) and self.driver.inferrer:
            witness = evaluator.witness(hypothesis.machine, self.history.steps)
            self.log.machine_is_right = witness is None
            self.log.witness = None if witness is None else [sorted(label) for label in witness]
        self.checkpoint(whole=True)
        self._check_never()
        run = self._run(Snapshot(self.history, hypothesis, self.log), policy, state)
        if self.folder:
            self.folder.write_results(self.history, run.summary)
        return run

    def _check_never(self) -> None:
        """A world does not list its propositions, so a slip of the pen shows only afterwards."""
        if never := self.settings.forbidden:
            seen = {name for t in self.history.traces() for label in t.labels for name in label}
            for name in sorted(never.propositions - seen):
                for near in get_close_matches(name, seen - never.propositions, n=1):
                    problem = f'`never` names {name!r}, which no step had; did you mean {near!r}?'
                    warnings.warn(problem, stacklevel=2)

    def so_far(self, state: Callable[[Any], Any] | None) -> Run:
        """The run as it stands, which later steps leave as it is."""
        history = History(self.history.episodes, self.history.steps)
        if self.history.labels:
            history.reopen(self.history.current())
        lists = {'curve': [*self.log.curve], 'hypotheses': [*self.log.hypotheses]}
        snapshot = Snapshot(history, self.driver.hypothesis, self.log.model_copy(update=lists))
        return self._run(snapshot, self.driver.actor.policy(), state)

    def _run(self, snapshot: Snapshot, policy: Policy, state: Callable[[Any], Any] | None) -> Run:
        path = self.folder.path if self.folder else None
        return Run(self.settings, self.interface, snapshot, path, state, lambda: policy)

    def _scores(self, last: bool) -> tuple[float | None, float | None]:
        if not (evaluator := self._evaluator):
            return None, None
        policy = self.driver.actor.policy()
        if not isinstance(evaluator, EnvEvaluator):
            return evaluator.score(policy, self.history.steps, last)
        began = process_time()
        success = evaluator.success(policy, self.history.allowed, self._evidence(policy), last)
        self._clock += process_time() - began  # A run's seconds are those of learning.
        return None, success

    def _add_point(self, last: bool) -> None:
        history, curve = self.history, self.log.curve
        elapsed = history.steps - (curve[-1].step if curve else 0)
        if not elapsed:
            return
        newest_first = chain(
            [history.rewards], (trace.rewards for trace in reversed(history.episodes))
        )
        reward = math.fsum(islice(chain.from_iterable(map(reversed, newest_first)), elapsed))
        scores = self._scores(last)
        episodes = len(history.episodes) - self.log.recorded_episodes
        curve.append(
            Point(history.steps, episodes, reward, *scores, len(self.driver.hypothesis.machine))
        )


def _review_after(steps: int) -> int:
    """The next of the steps at which a run may stop. There are four for each doubling."""
    gap = 1 << max(5, steps.bit_length() - 3)
    return (steps // gap + 1) * gap
