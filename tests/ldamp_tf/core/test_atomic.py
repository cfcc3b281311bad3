import pytest

from ldamp_tf.core import atomic


def test_a_failed_write_keeps_the_old_file(tmp_path):
    (tmp_path / "x").write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic.replacing(tmp_path / "x") as scratch:
        scratch.write_text("half")
        raise KeyboardInterrupt
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"x": "old"}
