import datetime

import numpy as np
import openpyxl
import pytest

from ldamp_tf import InputError, Instrument
from ldamp_tf.files.arrays import read_array

pytestmark = pytest.mark.filterwarnings("ignore::ldamp_tf.core.errors.InputNote")
REAL = np.array([[1.5, -2, 3], [0.25, 0, 1200]])
Y = np.array([2073.1, -536.046, 373.162, -12.5, 0.25, -133, 210.25, 21.75, -1122.5, 8.5, 9, -4.5])
PLAIN = [f"{value:g}" for value in Y]
TIMED = [f"{0.002 * row:.3f},{value}" for row, value in enumerate(PLAIN)]
LVM = ["LabVIEW Measurement\t", "Writer_Version\t2", "Date\t2024/01/05", "***End_of_Header***\t"]


def read(folder, lines, patterns=None, encoding="utf-8"):
    (folder / "y.csv").write_text("\n".join(lines) + "\n", encoding)
    camera = Instrument(hadamard="natural", shape=(4, 4), patterns=patterns)
    return np.squeeze(camera.read(folder / "y.csv"))


@pytest.mark.parametrize(
    "text",
    [
        "1.5,-2,3\n0.25,0,1200",
        "\ufeffa,b,c\r\n\r\n1.5, -2, 3,\r\n,,,\r\n0.25, 0, 1.2e3,\r\n",
        "Run 7, second try\nsep=;\nx;y;z\n1,5;-2;3\n0,25;0;1200\n",
        '% MATLAB\n"1.5"\t"\N{MINUS SIGN}2"\t"3"\n0.25\t0\t1200\n',
        "  1.5  -2  3\n  .25   0  1200\n",
        ",0,1,2\n0,1.5,-2,3\n1,0.25,0,1200\n",
        "0,1,2\n1.5,-2,3\n0.25,0,1200\n",
    ],
)
@pytest.mark.filterwarnings("ignore::ldamp_tf.core.errors.InputNote")
def test_tables_as_people_save_them(text, tmp_path):
    (tmp_path / "a.csv").write_bytes(text.encode())
    np.testing.assert_array_equal(read_array(tmp_path / "a.csv"), REAL)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("12,5\n13,25\n", "decimal comma"),
        ("1,200;5\n3,400;6\n", "group thousands"),
        ("1,2,3\n4,,6\n", "line 2"),
        ("NA,2,3\n4,5,6\n", "line 1"),
        ("1,2,3\n4,5\n", "cut short"),
        ("1,2,3\n4,nan,6\n", "NaN"),
        ("#DIV/0!,2,3\n4,5,6\n", "line 1"),
        ("1.5,(2.5),3\n4,5,6\n", "line 1"),
        ("1.200;5\n3.400;6\n", "group thousands"),
        ("about 1.5\n2\n3\n4\n5\n", "line 1"),
        ("just words\n", "no table"),
    ],
)
def test_unclear_tables_are_refused(text, words, tmp_path):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(InputError, match=words):
        read_array(tmp_path / "a.csv")


@pytest.mark.parametrize("patterns", [None, len(Y)])
@pytest.mark.parametrize(
    "lines",
    [
        [",".join(PLAIN)],
        ["signal", *(value.replace(".", ",") for value in PLAIN)],
        [f"{value:,}" for value in Y],
        [f"{value:,}".translate(str.maketrans(".,", ",.")) + ";" for value in Y],
        [line for value in PLAIN for line in (value, "")],
        TIMED,
        [*TIMED[:5], "", ",", *TIMED[5:]],
        [line.replace(",", " ").replace(".", ",") for line in TIMED],
        [",0", *(f"{row},{value}" for row, value in enumerate(PLAIN))],
        [f"{value},{row + 1}" for row, value in enumerate(PLAIN)],
        [",".join(str(row / 4) for row in range(len(Y))), ",".join(PLAIN)],
        [f"p{row},{value},V" for row, value in enumerate(PLAIN)],
        [f"2024-01-05 12:00:{row:02}.5,{value}" for row, value in enumerate(PLAIN)],
        ["Model,DSO", "Interval,2.0e-03", "Length,12", "", "TIME,CH1", *TIMED, "", "End of data"],
        ["Length,12", *TIMED, "Mean,4.5"],
        [*LVM, "Samples\t12\t", "X_Value\tVoltage\tComment", *(f"\t{value}" for value in PLAIN)],
    ],
)
def test_readings_as_instruments_save_them(lines, patterns, tmp_path):
    np.testing.assert_array_equal(read(tmp_path, lines, patterns), Y)


