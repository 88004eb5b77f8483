"""A stored policy at work: what to do next, and when the job has succeeded or cannot."""

from pydantic import BaseModel

from rm_learning.errors import InputError, NoPlanError
from rm_learning.experiments.run import Run
from rm_learning.machine import Guard, Label, Step

_PATIENCE, _FEWEST_SKILLS = 10, 50


class JobReport(BaseModel):
    """How a job ended, after how many skills, and why."""

    success: bool
    skills: int
    cause: str

    @property
    def text(self) -> str:
        outcome = 'succeeded' if self.success else 'failed'
        return f'{outcome} after {self.skills} skills' + f': {self.cause}' * bool(self.cause)


class Job:
    """Without a `limit`, it gives up after ten times the skills of the run's median success.

    Attributes:
        ends_itself: Whether the world ends an episode. If not, the machine says when it is done.
        pays: Whether the world gives rewards. If so, they and not the machine say what succeeded.
    """

    def __init__(self, run: Run, actions: int, never: str | None, limit: int | None) -> None:
        if run.interface.actions != actions:
            raise InputError(f'the run has {run.interface.actions} actions, this robot {actions}')
        if never:
            before = run.settings.never
            heeded = Guard.parse(before).terms if before else ()
            if run.greedy.kind == 'points' and not set(Guard.parse(never).terms) <= set(heeded):
                raise InputError(
                    'a policy on real numbers keeps clear only of a `never` that it was trained '
                    f'with, and {never!r:.80} is new: train with it, from this run as `experience`'
                )
            both = f'({before}) | ({never})' if before else never
            run.settings = run.settings.model_copy(update={'never': both})
        self.ends_itself = self.pays = False
        self.machine, self._agent = run.machine, run.agent(strict=True)
        lengths = sorted(len(t) for t in run.traces if t.success or sum(t.rewards) > 0) or [0]
        self._limit = limit or max(_PATIENCE * lengths[len(lengths) // 2], _FEWEST_SKILLS)
        self.labels: list[Label] = []

    def follow(self, step: Step, first: bool) -> int | JobReport:
        """Take in the start or a step, and return the next action, or how the job has ended."""
        label = dict.fromkeys(step.label, 1.0) | dict(step.confidences)
        if first:
            self.labels = []
            self._agent.reset(step.observation, step.label, step.mask)
        else:
            self.labels.append(step.label)
            self._agent.observe(step.observation, label, step.mask)
        over = step.terminated or step.truncated
        if over or not (first or self.ends_itself):
            done = self.machine.accepts(self.labels)
            if (step.reward > 0 and (done or step.terminated)) if self.pays else done:
                return self.report(True, '')
        if over or len(self.labels) >= self._limit:
            cause = 'the episode ended' if step.terminated else 'the episode was cut'
            return self._failure(cause if over else 'it reached `episode_limit`')
        try:
            return int(self._agent.act())
        except NoPlanError as error:
            return self._failure(str(error))

    def report(self, success: bool, cause: str) -> JobReport:
        return JobReport(success=success, skills=len(self.labels), cause=cause)

    def _failure(self, cause: str) -> JobReport:
        explanation = self.machine.explain(self.labels)
        return self.report(False, cause + f'; {explanation.brief}' * (not explanation.success))
