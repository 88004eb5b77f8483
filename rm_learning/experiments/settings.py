"""The settings of a run, the same from Python, the command line and ROS parameters."""

from collections.abc import Mapping
from typing import Any

from pydantic import Field, field_validator

from rm_learning.errors import InputError, suggest
from rm_learning.machine import Guard
from rm_learning.methods.contract import Method
from rm_learning.methods.registry import find_method
from rm_learning.robot.protocol import Interface
from rm_learning.schema import Schema, validate

CURVE_POINTS, SAMPLED_POINTS, _DEAR_POINTS = 200, 50, 20
NO_EVAL_ENV = 'none'
_CHANGEABLE = {'steps', 'until_settled', 'eval_env', 'eval_episodes'}


class Settings(Schema):
    """What to learn and how. `options` holds the method's own settings."""

    world: str | None = Field(
        None,
        description='A world, a task file, a Gymnasium id, or module:function that makes one.',
    )
    labeler: str | None = Field(None, description="module:function; by default the world's own.")
    state: str | None = Field(None, description='module:function from observation to state.')
    reward: str | None = Field(None, description='sign, or module:function that maps rewards.')
    method: str = Field('jirp', description='The method, or module:NAME of your own.')
    steps: int | None = Field(None, ge=1, lt=1 << 40, description='Environment steps to take.')
    seed: int = Field(0, ge=0, lt=1 << 32, description='Seeds the learner and the environment.')
    gamma: float | None = Field(
        None, gt=0, lt=1, description="The discount: the world's own, or else the method's."
    )
    until_settled: bool = Field(False, description='Stop early once the policy has settled.')
    episode_limit: int | None = Field(None, ge=1, description='Cut episodes at this many steps.')
    eval_every: int | None = Field(None, ge=1, description='Steps between points of the curve.')
    eval_env: str | None = Field(
        None, description='Where to measure the greedy policy, named like `world`; or none.'
    )
    eval_episodes: int = Field(20, ge=1, le=100_000, description='Episodes for each point there.')
    machine: str | None = Field(None, description='A machine file, run or formula to start from.')
    world_model: str | None = Field(
        None, description='A run, trace file or recorded bag that shows how this world moves.'
    )
    experience: str | None = Field(
        None, description='A run, trace file or recorded bag of this same task, to learn from.'
    )
    never: str | None = Field(None, description='A guard that no step should make true.')
    options: dict[str, Any] = Field(default_factory=dict)

    @field_validator('never')
    @classmethod
    def _can_be_kept(cls, never: str | None) -> str | None:
        if never is not None and not Guard.parse(f'!({Guard.parse(never)})').terms:
            raise ValueError(f'{never!r} always holds')
        return never

    @property
    def forbidden(self) -> Guard | None:
        """`never`, as a guard."""
        return Guard.parse(self.never) if self.never else None

    def find_method(self) -> tuple[Method, Schema]:
        """The method and its options."""
        method = find_method(self.method)
        # A stored run may have options that its method has since lost.
        kept = {k: v for k, v in self.options.items() if k in method.options.model_fields}
        return method, validate(method.options, kept, self.method)

    def discount(self, worlds_own: float | None) -> float:
        """The run's gamma: as given, or the world's own, or the method's."""
        return self.gamma or worlds_own or find_method(self.method).default_gamma

    def filled_in(self, interface: Interface, points: int = CURVE_POINTS) -> 'Settings':
        """These settings with the run's length, the curve's spacing and the discount filled in."""
        method = find_method(self.method)
        steps = self.steps or max(interface.default_steps, method.default_steps)
        points = min(points, _DEAR_POINTS) if method.takes_arrays else points
        eval_every = self.eval_every or max(1, min(steps, 10), steps // points)
        gamma = self.discount(interface.default_gamma)
        return self.model_copy(update={'steps': steps, 'eval_every': eval_every, 'gamma': gamma})


def resolve(given: Mapping[str, Any], stored: Settings | None = None) -> Settings:
    """Settings from one flat mapping of run settings and method options; None means not given.

    A resumed run keeps its `stored` settings: only its length and measuring may change.
    """
    given = {key: value for key, value in given.items() if value is not None}
    name = str(given.get('method') or (stored or Settings()).method)
    method = find_method(name)
    common = Settings.model_fields.keys() - {'options'}
    for key in given:
        if key not in common and key not in method.options.model_fields:
            known = [*common, *method.options.model_fields]
            raise InputError(f'{name} has no setting {key!r}; {suggest(key, known)}')
    options = validate(method.options, {k: v for k, v in given.items() if k not in common}, '')
    chosen = {key: value for key, value in given.items() if key in common}
    settings = validate(Settings, {**chosen, 'options': options.model_dump(mode='json')}, '')
    if stored is None:
        return settings
    before, now = ({**vars(each), **each.options} for each in (stored, settings))
    for key in given.keys() - _CHANGEABLE:
        if before.get(key) != now[key]:
            raise InputError(
                f'cannot resume with {key} {now[key]!r}: the run has {before.get(key)!r}'
            )
    return stored.model_copy(update={key: now[key] for key in given.keys() & _CHANGEABLE})
