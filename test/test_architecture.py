"""Imports point one way."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
LAYERS = {
    'machine': 1, 'inference': 2, 'policies': 2, 'robot': 2, 'view': 2, 'labeling': 3,
    'methods': 4, 'experiments': 5, 'export': 6, 'ros': 6, 'cli': 7,
    '__main__.py': 8, '__init__.py': 8,
}  # fmt: skip
SOURCES = sorted((ROOT / 'rm_learning').rglob('*.py'))


def imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding='utf-8'))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split('.') for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f'{node.module}.{alias.name}'.split('.') for alias in node.names)


def test_a_layer_imports_only_from_lower_ones():
    for path in SOURCES:
        own = path.relative_to(ROOT).parts[1]
        for name in imports(path):
            if name[0] == 'rm_learning' and name[1:] and name[1] in LAYERS and name[1] != own:
                assert LAYERS[name[1]] < LAYERS.get(own, 0), f'{path} imports {".".join(name)}'


@pytest.mark.parametrize(
    ('package', 'allowed_in'),
    [('rm_sim', ()), ('pickle', ()), ('rclpy', ('ros',)), ('torch', ('deep', 'deep.py'))],
)
def test_a_package_is_imported_only_where_it_belongs(package, allowed_in):
    users = [path for path in SOURCES if any(name[0] == package for name in imports(path))]
    assert [
        path for path in users if not set(allowed_in) & set(path.relative_to(ROOT).parts)
    ] == []


def test_the_package_has_one_version():
    import rm_learning

    assert f"version='{rm_learning.__version__}'" in (ROOT / 'setup.py').read_text()
    assert f'<version>{rm_learning.__version__}<' in (ROOT / 'package.xml').read_text()


def test_no_source_files_import_each_other_in_a_cycle():
    modules = {
        tuple(
            part for part in path.relative_to(top).with_suffix('').parts if part != '__init__'
        ): path
        for top, package in ((ROOT, 'rm_learning'), (ROOT / 'sim', 'rm_sim'))
        for path in (top / package).rglob('*.py')
    }

    def home(name):
        return name if name in modules or not name else home(name[:-1])

    needs = {
        '.'.join(module): {'.'.join(home(tuple(name))) for name in imports(path)}
        for module, path in modules.items()
    }
    TopologicalSorter(needs).prepare()  # Its error lists the cycle.
