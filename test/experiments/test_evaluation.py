import gymnasium
import pytest

from rm_learning import train
from rm_learning.experiments.evaluation import Evaluator, Point, steps_to_optimal
from rm_learning.policies.contract import Policy


def test_steps_to_optimal_is_where_value_stays_high():
    def curve(*values):
        return [Point(10 * i, 0, 0, value, None, 1) for i, value in enumerate(values, 1)]

    assert steps_to_optimal(curve(1, 0.5, 0.95, 1)) == 30
    assert steps_to_optimal(curve(1, 0.9)) is None
    assert steps_to_optimal(curve(None)) is None


def test_sampling_a_policy_agrees_with_evaluating_it_exactly():
    greedy = train('vehicle', method='qrm', steps=20_000, out=False).greedy

    class Opaque(Policy):
        agent = staticmethod(greedy.agent)

    evaluator = Evaluator(gymnasium.make('rm_sim:rm_sim/vehicle-v0'), 0.9)
    assert evaluator.score(Opaque()) == pytest.approx(evaluator.score(greedy))
    assert evaluator.score(greedy) == (1, 1)


def test_a_wrapper_that_may_change_the_task_turns_exact_values_off():
    env = gymnasium.wrappers.TransformReward(gymnasium.make('rm_sim:rm_sim/vehicle-v0'), abs)
    run = train(env, steps=1500, out=False)
    assert run.summary['value'] is None
    assert sum(point.reward for point in run.curve) == sum(sum(t.rewards) for t in run.traces) > 0
