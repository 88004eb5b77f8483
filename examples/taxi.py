"""JIRP on Gymnasium's Taxi. The labels never say whether the passenger is aboard.

The same drop-off pays 20 or -10, so the machine has to remember the pick-up.
"""

import gymnasium

import rm_learning

STANDS = [(0, 0), (0, 4), (4, 0), (4, 3)]
PICKUP, DROPOFF = 4, 5


def labeler(observation: int, action: int, next_observation: int, info: dict) -> set[str]:
    cell, passenger, destination = observation // 20, observation // 4 % 5, observation % 4
    place = divmod(cell, 5)
    stand = STANDS.index(place) if place in STANDS else None
    if action == PICKUP:
        return {'pickup' if stand == passenger else 'fumble'}
    if action == DROPOFF:
        return {'fumble' if stand is None else 'deliver' if stand == destination else 'unload'}
    return set()


if __name__ == '__main__':
    run = rm_learning.train(gymnasium.make('Taxi-v4'), labeler, steps=30_000, gamma=0.95)
    print(run.machine)

    env, agent, returns = gymnasium.make('Taxi-v4'), run.agent(), []
    for seed in range(100):
        observation, _ = env.reset(seed=seed)
        agent.reset(observation)
        total, over = 0.0, False
        while not over:
            action, before = agent.act(), observation
            observation, reward, terminated, truncated, info = env.step(action)
            agent.observe(observation, labeler(before, action, observation, info))
            total, over = total + reward, terminated or truncated
        returns.append(total)
    print(f'mean return {sum(returns) / len(returns):.1f}; the best possible is about 8')
