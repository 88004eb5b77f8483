"""QRM through Gymnasium beside pyrewardmachines, on the same environment and machine."""

import contextlib
import io
from enum import Enum
from typing import Any

import gymnasium
import numpy as np

import rm_learning
from benchmarks.report import cpu_seconds, table

WORLDS = ('icarte-coffee', 'icarte-both', 'icarte-patrol')
STEPS = 500_000
PEER_STEPS = 20_000


def our_rate(world: str) -> float:
    """Steps per CPU second of a whole `train` call, with its curve and run record."""
    rm_learning.train(world, method='qrm', steps=100, out=False)
    return STEPS / cpu_seconds(
        lambda: rm_learning.train(world, method='qrm', steps=STEPS, out=False)
    )


def peer_rate(world: str) -> float:
    from pycrm.agents.tabular import CounterfactualQLearningAgent

    product = _peer_product(gymnasium.make(f'rm_sim:rm_sim/{world}-v0'))
    agent = CounterfactualQLearningAgent(
        product, epsilon=0.1, learning_rate=0.5, discount_factor=0.9
    )

    def learn() -> None:
        while product.ground_env.taken < PEER_STEPS:
            agent.learn(50)

    with contextlib.redirect_stderr(io.StringIO()):
        seconds = cpu_seconds(learn)
    return product.ground_env.taken / seconds


def _peer_product(env: gymnasium.Env) -> Any:
    """The world in the peer's terms, set up as its documentation shows."""
    from pycrm.automaton import RewardMachine
    from pycrm.crossproduct import CrossProduct
    from pycrm.label import LabellingFunction

    machine = env.unwrapped.machine.minimised()
    names = Enum('Names', {f'P_{name.upper()}': name for name in sorted(machine.propositions)})

    def transitions(value: Any) -> dict[int, dict[str, Any]]:
        return {
            state: {
                **{_peer_guard(edge.guard): value(edge.outcome) for edge in edges},
                'P_PLANT or not P_PLANT': value(machine.outcome(state, frozenset())),
            }
            for state, edges in enumerate(machine.outgoing)
        }

    class Task(RewardMachine):
        u_0 = machine.initial

        def _get_state_transition_function(self) -> dict:
            return transitions(lambda outcome: -1 if outcome.ends else outcome.target)

        def _get_reward_transition_function(self) -> dict:
            return transitions(lambda outcome: outcome.reward)

    class Ground(gymnasium.ObservationWrapper):
        taken = 0

        def observation(self, observation: int) -> np.ndarray:
            return np.array([observation])

        def step(self, action: int) -> tuple:
            stepped = super().step(action)
            self.taken += 1
            self.label = stepped[-1]['label']
            return stepped

    def event(name: Enum) -> Any:
        return LabellingFunction.event(lambda *_: name if name.value in ground.label else None)

    ground = Ground(env)
    labelling = type(
        'Labelling', (LabellingFunction,), {name.value: event(name) for name in names}
    )
    product = CrossProduct(ground, Task(names), labelling(), env.spec.max_episode_steps)
    product.action_space = env.action_space
    return product


def _peer_guard(guard: rm_learning.Guard) -> str:
    return ' or '.join(
        ' and '.join(
            [f'P_{n.upper()}' for n in required] + [f'not P_{n.upper()}' for n in forbidden]
        )
        for required, forbidden in guard.terms
    )


def main() -> None:
    rates = [(world, our_rate(world), peer_rate(world)) for world in WORLDS]
    table(
        ['world', '`qrm`, steps per CPU s', 'pyrewardmachines', 'ratio'],
        [(w, f'{ours:,.0f}', f'{peer:,.0f}', f'{ours / peer:.0f}') for w, ours, peer in rates],
    )


if __name__ == '__main__':
    main()