@pytest.mark.parametrize("encoding", ["utf-16", "utf-8-sig", "cp1252"])
def test_encodings(encoding, tmp_path):
    np.testing.assert_array_equal(read(tmp_path, ["Signal (µV)", *PLAIN], None, encoding), Y)


@pytest.mark.parametrize("mark", ["", '""', "--", "#####", "OVLD", "NaN", "#N/A", "9.9E37"])
@pytest.mark.parametrize("row", [0, 5])
def test_a_missing_reading_keeps_its_place(mark, row, tmp_path):
    expected = np.where(np.arange(len(Y)) == row, np.nan, Y)
    single = [*PLAIN[:row], mark, *PLAIN[row + 1 :]]
    timed = [f"{index / 8},{value}" for index, value in enumerate(single)]
    np.testing.assert_array_equal(read(tmp_path, timed), expected)
    np.testing.assert_array_equal(read(tmp_path, single, len(Y)), expected)
    if mark or row:
        np.testing.assert_array_equal(read(tmp_path, single), expected)


def test_too_many_missing_readings_are_refused_by_line(tmp_path):
    with pytest.raises(InputError, match=r"line 3; at most a fifth"):
        read(tmp_path, [*PLAIN[:2], "--", "--", "--", *PLAIN[5:]])


def test_the_count_of_patterns_settles_a_doubtful_line(tmp_path):
    np.testing.assert_array_equal(read(tmp_path, ["0", *PLAIN], 12), Y)
    np.testing.assert_array_equal(read(tmp_path, ["0", *PLAIN], 13), [0, *Y])
    np.testing.assert_array_equal(read(tmp_path, [*PLAIN[:4], "", *PLAIN[4:]], 12), Y)
    for first in ("0", ""):
        with pytest.raises(InputError, match=r"line 1 .*`patterns`"):
            read(tmp_path, [first, *PLAIN])


@pytest.mark.parametrize("rows", [[[0, 1, 2], [5, 3, 4]], [range(20)], [[0], [1], [2]]])
def test_numbers_that_look_like_a_header_are_read(rows, tmp_path):
    np.savetxt(tmp_path / "a.csv", rows, "%d", ",")
    np.testing.assert_array_equal(read_array(tmp_path / "a.csv"), rows)


def test_an_empty_line_in_a_list_of_indices_is_refused(tmp_path):
    (tmp_path / "rows.txt").write_text("0\n4\n\n2\n7\n5\n")
    with pytest.raises(InputError, match="line 3"):
        read_array(tmp_path / "rows.txt", whole_numbers=True)


def test_a_sheet(tmp_path):
    book = openpyxl.Workbook()
    book.create_sheet("notes").append(["no numbers here"])
    for row in [["Run 7"], [], ["when", "signal"]]:
        book.active.append(row)
    for second, value in enumerate(Y):
        book.active.append(
            [datetime.datetime(2024, 1, 5, 9, 0, second), None if second == 3 else value]
        )
    book.save(tmp_path / "y.xlsx")
    y = Instrument(hadamard="natural", shape=(4, 4)).read(tmp_path / "y.xlsx")
    np.testing.assert_array_equal(y[:, 0], [*Y[:3], np.nan, *Y[4:]])
