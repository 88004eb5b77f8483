import json
from pathlib import Path

import pytest

import rm_learning
from rm_learning.experiments.papers import PAPERS
from rm_learning.experiments.sweeps.attachments import Attachments
from rm_learning.experiments.sweeps.grid import expand

EXAMPLES = Path(__file__).parents[2] / 'examples'
OWN = f'{EXAMPLES}/own_method.py:REPLAY'


@pytest.mark.parametrize('kind', ['tabular', 'deep'])
def test_every_experiment_names_real_worlds_methods_and_options(kind):
    if kind == 'deep':
        pytest.importorskip('torch')
    for experiment in (e for paper in PAPERS.values() for e in paper.values()):
        for grid in getattr(experiment, kind):
            sweep = grid | {'worlds': list(experiment.budgets), 'steps': 1, 'seeds': 1}
            jobs = expand(sweep, {}, '', Attachments(Path.cwd()))
            assert len(jobs) >= len(experiment.budgets) * len(grid['methods'])


def test_an_own_method_joins_a_finished_reproduction(cli):
    command = ['reproduce', 'jirp', '--only', 'figure-3,transfer', '--world', 'office-1']
    command += ['--seeds', 1, '--steps', 100, '--workers', 1]
    first = cli(*command)
    assert first.returncode == 0
    assert '4 runs of 400 steps' in first.stderr
    second = cli(*command, '--method', OWN, '--json')
    assert second.stderr.count('Runs to train') == 1
    document = json.loads(second.stdout)
    assert [row['method'] for row in document['summaries']['figure-3']] == [
        'jirp', 'jirp-paper', 'qas', 'hrl', OWN,
    ]  # fmt: skip
    folder = Path(document['folder'])
    assert '](figure-3-success.png)' in (folder / 'figure-3.md').read_text()
    assert (folder / 'figure-3-success.png').stat().st_size


def test_an_estimate_trains_nothing(cli):
    assert 'hours of one core' in cli('reproduce', 'lrm', '--deep', '--estimate').stdout
    assert not Path('runs').exists()


@pytest.mark.parametrize(
    ('arguments', 'message'),
    [
        (['jrip'], "did you mean 'jirp'"),
        (['lrm', '--only', 'batch'], 'choose from: figure-3'),
        (['lrm', '--world', 'vehicle'], 'choose from: cookie, keys, symbol'),
        (['lrm', '--steps', 0], 'at least one step'),
        (['lrm', '--method', 'nothing'], 'unknown method'),
        (['jirp', '--only', 'batch', '--deep'], 'other methods join figure-3'),
    ],
)
def test_bad_arguments_get_a_message(cli, arguments, message):
    assert message in cli('reproduce', *arguments).stderr


def test_the_example_method_learns_and_resumes_exactly():
    settings = {'method': OWN, 'eval_every': 1000}
    whole = rm_learning.train('vehicle', **settings, steps=20_000, out=False)
    rm_learning.train('vehicle', **settings, steps=19_050, out='parts')
    assert (
        rm_learning.train('vehicle', steps=20_000, out='parts', resume=True).traces == whole.traces
    )
    assert whole.summary['value'] >= 0.95
