import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

EXAMPLES = Path(__file__).parents[1] / "examples"


def decibels(result):
    return list(map(float, re.findall(r"(\S+) dB", result.stdout)))


def test_a_calibration_is_learned_through_the_recovery(run):
    before, after, reloaded = decibels(run(f"python '{EXAMPLES}/keras_layer.py'"))
    assert after > before + 1
    assert reloaded == pytest.approx(after, abs=0.02)


@pytest.mark.parametrize("name", ["new_operator", "new_iteration"])
def test_an_extension_trains_and_exports(name, run):
    result = run(f"python '{EXAMPLES}/{name}.py'")
    before, after = decibels(result)
    assert after > before > 18
    assert "exported as version 1" in result.stdout


def test_unmixing_draws_its_maps(run, data, tmp_path):
    run(f"python '{EXAMPLES}/unmixing.py' '{data}/unmixing' maps.png")
    assert len(np.unique(Image.open(tmp_path / "maps.png"))) > 200
