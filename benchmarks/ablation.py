"""What each part of `jirp` is worth: clean steps, and messy worlds solved, without it."""

import tempfile
from contextlib import nullcontext
from pathlib import Path
from statistics import geometric_mean
from unittest.mock import patch

import rm_learning
from benchmarks import messy
from benchmarks.report import table

SEEDS = range(2000, 2003)
TASKS = Path(__file__).parent / 'tasks'
CLEAN = 'vehicle', 'office-3', TASKS / 'hidden-failure.yaml'
CLEAN_STEPS = 4000
MESSY = {'missed-20': 3750, 'door': 2500, 'late': 2500, 'strict-patrol': 4000}

_EXPLORATION, _REWARDS = 'rm_learning.policies.exploration', 'rm_learning.inference.rewards'
PARTS = {
    'tours': (f'{_EXPLORATION}.seek.tour', lambda *_: None),
    'openings': (f'{_EXPLORATION}.seek.opening', lambda *_: None),
    'recounts': (f'{_EXPLORATION}.cover.Cover.recount', lambda *_: None),
    'shortcuts': (f'{_EXPLORATION}.explorer.Explorer._shortcut', lambda _: None),
    'rivals': (f'{_EXPLORATION}.distinguish.dispute', lambda *_: None),
    'detectors': (f'{_REWARDS}.readings.fit_detectors', lambda _: {}),
    'late rewards': (f'{_REWARDS}.timing.scattered', lambda *_: False),
    'flags': ('rm_learning.methods.jirp.find_dynamics', lambda *_: ([], [])),
}


def clean_steps(world: str | Path, seed: int) -> int:
    """Steps to optimal; twice the run where it is never reached."""
    options = {'steps': CLEAN_STEPS, 'eval_every': 100, 'gamma': 0.9, 'out': False}
    summary = rm_learning.train(world, seed=seed, **options).summary
    return summary['steps_to_optimal'] or 2 * CLEAN_STEPS


def measure(part: str, paths: dict[str, list[Path]]) -> list[object]:
    with patch(*PARTS[part]) if part in PARTS else nullcontext():
        steps = geometric_mean(clean_steps(world, seed) for world in CLEAN for seed in SEEDS)
        solved = [
            sum(
                messy.attempt(path, seed, MESSY[name], 'jirp').success >= messy.SOLVED
                for seed, path in zip(SEEDS, paths[name], strict=True)
            )
            for name in MESSY
        ]
    return [part, f'{steps:,.0f}', *solved]


def main() -> None:
    with tempfile.TemporaryDirectory() as root:
        paths = {}
        for name in MESSY:
            (folder := Path(root, name)).mkdir()
            paths[name] = [messy.write_task(*messy.ROWS[name][:2], seed, folder) for seed in SEEDS]
        table(('without', 'clean steps', *MESSY), (measure(p, paths) for p in ('nothing', *PARTS)))


if __name__ == '__main__':
    main()
