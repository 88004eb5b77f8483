"""The tabular baselines that learn no machine and are given none."""

from rm_learning.methods.contract import Method
from rm_learning.policies.tabular.hrl import HrlActor, HrlOptions
from rm_learning.policies.tabular.qas import QActor, QasActor, TableOptions

Q = Method(TableOptions, QActor, default_steps=100_000)
QAS = Method(TableOptions, QasActor, default_steps=100_000)
HRL = Method(HrlOptions, HrlActor, default_steps=100_000)
