"""JIRP with deep QRM on real-valued observations. Needs the `deep` extra.

A robot drifts about a square floor and observes only its position. It is paid for reaching the
desk after the shelf, so at the same position the right move depends on what has happened so far.
"""

import argparse

import gymnasium
import numpy as np

import rm_learning

PLACES = {'shelf': (-0.6, 0.6), 'desk': (0.6, -0.6), 'charger': (0.6, 0.6)}
RADIUS = 0.3
MOVES = 0.2 * np.array([(0, 1), (1, 0), (0, -1), (-1, 0)])


def places_at(position):
    return {name for name, at in PLACES.items() if np.hypot(*(position - at)) < RADIUS}


def labeler(observation, action, next_observation, info):
    return places_at(next_observation)


class Courier(gymnasium.Env):
    """Starts near the middle. Each move is off by a little, in any direction."""

    observation_space = gymnasium.spaces.Box(-1, 1, (2,), np.float64)
    action_space = gymnasium.spaces.Discrete(len(MOVES))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position, self.loaded = self.np_random.uniform(-0.3, 0.3, 2), False
        return self.position, {}

    def step(self, action):
        moved = self.position + MOVES[action] + self.np_random.normal(0, 0.03, 2)
        self.position = moved.clip(-1, 1)
        here = places_at(self.position)
        delivered = self.loaded and 'desk' in here
        self.loaded |= 'shelf' in here
        return self.position, float(delivered), delivered, False, {}


def make_env():
    return gymnasium.wrappers.TimeLimit(Courier(), 100)


def delivery_time(agent, seed):
    """The steps that the greedy agent takes to deliver, or None if it does not."""
    env = make_env()
    agent.reset(env.reset(seed=seed)[0])
    for step in range(1, 101):
        position, _, delivered, _, _ = env.step(agent.act())
        if delivered:
            return step
        agent.observe(position, places_at(position))
    return None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--steps', type=int, default=20_000)
    parser.add_argument('--seed', type=int, default=0)
    parser.add_argument('--method', default='jirp-dqrm')
    run = rm_learning.train(make_env(), labeler, out=False, **vars(parser.parse_args()))
    times = [time for seed in range(100) if (time := delivery_time(run.agent(), seed))]
    print(run.machine)
    print(f'{len(times)} of 100 new episodes deliver', end='')
    print(f', in {np.mean(times):.1f} steps on average' if times else '')


if __name__ == '__main__':
    main()
