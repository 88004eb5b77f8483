"""`python docs/write_api.py` writes api.md from the docstrings of the public API."""

import inspect
import pkgutil
import re
from pathlib import Path

import rm_learning

HEAD = """\
<!-- Written by `python docs/write_api.py`. Edit the docstrings instead. -->
# Python API

Names are attributes of `rm_learning`, unless a module is given. For the commands, see
`rm-learning --help`.
"""
# After a class come the members to show.
SECTIONS = {
    'Training': [
        'train',
        'load_run',
        'experiments.run.Run policy agent',
        'check',
        'export_policy',
        'sweep',
        'plot',
    ],
    'Inference': [
        'infer',
        'inference.result.InferenceResult proved held_out weak_edges',
        'Trace of',
        'load_traces',
        'save_traces',
        'inference.scoring.score',
        'labeling.label_bags',
        'labeling.labeler.Labeler',
    ],
    'Machines': [
        'RewardMachine load from_formula save step ends run accepts explain sentences minimised',
        'Edge',
        'Guard parse',
        'shortest_witness',
    ],
    'Other learners': ['ProductEnv', 'LearningEnv', 'MachineLearner', 'Method'],
    'Errors': ['InputError', 'NoPlanError'],
}
LISTED = re.compile(r'^    (\*{0,2}\w+(?:, \w+)*): ', re.MULTILINE)


def parameters(target: object) -> list[inspect.Parameter]:
    """Those of a function, or of a class that users build, without types."""
    is_error = isinstance(target, type) and issubclass(target, Exception)
    found = inspect.signature(target).parameters if callable(target) and not is_error else {}
    return [each.replace(annotation=each.empty) for each in found.values() if each.name != 'self']


def call(name: str, target: object) -> str:
    """The name with its parameters, but for keywords that the docstring lists."""
    listed, given = LISTED.findall(inspect.getdoc(target) or ''), parameters(target)
    kept = [p for p in given if p.kind is not p.KEYWORD_ONLY or p.name not in listed]
    return name + str(inspect.Signature(kept)) * bool(given or inspect.isfunction(target))


def prose(target: object) -> str:
    """A docstring in Google's style, as Markdown."""
    defaults = {p.name: str(p) for p in parameters(target) if p.default not in (p.empty, None)}
    shown = defaults if inspect.isfunction(target) else {}
    text = re.sub(r'^(Args|Attributes):\n', '', inspect.getdoc(target) or '', flags=re.MULTILINE)
    text = LISTED.sub(lambda name: f'- `{shown.get(name[1], name[1])}`: ', text)
    return re.sub(r'\n {8}', '\n  ', text).replace('Raises:\n', 'Raises:\n\n')


def entry(line: str) -> str:
    name, *members = line.split()
    module, _, short = f'rm_learning.{name}'.rpartition('.')
    target = getattr(pkgutil.resolve_name(module), short)
    is_result = name != short and isinstance(target, type) and bool(members)
    parts = [f'### `{short if is_result else call(name, target)}`', prose(target)]
    found = {member: getattr(target, member) for member in members}
    rows = [f'- `{call(k, v)}`: {" ".join(prose(v).split())}' for k, v in found.items()]
    return '\n\n'.join(filter(None, [*parts, '\n'.join(rows)]))


def page() -> str:
    named = {line.split()[0] for lines in SECTIONS.values() for line in lines}
    if missing := set(rm_learning.__all__) - named:
        raise SystemExit(f'add {", ".join(sorted(missing))} to SECTIONS in {__file__}')
    parts = [[f'## {title}', *map(entry, lines)] for title, lines in SECTIONS.items()]
    return '\n'.join([HEAD, *(f'{text}\n' for section in parts for text in section)])


if __name__ == '__main__':
    Path(__file__).with_name('api.md').write_text(page(), encoding='utf-8')
