import pytest

from ldamp_tf.core import atomic


def test_a_failed_write_keeps_the_old_file(tmp_path):
    (tmp_path / "x").write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic.replacing(tmp_path / "x") as scratch:
        scratch.write_text("half")
        raise KeyboardInterrupt
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"x": "old"}


def test_the_next_write_clears_what_a_killed_one_left(tmp_path):
    with atomic.replacing(tmp_path / "x.npy") as scratch:
        scratch.write_text("first")
    scratch.parent.mkdir()
    scratch.write_text("half")
    with atomic.replacing(tmp_path / "x.npy") as scratch:
        scratch.write_text("whole")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["whole"]
