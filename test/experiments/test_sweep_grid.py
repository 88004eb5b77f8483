import io
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rm_learning
from rm_learning.errors import InputError
from rm_learning.experiments.sweeps import attachments as attachments_module
from rm_learning.experiments.sweeps.attachments import Attachments
from rm_learning.experiments.sweeps.grid import expand
from rm_learning.files import read_yaml
from sweep_making import write_method, write_task


def jobs_of(**sweep):
    return expand(sweep, {}, '', Attachments(Path.cwd()))


def test_a_method_skips_the_options_that_it_does_not_have():
    jobs = jobs_of(worlds='vehicle', methods=['jirp-paper', 'q'], batch=[1, '10'], seeds=[4])
    assert [(job.given['method'], job.variant) for job in jobs] == [
        ('jirp-paper', 'batch=1'),
        ('jirp-paper', 'batch=10'),
        ('q', ''),
    ]


@given(
    st.lists(st.integers(0, 5), min_size=1, max_size=5),
    st.lists(st.sampled_from([1, 1.0, '1', 0.5, '0.5']), min_size=1, max_size=4),
)
def test_each_distinct_run_comes_once_under_a_name_of_its_own(seeds, alphas):
    jobs = jobs_of(worlds='vehicle', methods='q', alpha=alphas, seeds=seeds)
    assert len(jobs) == len(set(seeds)) * len(set(map(float, alphas)))
    assert len({tuple(job.columns.values()) for job in jobs}) == len(jobs)
    assert jobs[0].identity['seed'] == seeds[0]


def test_options_override_groups_which_override_the_rest_of_the_file():
    file = {'worlds': 'vehicle', 'steps': 5, 'seeds': 9, 'groups': [{'steps': 7, 'seeds': 4}, {}]}
    jobs = expand(file, {'seeds': 1, 'methods': None}, 'file', Attachments(Path.cwd()))
    assert [job.variant for job in jobs] == ['steps=7', 'steps=5']


@pytest.mark.parametrize(
    ('text', 'message'),
    [
        ('', 'a sweep is a mapping'),
        ('methods: q', 'name the worlds'),
        ('seeds: 1\nworlds: [vehicel]', r"sweep.yaml:2: unknown world .* 'vehicle'"),
        ('worlds: vehicle\nmethods: [jrip]', r"sweep.yaml:2: unknown method .* 'jirp'"),
        ('worlds: vehicle\nmethods: q\nalhpa: 1', r"sweep.yaml:3: .* did you mean 'alpha'"),
        ('worlds: vehicle\nmethods: q\nalpha: [1, 7]', 'sweep.yaml:3: alpha: should be less'),
        ('worlds: vehicle\nseeds: [1, -1]', 'sweep.yaml:2: seed: should be greater'),
        ('worlds: vehicle\nseeds: 0', 'sweep.yaml:2: seeds: give at least one'),
        ('worlds: vehicle\nseeds: 1000000000000000000000', 'limit of 100,000 runs'),
        ('worlds: vehicle\nseeds: 2.5', 'sweep.yaml:2: seeds: should be a count or a list'),
        ('worlds: [3]', 'should be a name, found 3'),
        ('worlds: vehicle\ngroups: [q]', 'sweep.yaml:2: groups: should list mappings'),
        ('worlds: vehicle\nmachine: lost.json', 'lost.json: No such file'),
        ('worlds: vehicle\nmethods: __main__:MINE', 'workers cannot import'),
        ('worlds: vehicle\nsteps: 2027-01-01', 'sweep.yaml:2: steps: a sweep takes numbers'),
    ],
)
def test_a_faulty_sweep_is_refused_before_anything_is_written(text, message):
    Path('sweep.yaml').write_text(text)
    with pytest.raises(InputError, match=message):
        rm_learning.sweep(file='sweep.yaml', out='out')
    assert not Path('out').exists()


_KEYS = st.sampled_from(
    ['worlds', 'methods', 'seeds', 'groups', 'machine', 'labeler', 'alpha', 'options', 'world', 1]
)
_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-1, 3) | st.sampled_from(['vehicle', 'q', '', ':']),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(_KEYS, inner, max_size=2),
    max_leaves=4,
)


@given(st.dictionaries(_KEYS, _VALUES, max_size=3))
def test_any_document_gives_runs_or_a_message(document):
    try:
        jobs = expand({'worlds': 'vehicle', **document}, {}, 'file', Attachments(Path.cwd()))
    except InputError as error:
        assert str(error)  # noqa: PT017
    else:
        assert all(job.name for job in jobs)


@pytest.mark.parametrize('seeds', [2, 2.0, '2', np.int64(2), np.arange(2), range(2), (0, 1)])
def test_a_lone_number_of_seeds_is_a_count(seeds):
    assert [job.identity['seed'] for job in jobs_of(worlds='vehicle', seeds=seeds)] == [0, 1]


def test_a_function_must_be_given_by_its_name():
    with pytest.raises(InputError, match='names such as module:function'):
        jobs_of(worlds='vehicle', labeler=lambda *_: ())


def test_a_run_is_renamed_by_a_change_in_any_file_that_it_depends_on(tmp_path):
    sweep = {'worlds': write_task(tmp_path), 'methods': write_method(tmp_path, 'renamed')}
    names = {jobs_of(**sweep)[0].name}
    for file in ('map.txt', 'machine.json', 'renamed.py', 'renamed_neighbour.py'):
        Path(file).write_text(Path(file).read_text() + '\n')
        names.add(jobs_of(**sweep)[0].name)
    assert len(names) == 5


def test_the_archive_holds_the_users_files_and_no_installed_ones(tmp_path, monkeypatch):
    write_task(tmp_path)
    write_method(tmp_path, 'packed')
    Path('packed_neighbour').mkdir()
    Path('packed_neighbour.py').rename('packed_neighbour/__init__.py')
    Path('packed_neighbour/draft.py').write_text('not python')
    Path('unrelated.py').touch()
    attachments = Attachments(tmp_path)
    sweep = {'worlds': ['tasks/task.yaml', 'rm_sim:rm_sim/vehicle-v0'], 'methods': 'packed:METHOD'}
    expand(sweep, {}, '', attachments)
    zipfile.ZipFile(io.BytesIO(attachments.archive())).extractall('copy')
    copy = Path('copy', *tmp_path.parts[1:])
    assert {str(f.relative_to(copy)) for f in Path('copy').rglob('*.*') if f.is_file()} == {
        'tasks/task.yaml', 'map.txt', 'machine.json', 'packed.py', 'packed_neighbour/__init__.py',
        'packed_neighbour/draft.py',
    }  # fmt: skip
    assert read_yaml(copy / 'tasks/task.yaml')['machine'] == '../machine.json'
    monkeypatch.setattr(attachments_module, 'MAX_BYTES', 10)
    with pytest.raises(InputError, match='over the limit'):
        attachments.archive()


def test_naming_a_default_changes_no_run():
    plain = {'worlds': 'vehicle', 'methods': 'q', 'seeds': 1}
    named = plain | {'gamma': 0.9, 'until_settled': [False, True]}
    one, (same, other) = (expand(grid, {}, '', Attachments(Path.cwd())) for grid in (plain, named))
    assert same.name == one[0].name != other.name
    assert (same.variant, other.variant) == ('until_settled=false', 'until_settled=true')
