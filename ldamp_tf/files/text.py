"""Tables of numbers in text, as spreadsheets, MATLAB, NumPy and pandas write them."""

import csv
import re
from pathlib import Path

import numpy as np

from ldamp_tf import limits
from ldamp_tf.errors import InputError, note

COMMENTS = ("#", "%", "//", "sep=")
MISSING = frozenset({"NA", "N/A", "n/a", "null", "NULL", "None", "-"})
SURELY_DECIMAL = re.compile(r"-0,.*|.*,0\d.*|.*[eE].*")
GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})?")
TEXT_BYTES_PER_BYTE = 4  # Parsing holds each cell as a Python string.


def read_table(path: Path, whole_numbers: bool = False) -> np.ndarray:
    """The numbers in two dimensions, less titles, headers, comments and an index column."""
    limits.check_array(
        [path.stat().st_size * TEXT_BYTES_PER_BYTE // 4], "f4", path, "save it as .npy"
    )
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if "\0" in text:
        raise InputError(f"{path} is not UTF-8 text; save it again as UTF-8")
    lines = {
        number: line.replace("\N{MINUS SIGN}", "-")
        for number, line in enumerate(text.splitlines(), 1)
        if re.search(r"\w", line) and not line.strip().startswith(COMMENTS)
    }
    separator = _separator(path, list(lines.values()), whole_numbers)
    rows = {number: _cells(line, separator) for number, line in lines.items()}
    header: list[str] = []
    table: list[np.ndarray] = []
    for number, cells in rows.items():
        values = [_number(cell, separator != ",") for cell in cells]
        if not table and _is_header(cells, values):
            header = cells
        elif None in values:
            cell = cells[values.index(None)]
            raise InputError(
                f"{path}, line {number}: {cell[:40]!r} is not a number; fix or remove it"
            )
        elif table and len(values) != len(table[0]):
            raise InputError(
                f"{path}, line {number}: {len(values)} values, where the lines above have "
                f"{len(table[0])}; is the file cut short?"
            )
        else:
            table.append(np.array(values))
    if not table:
        raise InputError(f"{path} holds no table of numbers")
    _refuse_grouping(path, [cell for cells in list(rows.values())[-len(table) :] for cell in cells])
    return _without_index(path, np.stack(table), header, whole_numbers)


def _separator(path: Path, lines: list[str], whole_numbers: bool) -> str | None:
    """The separator of the table's body; None stands for runs of blanks."""
    body = [line.strip() for line in lines if re.match(r"""[\s,;|"'(]*[-+.]?\.?\d""", line)]
    sample = body[len(body) // 2 :] or [""]
    for separator in ";\t|":
        if separator in sample[0]:
            return separator
    if not any("," in line for line in sample) or re.search(r"\d +[-+]?\d", sample[0]):
        return None
    if whole_numbers or not all(re.fullmatch(r"[-+]?\d+(,\d+)?([eE][-+]?\d+)?", x) for x in body):
        return ","
    # Every line looks like 12,5: two columns, or one with decimal commas.
    if any(SURELY_DECIMAL.fullmatch(line) or "," not in line for line in sample):
        return ";"
    if len(lines) > len(body) and "," in lines[-len(body) - 1]:
        return ","
    raise InputError(
        f"{path}: {sample[0]!r} may be two numbers or one with a decimal comma; "
        "use decimal points, or semicolons between the columns"
    )


def _cells(line: str, separator: str | None) -> list[str]:
    cells = (
        next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        if separator
        else line.split()
    )
    cells = [cell.strip().strip("\"'") for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _number(cell: str, decimal_comma: bool) -> float | complex | None:
    text = cell.replace(",", ".") if decimal_comma else cell
    try:
        return float(text)
    except ValueError:
        try:
            return complex(re.sub(r"(?<=\d)i$", "j", text.replace(" ", "").replace("+-", "-")))
        except ValueError:
            return None


def _is_header(cells: list[str], values: list[float | complex | None]) -> bool:
    """Words with no number among them, or the column numbers that pandas writes."""
    counted = [str(column) for column in range(len(cells))]
    if (cells == counted and len(cells) > 2) or cells == ["", *counted[:-1]]:
        return True
    words = [cell for cell, value in zip(cells, values, strict=True) if value is None]
    is_title = values[0] is None and re.match(r"[^\W\d]{2}", cells[0]) and cells[0] not in MISSING
    return bool(is_title) or (
        len(words) == len(cells)
        and not MISSING.issuperset(cells)
        and not re.match(r"[-+]?\d", cells[0])
    )


def _refuse_grouping(path: Path, cells: list[str]) -> None:
    marked = [cell for cell in cells if "," in cell]
    if marked and (any("." in cell for cell in cells) or all(map(GROUPED.fullmatch, marked))):
        raise InputError(
            f"{path}: the comma in {marked[0]!r} may group thousands or mark decimals; "
            "save the numbers with decimal points and no grouping"
        )


def _without_index(path: Path, table: np.ndarray, header: list[str], whole: bool) -> np.ndarray:
    counts = table[:, 0] - np.arange(len(table))
    is_counter = table.shape[1] > 1 and counts[0] in (0, 1) and (counts == counts[0]).all()
    if is_counter and (header[:1] == [""] or (len(table) > 7 and not whole)):
        note(f"the first column of {path} only counts the rows, and is left out")
        return table[:, 1:]
    return table
