"""The experiments of the two papers, as sweeps."""

from dataclasses import dataclass, field
from typing import Any

SweepGroup = dict[str, Any]


@dataclass(frozen=True)
class Experiment:
    """What one figure of a paper needs.

    Attributes:
        title: The heading of its table and pictures.
        metrics: It gets a picture for each.
        budgets: The steps of a run in each of its worlds.
        tabular: Grids that run in each world. One may replace the budget with its own `steps`,
            or with a mapping from worlds to those.
        deep: Likewise, for the methods that need torch.
    """

    title: str
    metrics: tuple[str, ...]
    budgets: dict[str, int]
    tabular: list[SweepGroup]
    deep: list[SweepGroup] = field(default_factory=list)


_VEHICLE = {'vehicle': 200_000}
_OFFICE = dict.fromkeys(['office-1', 'office-2', 'office-3'], 400_000)
_CRAFT = dict.fromkeys(['craft-plank', 'craft-stick', 'craft-bow', 'craft-bridge'], 600_000)
_JIRP_WORLDS = _VEHICLE | _OFFICE | _CRAFT
_BASELINE_STEPS = _JIRP_WORLDS | {'vehicle': 2_000_000}
_DEFAULT = {'methods': ['jirp'], 'steps': 20_000}
_WINDOW = {'eval_every': 10_000}

PAPERS = {
    'jirp': {
        'figure-3': Experiment(
            'JIRP, Figure 3: the eight tasks',
            ('success', 'value'),
            _JIRP_WORLDS,
            [
                _DEFAULT,
                {'methods': ['jirp-paper']},
                {'methods': ['qas', 'hrl'], 'steps': _BASELINE_STEPS, **_WINDOW},
            ],
            [{'methods': ['ddqn'], 'steps': _BASELINE_STEPS, **_WINDOW}],
        ),
        'batch': Experiment(
            'JIRP, Table 1 and Figure 5: batch sizes',
            ('success',),
            {'vehicle': 400_000},
            [_DEFAULT, {'methods': ['jirp-paper'], 'batch': [1, 10, 100, 1000]}],
        ),
        'transfer': Experiment(
            'JIRP, Figure 6: transfer of q-functions',
            ('success',),
            _VEHICLE,
            [_DEFAULT, {'methods': ['jirp-paper'], 'batch': 100, 'transfer': [True, False]}],
        ),
        'search': Experiment(
            'JIRP: SAT against RPNI',
            ('success',),
            {'vehicle': 200_000, 'office-2': 200_000, 'craft-bridge': 200_000},
            [_DEFAULT, {'methods': ['jirp-paper'], 'search': ['sat', 'rpni']}],
        ),
    },
    'lrm': {
        'figure-3': Experiment(
            'LRM, Figure 3: the three worlds',
            ('reward',),
            {'cookie': 3_000_000, 'symbol': 2_000_000, 'keys': 4_000_000},
            [
                {'methods': ['lrm'], 'steps': 200_000, **_WINDOW},
                {'methods': ['lrm-paper', 'q'], 'steps': 1_000_000, **_WINDOW},
            ],
            [
                {'methods': ['lrm-ddqn', 'lrm-dqrm', 'ppo-lstm'], **_WINDOW},
                {'methods': ['ddqn'], 'memory': 'observations', 'window': 10, **_WINDOW},
            ],
        ),
    },
}

STEPS_PER_SECOND = {
    'jirp': 20_000,
    'jirp-paper': 300_000,
    'lrm': 100_000,
    'lrm-paper': 170_000,
    'ddqn': 3000,
    'lrm-ddqn': 3000,
    'lrm-dqrm': 1000,
    'ppo-lstm': 3500,
}
"""Rough rates on one core, for the time estimate. Other methods count as `jirp-paper`."""
