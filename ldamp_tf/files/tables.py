"""The table of numbers among a file's cells. No cell inside it is ever dropped.

Settings, titles and headers lie above it and a footer below. Where the cells alone cannot tell
data from labels, each version is offered in turn, and the instrument's count picks one.
"""

import dataclasses
import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from ldamp_tf.core.errors import InputError
from ldamp_tf.files import cells
from ldamp_tf.files.cells import Cell, Grid, Text

LEAST_AXIS = 8  # Fewer numbers may rise in step by chance.
SPOILT_NUMBER = re.compile(r"[^,:=]*\d[.,]\d+\D{0,4}|\W*\d[.,]\d\S*")
AXIS_NAME = re.compile(r"(?i)\W*(t|time.*|index)?\W*")
SCPI_OVERLOADS = (9.9e37, -9.9e37, 9.91e37)  # What meters send in place of a reading.


class Version(NamedTuple):
    values: np.ndarray
    lines: np.ndarray  # Of each row, in the file.
    remarks: list[str]


@dataclasses.dataclass(frozen=True)
class Table:
    """Every line from the first of numbers to the last. A cell without a number is NaN."""

    values: np.ndarray
    lines: np.ndarray
    is_empty: np.ndarray  # For each row.
    empty_is_missing: bool  # What an empty row means, if no count tells.
    header: list[str]
    follows_empty_line: bool

    @property
    def may_start_with_header(self) -> bool:
        """pandas names its columns 0, 1, 2, and so on."""
        counts = np.array_equal(self.values[0], np.arange(self.values.shape[1]))
        return counts and len(self.values) > 1 and not any(self.header)

    def check_clear_without_count(self, what: object) -> None:
        """A wrong guess at the first row would shift every reading."""
        advice = "give the count of patterns as `patterns`, or name the column in a first line"
        if self.may_start_with_header and self.values.shape[1] < LEAST_AXIS:
            doubt = f"line {self.lines[0]} may be a reading or pandas' header"
        elif self.follows_empty_line and self.lines[0] == 2:
            doubt = "line 1 is empty, and may be a missing reading"
        else:
            return
        raise InputError(f"{what}: {doubt}; {advice}")

    def versions(self, kind: str) -> Iterator[Version]:
        """The likeliest first. `kind` is readings, indices or entries."""
        options = self._starts(kind), self._empty_rows(kind), self._axis_columns(kind)
        for start, keeps_empty, columns in itertools.product(*options):
            rows = np.flatnonzero(keeps_empty | ~self.is_empty)[max(start, 0) :]
            values, lines = np.delete(self.values[rows], columns, 1), self.lines[rows]
            if start < 0:
                values, lines = np.insert(values, 0, np.nan, 0), np.insert(lines, 0, lines[0] - 1)
            remarks = {
                f"line {self.lines[0]} is taken for a header, and left out": start > 0,
                f"line {self.lines[0]} is read as data, not as pandas' header": (
                    start == 0 and kind == "entries" and self.may_start_with_header
                ),
                f"column {', '.join(str(c + 1) for c in columns)} only counts the rows or the "
                "time, and is left out": bool(columns),
                "its numbers only rise, as times do; is the column of readings missing?": (
                    kind == "readings" and _rises_evenly(values.ravel())
                ),
            }
            yield Version(values, lines, [remark for remark, holds in remarks.items() if holds])

    def _starts(self, kind: str) -> list[int]:
        """The first row of data: 1 under a header of numbers, −1 for an empty first reading."""
        first, rest = self.values[0], self.values[1:]
        if np.isnan(first).all():  # A missing reading, or dashes in place of units.
            return [0, 1] if kind == "readings" else [int(any(self.header))]
        if kind == "readings" and self.follows_empty_line:
            return [0, -1]
        if kind == "readings" and len(rest) and _rises_evenly(first):
            return [1, 0]
        if not self.may_start_with_header or kind == "indices":
            return [0]
        is_unlike_rest = len(first) > 2 and (rest != rest.round())[np.isfinite(rest)].any()
        return [1, 0] if len(first) >= LEAST_AXIS or is_unlike_rest else [0, 1]

    def _empty_rows(self, kind: str) -> list[bool]:
        if not self.is_empty.any():
            return [False]
        if kind != "readings":
            return [self.empty_is_missing and self.values.shape[1] == 1]
        # A row with a missing reading would still have its time.
        is_missing = self.empty_is_missing and not self._axis_columns(kind)[0]
        return [is_missing, not is_missing]

    def _axis_columns(self, kind: str) -> list[list[int]]:
        """The columns that may hold times or row numbers, and not data."""
        values = self.values[~self.is_empty][int(self.may_start_with_header) :]
        height, width = values.shape
        if width == 1:
            return [[]]
        is_named = bool(self.header) and bool(AXIS_NAME.fullmatch(self.header[0]))
        counts = any(np.array_equal(values[:, 0], np.arange(height) + base) for base in (0, 1))
        if counts and (is_named or (height >= LEAST_AXIS and kind != "indices")):
            first = [0]
        else:
            rises = kind == "readings" and (np.diff(values[:, 0].real) >= 0).all()
            first = [0] if rises and is_named else []
        if kind != "readings":
            return [first, []]
        rising = sorted({*first, *(c for c in range(width) if _rises_evenly(values[:, c]))})
        rising = rising if len(rising) < width else first
        # Across few frames, a reading may well rise too.
        return [rising, rising[:1], []] if height > width else [first, rising[:1], []]

    def pick(self, kind: str, fits: Callable[[tuple[int, ...]], bool]) -> Version:
        fitting = (version for version in self.versions(kind) if fits(version.values.shape))
        return next(fitting, None) or next(self.versions(kind))


