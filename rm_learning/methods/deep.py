"""The methods whose policies are neural networks. They need the `deep` extra."""

from pydantic import Field

from rm_learning.imports import require_extra
from rm_learning.methods.contract import Method
from rm_learning.methods.jirp_paper import BatchInferrer, BatchOptions
from rm_learning.methods.lrm_paper import SurpriseInferrer, SurpriseOptions
from rm_learning.policies.contract import Actor, Task
from rm_learning.policies.deep.history_dqn import HistoryDqn
from rm_learning.policies.deep.machine_dqn import JirpDqrm, LrmDdqn, LrmDqrm
from rm_learning.policies.deep.options import DqnOptions, HistoryDqnOptions, PpoOptions
from rm_learning.policies.history import History


class JirpDqrmOptions(DqnOptions, BatchOptions):
    """Settings of `jirp-dqrm`."""


class LrmDeepOptions(DqnOptions, SurpriseOptions):
    """Settings of `lrm-ddqn` and `lrm-dqrm`."""

    random_steps: int = Field(50_000, ge=0, description='Random steps after each new machine.')


def _ppo_lstm(task: Task, history: History, options: PpoOptions) -> Actor:
    require_extra('deep', 'sb3_contrib', 'the method ppo-lstm')
    from rm_learning.policies.deep.ppo import PpoLstm  # Slow to import, and the others need none.

    return PpoLstm(task, history, options)


DDQN = Method(HistoryDqnOptions, HistoryDqn, continuous=True, default_steps=100_000)
PPO_LSTM = Method(PpoOptions, _ppo_lstm, continuous=True, default_steps=100_000)
JIRP_DQRM = Method(JirpDqrmOptions, JirpDqrm, BatchInferrer, continuous=True, default_steps=50_000)
LRM_DDQN = Method(
    LrmDeepOptions, LrmDdqn, SurpriseInferrer, continuous=True, default_steps=1_000_000
)
LRM_DQRM = Method(
    LrmDeepOptions, LrmDqrm, SurpriseInferrer, continuous=True, default_steps=1_000_000
)
