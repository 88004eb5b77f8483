"""Read a map drawn in text, with walls as whole cells or as thin lines between cells."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from rm_learning.errors import InputError
from rm_learning.files import composed
from rm_sim.rules import COMPASS, Cell, shifted

MAX_SIDE = 256
WALL, FLOOR, START = '#', '.', 'S'
THIN_WALLS = '+-|#'

_Lines = list[tuple[str, str]]  # The place of each line, and its text.


class FloorPlan(NamedTuple):
    """The character of each open cell, and where each of the four actions leads from it."""

    rows: int
    columns: int
    marks: dict[Cell, str]
    neighbours: dict[Cell, tuple[Cell, ...]]

    def distances(self, goals: list[Cell]) -> dict[Cell, int]:
        """The fewest moves to a goal, from each cell that is joined to one."""
        found, queue = dict.fromkeys(goals, 0), list(goals)
        for cell in queue:
            for beside in self.neighbours[cell]:
                if beside not in found:
                    found[beside] = found[cell] + 1
                    queue.append(beside)
        return found


def parse_plan(text: str, legend: Collection[str], source: object, first_line: int) -> FloorPlan:
    """Parse a map that starts on `first_line` of `source`. One that begins with + is thin."""
    lines = _rectangle(composed(text), source, first_line)
    thin = lines[0][1].startswith('+') and '+' not in legend
    rows, columns = len(lines), len(lines[0][1])
    if thin and not (rows % 2 and columns % 2):
        raise InputError(
            f'{lines[0][0]}: cells and thin walls alternate, so the map needs an odd number of '
            f'lines and of columns, found {rows} and {columns}'
        )
    if thin:
        rows, columns = rows // 2, columns // 2
    if max(rows, columns) > MAX_SIDE:
        raise InputError(
            f'{lines[0][0]}: the map has {rows} x {columns} cells; '
            f'the limit is {MAX_SIDE} x {MAX_SIDE}'
        )
    marks = dict(_open_cells(lines, thin, {FLOOR, START, *legend}))

    def reached(cell: Cell, direction: Cell) -> Cell:
        if (beyond := shifted(cell, direction)) not in marks:
            return cell
        row, column = cell[0] + beyond[0] + 1, cell[1] + beyond[1] + 1
        return cell if thin and lines[row][1][column] in THIN_WALLS else beyond

    neighbours = {cell: tuple(reached(cell, way) for way in COMPASS) for cell in marks}
    return FloorPlan(rows, columns, marks, neighbours)


def _rectangle(text: str, source: object, first_line: int) -> _Lines:
    lines = [
        (f'{source}:{number}', line.strip())
        for number, line in enumerate(text.split('\n'), first_line)
        if line.strip()
    ]
    if not lines:
        raise InputError(f'{source}:{first_line}: the map is empty')
    for place, line in lines:
        if len(line) != len(lines[0][1]):
            raise InputError(
                f'{place}: this line of the map has {len(line)} characters and the first has '
                f'{len(lines[0][1])}; fill it with {FLOOR} for floor or {WALL} for wall'
            )
    return lines


def _open_cells(lines: _Lines, thin: bool, known: set[str]) -> Iterator[tuple[Cell, str]]:
    for row, (place, line) in enumerate(lines):
        for column, mark in enumerate(line):
            if thin and not (row % 2 and column % 2):
                if mark not in THIN_WALLS + ' ' + FLOOR:
                    raise InputError(
                        f'{place}: {mark!r} in column {column + 1} lies between cells, '
                        'where only + - | or a space can go'
                    )
            elif mark in known:
                yield (row // 2, column // 2) if thin else (row, column), mark
            elif mark != WALL:
                fix = f'write floor as {FLOOR}' if mark.isspace() else 'add it to the legend'
                if mark.isspace() and not thin:
                    fix += ', with no spaces between cells, under `map: |`'
                raise InputError(f'{place}: unknown cell {mark!r} in column {column + 1}; {fix}')
