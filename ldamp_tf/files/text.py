"""Tables of numbers in text, as spreadsheets, MATLAB, NumPy and pandas write them."""

import contextlib
import csv
import re
import unicodedata
from pathlib import Path

import numpy as np

from ldamp_tf.core import limits
from ldamp_tf.core.errors import InputError, note

WORD = re.compile(r"\w")
COMMENT = re.compile(r"\s*(#(?![A-Z/0]+[!?]|N/A)|%|//|sep=)")  # #DIV/0! is a cell.
STARTS_AS_NUMBER = re.compile(r"""[\s,;|"'(]*[-+]?\.?\d""")
ONE_COMMA = re.compile(r"[-+]?\d+(,\d+)?([eE][-+]?\d+)?")
SURELY_DECIMAL = re.compile(r"-0,.*|.*,0\d.*|.*[eE].*|[^,]*")
GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
SPOILT_NUMBER = re.compile(r"(?i)n/?a|null|none|#.*|.*\d[.,]\d+")
MEMORY_PER_BYTE = 4  # Parsing holds each cell as a Python string.

Number = float | complex


def read_table(path: Path, whole_numbers: bool = False) -> np.ndarray:
    """The numbers in two dimensions, less titles, headers, comments and an index column."""
    limits.check_array([path.stat().st_size * MEMORY_PER_BYTE // 4], "f4", path, "save it as .npy")
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if "\0" in text:
        raise InputError(f"{path} is not UTF-8 text; save it again as UTF-8")
    text = unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-")
    lines = {
        number: line
        for number, line in enumerate(text.splitlines(), 1)
        if WORD.search(line) and not COMMENT.match(line)
    }
    separator = _separator(path, list(lines.values()), whole_numbers)
    width = len(_cells(lines[max(lines)], separator)) if lines else 0
    header: list[str] = []
    for number, line in list(lines.items()):
        cells = _cells(line, separator)
        if not _is_header(cells, [_number(cell, separator != ",") for cell in cells], width):
            return _without_index(path, _body(path, lines, separator), header, whole_numbers)
        header = cells
        del lines[number]
    raise InputError(f"{path} holds no table of numbers")


def _body(path: Path, lines: dict[int, str], separator: str | None) -> np.ndarray:
    if separator != ";":  # Beside semicolons, a point may group thousands.
        with contextlib.suppress(ValueError):
            return np.loadtxt(lines.values(), delimiter=separator, comments=None, ndmin=2)

    # Cell by cell is ten times slower, but reads other spellings and names the line at fault.
    rows = {number: _cells(line, separator) for number, line in lines.items()}
    table: list[np.ndarray] = []
    for number, cells in rows.items():
        values = [_number(cell, separator != ",") for cell in cells]
        if None in values:
            cell = cells[values.index(None)][:40]
            raise InputError(f"{path}, line {number}: {cell!r} is not a number; fix or remove it")
        if table and len(values) != len(table[0]):
            raise InputError(
                f"{path}, line {number}: {len(values)} values, where the lines above have "
                f"{len(table[0])}; is the file cut short?"
            )
        table.append(np.array(values))
    _refuse_grouping(path, list(rows.values()), separator)
    return np.stack(table)


def _separator(path: Path, lines: list[str], whole_numbers: bool) -> str | None:
    """The separator of the table's body; None stands for runs of blanks."""
    body = [line.strip() for line in lines if STARTS_AS_NUMBER.match(line)] or [""]
    sample = body[len(body) // 2]
    for separator in ";\t|":
        if separator in sample:
            return separator
    if not any("," in line for line in body) or re.search(r"\d +[-+]?\d", sample):
        return None
    if whole_numbers or not all(map(ONE_COMMA.fullmatch, body)):
        return ","
    # Every line looks like 12,5: two columns, or one with decimal commas.
    if len(lines) > len(body) and "," in lines[-len(body) - 1]:
        return ","
    if any(map(SURELY_DECIMAL.fullmatch, body)):
        return ";"
    raise InputError(
        f"{path}: {sample!r} may be two numbers or one with a decimal comma; "
        "use decimal points, or semicolons between the columns"
    )


def _cells(line: str, separator: str | None) -> list[str]:
    cells = line.split()
    if separator:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    cells = [cell.strip().strip("\"'") for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _number(cell: str, decimal_comma: bool) -> Number | None:
    text = cell.replace(",", ".") if decimal_comma else cell
    try:
        if text.endswith(("i", "j", ")")) and re.search(r"\d[ij]\)?$", text):
            return complex(text.replace("i", "j").replace(" ", "").replace("+-", "-"))
        return float(text)
    except ValueError:
        return None


def _is_header(cells: list[str], values: list[Number | None], width: int) -> bool:
    """A title, names for the columns, or the numbers that pandas gives them."""
    counted = [str(column) for column in range(len(cells))]
    if (cells == counted and len(cells) > 2) or cells == ["", *counted[:-1]]:
        return True
    if len(cells) != width:
        return values[0] is None and not SPOILT_NUMBER.fullmatch(" ".join(cells))
    return all(value is None for value in values) and not any(map(SPOILT_NUMBER.fullmatch, cells))


def _refuse_grouping(path: Path, rows: list[list[str]], separator: str | None) -> None:
    commas, points = ([cell for row in rows for cell in row if mark in cell] for mark in ",.")
    marked = commas or (points if separator == ";" else [])
    if marked and ((commas and points) or all(map(GROUPED.fullmatch, marked))):
        raise InputError(
            f"{path}: the mark in {marked[0]!r} may group thousands or begin decimals; "
            "save the numbers with commas between them, decimal points and no grouping"
        )


def _without_index(path: Path, table: np.ndarray, header: list[str], whole: bool) -> np.ndarray:
    counts = table[:, 0] - np.arange(len(table))
    is_counter = table.shape[1] > 1 and counts[0] in (0, 1) and (counts == counts[0]).all()
    if is_counter and (header[:1] == [""] or (len(table) > 7 and not whole)):
        note(f"the first column of {path} only counts the rows, and is left out")
        return table[:, 1:]
    return table
