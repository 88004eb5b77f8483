"""Write verdicts into an outcomes file, and leave all else in it as it was typed."""

import csv
import io
import os
import re
import shutil
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from filelock import FileLock

from rm_learning.errors import InputError
from rm_learning.files import read_yaml, replacing, writing
from rm_learning.labeling.outcomes import Outcomes, Slot, find_columns, is_grouped, key_of
from rm_learning.machine.verdict_words import VERDICT_NAMES
from rm_learning.spreadsheets import SUFFIXES, Row, delimiter_of, read_sheets

Marks = Mapping[str, bool | None]
"""Verdicts by the names of their runs. None takes one back."""

_LOCK_SECONDS = 5
_WORDS = [('success', 'failure'), ('yes', 'no'), ('true', 'false'), ('1', '0'), ('pass', 'fail')]
_PLAIN_PARTS = re.compile(
    r'(.*/)?|.*\.rels|\[Content_Types]\.xml|docProps/.*'
    r'|xl/(workbook|styles|sharedStrings|theme/\w+|worksheets/\w+)\.xml'
)


def save_marks(path: Path, marks: Marks) -> None:
    """Replace the file whole, and only by one that reads back with just these changes."""
    path = path.expanduser().resolve()
    with writing(path), FileLock(path.with_name(f'.{path.name}.lock'), _LOCK_SECONDS):
        before = Outcomes(path, to_fill=True)
        if crowded := [name for name in marks if len(before.slots.get(key_of(name), ())) > 1]:
            raise InputError(f'{path} lists {crowded[0]!r:.60} more than once; keep one of them')
        with replacing(path) as scratch:
            if path.exists():
                if not os.access(path, os.W_OK):
                    raise InputError(f'cannot write {path}: it is read-only')
                shutil.copy(path, scratch)
            suffix = path.suffix.lower()
            edit = _workbook if suffix == '.xlsx' else _text if suffix in SUFFIXES else _yaml
            edit(scratch, before, marks)
            wanted = before.values | {
                key_of(name): [] if verdict is None else [float(verdict)]
                for name, verdict in marks.items()
            }
            if Outcomes(scratch, to_fill=True).values != {k: v for k, v in wanted.items() if v}:
                raise InputError(f'{path} is laid out so that a verdict cannot be added to it')


def _word(verdict: bool | None, before: Outcomes) -> str:
    """A verdict, in the words that the file already uses."""
    used = {str(slot.value).casefold() for slots in before.slots.values() for slot in slots}
    words = next((pair for pair in _WORDS if used & set(pair)), _WORDS[0])
    return '' if verdict is None else words[not verdict]


def _sorted_out(
    rows: Sequence[Row], before: Outcomes, marks: Marks
) -> tuple[list[tuple[Slot, str]], list[list[str]]]:
    """The cells to change, and the rows to add after `rows`."""
    changed, added = [], [] if rows else [['run', 'success']]
    title, run, outcome, _ = find_columns(list(rows)) or (0, 0, 1, None)
    words = {verdict: _word(verdict, before) for verdict in (True, False, None)}
    for name, verdict in marks.items():
        if slots := before.slots.get(key_of(name)):
            changed.append((slots[0], words[verdict]))
        elif verdict is not None:
            cells = [''] * max(2, len(rows[title].cells) if rows else 0)
            # A spreadsheet would take a name that begins with such a sign for a formula.
            cells[run], cells[outcome] = './' * (name[0] in '=+-@') + name, words[verdict]
            added.append(cells)
    return changed, added


def _text(file: Path, before: Outcomes, marks: Marks) -> None:
    text = file.read_bytes().decode()
    mark, text = '\ufeff' * text.startswith('\ufeff'), text.removeprefix('\ufeff')
    delimiter = delimiter_of(text) if text.strip() or file.suffix.lower() == '.tsv' else ','
    lines = io.StringIO(text, newline='').readlines()
    ending = '\r\n' if '\r\n' in text else '\n'

    def line_of(cells: Sequence[str]) -> str:
        line = io.StringIO()
        csv.writer(line, delimiter=delimiter, lineterminator=ending).writerow(cells)
        return line.getvalue()

    changed, added = _sorted_out(read_sheets(file)[''], before, marks)
    by_line = {int(slot.where.rpartition(':')[2]): (slot.column, word) for slot, word in changed}
    reader, kept, first = csv.reader(lines, delimiter=delimiter, skipinitialspace=True), [], 0
    for cells in reader:
        if reader.line_num in by_line:
            column, word = by_line[reader.line_num]
            padded = cells + [''] * (column - len(cells))
            kept.append(line_of([*padded[:column], word, *padded[column + 1 :]]))
        else:
            kept += lines[first : reader.line_num]
        first = reader.line_num
    if kept and not kept[-1].endswith(('\n', '\r')):
        kept.append(ending)
    file.write_bytes(''.join([mark, *kept, *map(line_of, added)]).encode())


def _workbook(file: Path, before: Outcomes, marks: Marks) -> None:
    import openpyxl

    if not file.stat().st_size:
        openpyxl.Workbook().save(file)
    book = openpyxl.load_workbook(file, rich_text=True)
    with zipfile.ZipFile(file) as parts:
        plain = all(map(_PLAIN_PARTS.fullmatch, parts.namelist()))
    if not plain or any(cell.data_type == 'f' for s in book for row in s.rows for cell in row):
        raise InputError(
            f'{before.path} has formulas, pictures or the like, which saving it could spoil; '
            'save its outcomes as CSV, and give that file'
        )
    sheets = read_sheets(file)
    name = max(sheets, key=lambda name: (bool(find_columns(sheets[name])), bool(sheets[name])))
    changed, added = _sorted_out(sheets[name], before, marks)
    for slot, word in changed:
        sheet, line = slot.where.split(':')[-2:]
        book[sheet].cell(int(line), slot.column + 1).value = word or None
    for cells in added:
        book[name].append([cell or None for cell in cells])
    book.save(file)


def _yaml(file: Path, before: Outcomes, marks: Marks) -> None:
    from ruamel.yaml import YAML

    document, comments = read_yaml(file), ''
    if document is None:
        document, comments = {}, re.sub(r'(?<=[^\n])\Z', '\n', file.read_text('utf-8-sig'))
    grouped = is_grouped(document)
    for name, verdict in marks.items():
        if grouped:
            _regroup(document, name, verdict)
        else:
            key = next((key for key in document if key_of(str(key)) == key_of(name)), name)
            document[key] = None if verdict is None else _WORDS[0][not verdict]
    yaml, text = YAML(), io.StringIO()
    yaml.width = 1 << 16
    yaml.dump(document, text)
    file.write_text(comments + text.getvalue(), encoding='utf-8')


def _regroup(document: Any, name: str, verdict: bool | None) -> None:
    for runs in filter(None, document.values()):
        for at in [at for at, run in enumerate(runs) if key_of(str(run)) == key_of(name)]:
            del runs[at]
    if verdict is not None:
        groups = (key for key in document if VERDICT_NAMES[str(key).casefold()] == verdict)
        group = next(groups, _WORDS[0][not verdict])
        if document.get(group) is None:
            document[group] = []
        document[group].append(name)