def find_table(grid: Grid, separator: str, what: object) -> Table:
    rows = cells.parse(grid, separator, what)
    columns = _table_columns(rows, what)
    kinds = [_row_kind(row, columns) for row in rows]
    if "numbers" not in kinds:
        index = next(i for i, row in enumerate(rows) if _has_number(row))
        raise InputError(f"{what}, line {index + 1}: {_fault(grid, rows, index, columns)}")
    first, last = _extent(rows, kinds, columns[0])
    if _is_header_over_an_index(rows[first]) and first < last:
        first += 1
    numeric = [c for c in columns if rows[last][c : c + 1] != [Text.TIME]]
    for index in range(max(first - 1, 0), min(last + 2, len(rows))):
        is_inside = first <= index <= last
        if kinds[index] == "other" and (
            is_inside or _resembles_data(grid[index], rows[index], columns)
        ):
            raise InputError(f"{what}, line {index + 1}: {_fault(grid, rows, index, columns)}")

    inside = [index for index in range(first, last + 1) if kinds[index] != "comment"]
    values = np.array([_numbers(rows[index], numeric) for index in inside])
    values[np.isin(values, SCPI_OVERLOADS)] = np.nan
    is_empty = np.array([kinds[index] == "empty" for index in inside])
    has_cells = len(columns) == 1 or any(rows[i] for i in inside if kinds[i] == "empty")
    is_double_spaced = 2 * is_empty.sum() + 1 >= len(inside) > 3
    header = grid[first - 1] if first and kinds[first - 1] not in ("empty", "comment") else []
    return Table(
        values,
        np.array(inside) + 1,
        is_empty,
        empty_is_missing=has_cells and not is_double_spaced and numeric == columns,
        header=[header[c] for c in numeric] if len(header) > columns[-1] else [],
        follows_empty_line=len(columns) == 1 and first > 0 and kinds[first - 1] == "empty",
    )


def _table_columns(rows: list[list[Cell]], what: object) -> list[int]:
    """Those with numbers or times. A column of labels, or of remarks on few rows, is beside it."""
    filled: Counter[int] = Counter()
    with_numbers = [row for row in rows if _has_number(row)]
    sample = with_numbers[len(with_numbers) // 4 :]  # Settings lie above.
    for row in sample[:: len(sample) // 200 + 1]:
        filled.update(
            c for c, cell in enumerate(row) if cell is Text.TIME or not isinstance(cell, Text)
        )
    if not filled:
        raise InputError(f"{what} holds no table of numbers")
    most = max(filled.values())
    columns = sorted(column for column, count in filled.items() if 4 * count >= most)
    return [*range(columns[0], columns[-1] + 1)] if len(sample) < LEAST_AXIS else columns


def _has_number(row: list[Cell]) -> bool:
    return not all(isinstance(cell, Text) for cell in row)


def _row_kind(row: list[Cell], columns: list[int]) -> str:
    if len(row) == len(columns) and not any(isinstance(cell, Text) for cell in row):
        return "numbers" if any(cell == cell for cell in row) else "missing"
    if all(cell is Text.EMPTY for cell in row):
        return "empty"
    if row[0] is Text.COMMENT:
        return "comment"
    own = [row[c] for c in columns if c < len(row)]
    has_more = _has_number(row[columns[-1] + 1 :])
    if len(own) < len(columns) or has_more or {Text.WORDS, Text.COMMENT} & {*own}:
        return "other"
    numbers = [cell for cell in own if not isinstance(cell, Text)]
    if any(number == number for number in numbers):
        return "numbers"
    return "missing" if numbers or Text.TIME in own[:-1] else "other"


def _extent(rows: list[list[Cell]], kinds: list[str], first_column: int) -> tuple[int, int]:
    """The table's first and last row."""
    numbered = [index for index, kind in enumerate(kinds) if kind == "numbers"]
    # A setting is a name and a number, and so looks like a row with a label.
    unlabelled = [index for index in numbered if Text.WORDS not in rows[index][:first_column]]
    first, last = (unlabelled or numbered)[0], (unlabelled or numbered)[-1]
    while first > 0 and kinds[first - 1] in ("numbers", "missing"):
        first -= 1
    while last + 1 < len(rows) and kinds[last + 1] in ("numbers", "missing"):
        last += 1
    return first, last


def _is_header_over_an_index(row: list[Cell]) -> bool:
    return row == [Text.EMPTY, *range(len(row) - 1)]


def _resembles_data(texts: list[str], row: list[Cell], columns: list[int]) -> bool:
    """A damaged first or last row, which must not pass for a header or a footer."""
    start = " ".join(texts) if columns == [0] else texts[0]
    return not isinstance(row[0], Text) or bool(SPOILT_NUMBER.fullmatch(start))


def _fault(grid: Grid, rows: list[list[Cell]], index: int, columns: list[int]) -> str:
    for column in columns:
        if rows[index][column : column + 1] in ([Text.WORDS], [Text.COMMENT]):
            return f"{grid[index][column][:40]!r} is not a number; fix or remove it"
    return (
        f"{len(rows[index])} values, where the other lines have {columns[-1] + 1}; "
        "is the file cut short?"
    )


def _numbers(row: list[Cell], columns: list[int]) -> list[float | complex]:
    own = [row[c] if c < len(row) else Text.EMPTY for c in columns]
    return [np.nan if isinstance(cell, Text) else cell for cell in own]


def _rises_evenly(values: np.ndarray) -> bool:
    values = values[np.isfinite(values)]
    if len(values) < LEAST_AXIS or np.iscomplex(values).any():
        return False
    values = values.real
    if (np.diff(values) < 0).any() or values[0] == values[-1]:
        return False
    # A long rise is no chance, even if the clock paused.
    return len(values) > 50 or np.corrcoef(values, np.arange(len(values)))[0, 1] > 0.99
