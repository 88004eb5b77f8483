"""`jirp-deep`: `jirp`'s inference and exploration, with a network's skills in place of a table."""

from rm_learning.methods.contract import PLANNING_GAMMA, Method
from rm_learning.methods.jirp import JirpOptions
from rm_learning.methods.label_inferrer import LabelInferrer
from rm_learning.policies.deep.options import SkillOptions
from rm_learning.policies.deep.skills.actor import SkillActor


class JirpDeepOptions(SkillOptions, JirpOptions):
    """Settings of `jirp-deep`."""


JIRP_DEEP = Method(
    JirpDeepOptions,
    SkillActor,
    LabelInferrer,
    continuous=True,
    takes_arrays=True,
    default_steps=40_000,
    default_gamma=PLANNING_GAMMA,
)
