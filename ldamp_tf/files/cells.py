"""The cells of a text file or a sheet, however their numbers are spelled."""

import csv
import enum
import json
import math
import re
import unicodedata
import zipfile
from collections.abc import Iterable, Sequence
from pathlib import Path

from ldamp_tf.core import limits
from ldamp_tf.core.errors import InputError

MEMORY_PER_BYTE = 4  # Each cell becomes a Python object.
NO_READING = re.compile(
    r"(?i)-{1,3}|[–—]|#{2,12}|#n/a|#[a-z/0]+[!?]|n/?a|null|none|[-+]?(ovld|ol|over(load|flow)?)"
)
TIME_STAMP = re.compile(
    r"(?i)(\d{1,4}([-/.])\d\d?\2\d{1,4})?[ T]?"
    r"(\d\d?:\d\d(:\d\d)?([.,]\d+)? ?([ap]m|Z|[-+][\d:]+)?)?"
)
STARTS_AS_NUMBER = re.compile(r"""[\s,;|"'(]*[-+]?[.,]?\d""")
GROUPED = {
    mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}([{group} '’]\d{{3}})+([{mark}]\d*)?")
    for mark, group in (".,", ",.")
}
# Two columns would not have a second that is padded with zeros, or a first of minus zero.
SURELY_ONE_NUMBER = re.compile(r"-0,.*|.*,0\d.*|.*[eE].*|[^,]*")


class Text(enum.Enum):
    """What a cell holds where it is no number. A mark such as OVLD is the number NaN."""

    EMPTY = enum.auto()
    TIME = enum.auto()
    COMMENT = enum.auto()
    WORDS = enum.auto()


type Cell = float | complex | Text
type Grid = list[list[str]]


def read_text(path: Path) -> tuple[Grid, str]:
    """The cells of each line, and what separates them."""
    _check_size(path.stat().st_size, path)
    content = path.read_bytes()
    text = content.decode(json.detect_encoding(content), "replace")
    text = unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-")
    lines = text.replace("\r\r\n", "\n").splitlines()
    separator = _separator(path, lines)
    return [_split(line, separator) for line in lines], separator


def read_sheets(path: Path) -> dict[str, Grid]:
    import openpyxl

    with zipfile.ZipFile(path) as archive:
        _check_size(sum(member.file_size for member in archive.infolist()), path)
    sheets = {}
    with path.open("rb") as file:
        for sheet in openpyxl.load_workbook(file, read_only=True, data_only=True):
            sheet.reset_dimensions()  # Many programs state them wrongly.
            rows = [*sheet.iter_rows(values_only=True)]
            width = max(map(len, rows), default=0)
            _check_size(len(rows) * width, path)
            sheets[sheet.title] = [
                ["" if cell is None else str(cell) for cell in row] + [""] * (width - len(row))
                for row in rows
            ]
    return sheets


def parse(grid: Grid, separator: str, what: object) -> list[list[Cell]]:
    """With the decimal mark that makes more of the cells numbers."""
    with_points = [_parse_row(row, ".") for row in grid]
    if separator != ";" and not any("," in "".join(row) for row in grid):
        return with_points
    with_commas = [_parse_row(row, ",") for row in grid]
    points, commas = map(_count_words, (with_points, with_commas))
    if points != commas or separator == ",":
        return with_points if points <= commas else with_commas
    for line, rows in enumerate(zip(grid, with_points, with_commas, strict=True), 1):
        for text, one, other in zip(*rows, strict=True):
            if repr(one) != repr(other):
                raise InputError(
                    f"{what}, line {line}: the mark in {text!r} may group thousands or begin "
                    "decimals; save the numbers with commas between them and decimal points"
                )
    return with_points


def _check_size(size: int, path: Path) -> None:
    limits.check_bytes(size * MEMORY_PER_BYTE, path, "save it as .npy")


def _split(line: str, separator: str) -> list[str]:
    if line == '""':  # So pandas writes a missing value in a single column.
        return ["NaN"]
    if separator == " ":
        return line.split()
    # Line by line, so that a stray quote cannot swallow the lines below it.
    if '"' in line:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return line.split(separator) if line.strip(" ") else []


def _separator(path: Path, lines: Sequence[str]) -> str:
    """That of the middle line of numbers. A single column gets a tab, which it lacks."""
    body = [line for line in lines if STARTS_AS_NUMBER.match(line)]
    body = body if 2 * len(body) >= len(lines) else [*filter(re.compile(r"\d").search, lines)]
    middle = body[len(body) // 2] if body else ""
    for separator in ";\t|":
        if separator in middle:
            return separator
    if "," not in "".join(body):
        return " "
    if _all_numbers(body, ",") or _all_numbers(body, "."):
        return _separator_of_pairs(path, lines, body)
    is_spaced = len(middle.split()) > 1 and not re.search(r", | ,", middle)
    if "," in middle and not (is_spaced and _all_numbers(middle.split(), ",")):
        return ","
    return " " if is_spaced else "\t"


def _separator_of_pairs(path: Path, lines: Sequence[str], body: Sequence[str]) -> str:
    """Lines such as 12,5 are two columns, or one with decimal commas."""
    if any(SURELY_ONE_NUMBER.fullmatch(line.strip()) or '"' in line for line in body):
        return "\t"
    first = lines.index(body[0])
    if first:  # The header has as many columns.
        return "," if "," in lines[first - 1] else "\t"
    counts = [int(line.partition(",")[0].replace(".", "")) for line in body]
    if "." in body[0] or counts in ([*range(start, start + len(body))] for start in (0, 1)):
        return ","
    raise InputError(
        f"{path}: {body[0]!r} may be two numbers or one with a decimal comma; use decimal "
        "points, or name the columns in a first line"
    )


def _all_numbers(texts: Iterable[str], mark: str) -> bool:
    return not any(isinstance(_parse_cell(text, mark), Text) for text in texts)


def _count_words(rows: list[list[Cell]]) -> int:
    return sum(row.count(Text.WORDS) for row in rows)


def _parse_row(row: list[str], mark: str) -> list[Cell]:
    if mark == ".":
        try:
            return [*map(float, row)]
        except ValueError:
            pass
    return [_parse_cell(text, mark) for text in row]


def _parse_cell(text: str, mark: str) -> Cell:
    text = text.strip().strip("\"'").strip()
    if not text:
        return Text.EMPTY
    if NO_READING.fullmatch(text):
        return math.nan
    plain = re.sub(rf"[^-+\d{mark}]", "", text) if GROUPED[mark].fullmatch(text) else text
    if mark == "." or "." not in plain:
        plain = plain.replace(mark, ".")
        try:
            if re.search(r"\d[ij]\)?$", plain):
                return complex(plain.replace("i", "j").replace(" ", "").replace("+-", "-"))
            return float(plain)
        except ValueError:
            pass
    if TIME_STAMP.fullmatch(text):
        return Text.TIME
    return Text.COMMENT if text.startswith(("#", "%", "//")) else Text.WORDS
