"""Worlds for rm_learning. Importing this package registers them as `rm_sim/NAME-v0`."""

import gymnasium

EPISODE_STEPS = {
    'vehicle': 100,
    **dict.fromkeys(['office-1', 'office-2', 'office-3'], 1000),
    **dict.fromkeys(['craft-plank', 'craft-stick', 'craft-bow', 'craft-bridge'], 400),
    **dict.fromkeys(['icarte-coffee', 'icarte-mail', 'icarte-both', 'icarte-patrol'], 1000),
    **dict.fromkeys(['cookie', 'symbol', 'keys'], 5000),
}
"""The built-in worlds, and the step at which each cuts an episode."""

for _name, _limit in [*EPISODE_STEPS.items(), ('grid', None)]:
    gymnasium.register(
        f'rm_sim/{_name}-v0',
        'rm_sim.catalogue:make_built_in' if _limit else 'rm_sim.catalogue:make_grid',
        max_episode_steps=_limit,
        order_enforce=False,
        disable_env_checker=True,
        kwargs={'name': _name} if _limit else {},
    )
