import resource

import psutil
import pytest

from ldamp_tf import InputError, Instrument
from ldamp_tf.core import limits


@pytest.mark.parametrize(
    ("line", "file"),
    [("0::/pod/job", "pod/memory.max"), ("4:memory:/job", "memory/memory.limit_in_bytes")],
)
def test_a_containers_limit_stops_a_table_before_it_is_built(line, file, tmp_path, monkeypatch):
    (tmp_path / "own").write_text(f"3:cpu:/\n{line}\n")
    (tmp_path / file).parent.mkdir()
    (tmp_path / file).write_text(f"{2**29}\n")
    (tmp_path / "memory.max").write_text("max\n")
    monkeypatch.setattr(limits, "CGROUPS", tmp_path)
    monkeypatch.setattr(limits, "OWN_CGROUPS", tmp_path / "own")
    assert limits.memory() == 2**29
    with pytest.raises(InputError, match="order of patterns"):
        Instrument(hadamard="coarse_to_fine", shape=(8192, 8192), patterns=9).operator()


@pytest.mark.skipif(not hasattr(psutil, "RLIMIT_AS"), reason="the system has no such limit")
def test_memory_is_what_is_left_of_the_address_space():
    before = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 2**30, before[1]))
    try:
        assert limits.memory() == pytest.approx(2**30, rel=0.1)
    finally:
        resource.setrlimit(resource.RLIMIT_AS, before)
