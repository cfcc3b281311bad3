import numpy as np
import pytest
from PIL import Image

from ldamp_tf import InputError
from trainers.data import patches, sources
from trainers.data.patches import Patches
from trainers.data.synthetic import phantom
from trainers.data.uneven_noise import block_factors
from trainers.image import mixture


def test_a_folder_as_people_have_it(tmp_path, capsys):
    (tmp_path / "trip" / ".thumbnails").mkdir(parents=True)
    Image.new("RGB", (50, 30), (51, 51, 51)).save(tmp_path / "trip" / "a.JPG")
    Image.fromarray(np.full((3, 5), 26214, np.uint16)).save(tmp_path / "small.png")
    Image.new("F", (40, 40), 0.6).save(tmp_path / "float.tif")
    Image.new("L", (40, 40), 255).save(tmp_path / "trip" / ".thumbnails" / "a.png")
    (tmp_path / "notes.txt").write_text("hello")
    (tmp_path / "broken.png").write_text("hello")
    batch = next(iter(Patches(sources.open_source(str(tmp_path)), (16, 24), 200).dataset(0)))
    assert batch["image"].shape == (200, 16, 24, 1)
    assert set(np.round(10 * batch["image"].numpy()).ravel()) == {2, 4, 6}
    assert "broken.png" in capsys.readouterr().err


def test_a_folder_without_images_is_an_error(tmp_path):
    with pytest.raises(InputError, match="holds no images"):
        sources.open_source(str(tmp_path))
    (tmp_path / "broken.png").write_text("hello")
    with pytest.raises(InputError, match="no readable image"):
        Patches(sources.open_source(str(tmp_path)), (8, 8), 2)


def test_large_data_stream_a_pool_at_a_time_and_resume_anywhere(monkeypatch):
    monkeypatch.setattr(patches, "POOL_PIXELS", 3 * 64)
    monkeypatch.setattr(patches, "POOL_BATCHES", 2)
    source = sources.Source(
        "many", range(12), lambda part: (np.full((8, 8), i, np.float32) for i in part)
    )
    seen = [batch["image"].numpy() for batch in Patches(source, (8, 8), 32).dataset(0).take(8)]
    assert [set(batch.ravel()) for batch in seen[::2]] == [
        set(range(i, i + 3)) for i in (0, 3, 6, 9)
    ]
    np.testing.assert_array_equal(
        next(iter(Patches(source, (8, 8), 32).dataset(5)))["image"], seen[5]
    )


def test_mixed_masks_differ_keep_to_their_rates_and_hold_the_mean():
    masks = np.stack([mixture.operator((64, 64), seed).mask for seed in range(30)])
    rates = masks.mean((1, 2))
    assert 0.06 <= rates.min() < 0.1 and 0.3 < rates.max() < 0.44
    assert masks[:, 0, 0].all()
    assert 0 < sum((mask == mask[:, :1]).all() for mask in masks) < 15


def test_noise_is_even_or_higher_in_the_busier_blocks(rng):
    patch = np.hstack([np.zeros((64, 64)), rng.random((64, 64))]).astype(np.float32)
    patches = np.tile(patch[..., None], (200, 1, 1, 1))
    factors = np.squeeze(block_factors(patches, rng.standard_normal(patches.shape, np.float32)))
    uneven = factors[(factors != 1).any((1, 2))]
    assert 30 < len(uneven) < 70
    assert uneven[..., -16:].mean() > 3 * uneven[..., 20:30].mean()
    np.testing.assert_allclose(np.log(uneven).mean((1, 2)), 0, atol=1e-5)


def test_a_phantom_is_a_body_on_black(rng):
    images = np.stack([phantom(rng) for _ in range(8)])
    assert images.min() >= 0 and images[:, :8, :8].max() < 0.1
    assert images[:, 32:-32, 32:-32].mean() > 0.15
