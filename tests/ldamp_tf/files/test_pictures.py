import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from ldamp_tf import InputError
from ldamp_tf.files import pictures
from ldamp_tf.files.arrays import read_array, read_mask

GREY = np.uint8(np.arange(20).reshape(4, 5) * 13)


def test_pictures_of_every_depth_and_mode(tmp_path):
    grey = np.uint8(np.arange(12).reshape(3, 4) * 20)
    Image.fromarray(grey).convert("P").save(tmp_path / "palette.png")
    Image.fromarray(grey).convert("RGBA").save(tmp_path / "alpha.png")
    Image.fromarray(grey.astype(np.uint16) * 257).save(tmp_path / "deep.png")
    Image.fromarray(grey).save(tmp_path / "packed.tif", compression="tiff_lzw")
    tifffile.imwrite(tmp_path / "float.tif", np.float32(grey / 255), photometric="minisblack")
    tifffile.imwrite(
        tmp_path / "deep.tif", np.stack([grey] * 3, -1).astype(np.uint16) * 257, photometric="rgb"
    )
    for file in pictures.find_pictures(tmp_path):
        np.testing.assert_allclose(
            pictures.read_picture(file), grey / 255, atol=1e-6, err_msg=file.name
        )


@pytest.mark.parametrize(
    ("dtype", "white"), [("i4", 255), ("i8", 255), ("u2", 4095), ("u2", 1023), ("i4", 65535)]
)
def test_white_is_that_of_the_bits_in_use(dtype, white, tmp_path):
    np.save(tmp_path / "a.npy", np.round(GREY / 255 * white).astype(dtype))
    np.testing.assert_allclose(pictures.read_picture(tmp_path / "a.npy"), GREY / 255, atol=1e-3)


@pytest.mark.parametrize(
    ("pixels", "options"),
    [
        (65535 - np.uint16(GREY) * 257, {"photometric": "miniswhite"}),
        (np.int32(GREY) * 257, {"compression": "lzw"}),
        (np.float32(GREY / 255), {"compression": "zlib", "predictor": 3}),
    ],
)
def test_tiff_is_shown_as_its_tags_say_and_read_as_stored(pixels, options, tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", pixels, **options)
    np.testing.assert_allclose(pictures.read_picture(tmp_path / "a.tif"), GREY / 255, atol=1e-6)
    np.testing.assert_array_equal(read_array(tmp_path / "a.tif"), pixels)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_tiff_orientation_agrees_with_pillow(orientation, tmp_path):
    tags = [(274, "H", 1, orientation)]
    tifffile.imwrite(tmp_path / "a.tif", np.uint16(GREY) * 257, extratags=tags)
    image = Image.fromarray(GREY)
    image.getexif()[274] = orientation
    expected = np.asarray(ImageOps.exif_transpose(image)) / 255
    np.testing.assert_allclose(pictures.read_picture(tmp_path / "a.tif"), expected, atol=1e-6)


def test_deep_colour_png_keeps_its_bits(tmp_path, rng):
    pixels = rng.integers(65536, size=(4, 5, 3), dtype=np.uint16)
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(pixels))
    np.testing.assert_allclose(pictures.read_picture(tmp_path / "a.png"), pixels / 65535, atol=1e-6)


def test_patterns_from_pages_or_a_folder(tmp_path, rng):
    patterns = rng.integers(2, size=(12, 4, 5), dtype=np.uint8)
    (tmp_path / "patterns").mkdir()
    for index, pattern in enumerate(patterns):
        tifffile.imwrite(tmp_path / "stack.tif", pattern, append=True)
        Image.fromarray(pattern).save(tmp_path / "patterns" / f"p{index}.png")
    for name in ("stack.tif", "patterns"):
        np.testing.assert_array_equal(read_array(tmp_path / name), patterns)
    with pytest.raises(InputError, match="12 pages"):
        pictures.read_picture(tmp_path / "stack.tif")


def test_a_mask_survives_jpeg(tmp_path, rng):
    mask = rng.random((32, 32)) < 0.3
    Image.fromarray(np.uint8(mask) * 255).save(tmp_path / "mask.jpg")
    np.testing.assert_array_equal(read_mask(tmp_path / "mask.jpg"), mask)
