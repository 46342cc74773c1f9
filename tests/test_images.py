import struct
import zlib

import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps

import vocat
from vocat.data.finding import find_files
from vocat.data.images import image_size


@pytest.fixture
def picture(demo):
    return Image.open(demo.train.paths[1]).resize((60, 40))


def assert_shows(path, picture, tolerance=0.025):
    image, expected = vocat.read_image(path), np.asarray(picture.convert("RGB")) / 255
    assert (image.dtype, image.shape, image_size(path)) == (
        np.float32,
        expected.shape,
        picture.size,
    )
    assert abs(image - expected).mean() < tolerance


@pytest.mark.parametrize(
    "name, mode",
    [
        ("a.JPG", "RGB"), ("a.png", "RGB"), ("a.TIFF", "RGB"), ("a.webp", "RGB"), ("a.Bmp", "RGB"),
        ("a.jpg", "L"), ("a.jpg", "CMYK"), ("a.tif", "CMYK"), ("a.png", "P"), ("a.png", "1"),
        ("a.png", "RGBA"), ("a.png", "LA"), ("a.tif", "RGBA"), ("a.tif", "LA"), ("a.webp", "RGBA"),
        ("фото 猫 é.png", "RGB"),
    ],
)  # fmt: skip
def test_formats_and_modes_give_the_same_picture(picture, tmp_path, name, mode):
    picture.convert(mode).save(tmp_path / name)
    assert_shows(tmp_path / name, picture.convert(mode))


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize(
    "name, mode",
    [("a.jpg", "RGB"), ("a.png", "RGB"), ("a.png", "RGBA"), ("a.webp", "RGB"), ("a.tif", "RGB")],
)
def test_exif_rotation_is_undone(picture, tmp_path, orientation, name, mode):
    exif = Image.Exif()
    exif[274] = orientation
    picture.convert(mode).save(tmp_path / name, exif=exif)
    assert_shows(tmp_path / name, ImageOps.exif_transpose(Image.open(tmp_path / name)), 0.01)


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("white", [4095, 65535])
@pytest.mark.parametrize("shape", [(9, 11), (9, 11, 3)])
def test_deep_images_keep_their_precision(tmp_path, rng, suffix, white, shape):
    values = rng.integers(white + 1, size=shape).astype(np.uint16)
    cv2.imwrite(str(tmp_path / f"a{suffix}"), values)
    expected = np.broadcast_to(np.atleast_3d(values)[..., ::-1] / white, (9, 11, 3))
    np.testing.assert_allclose(vocat.read_image(tmp_path / f"a{suffix}"), expected, atol=1e-6)


@pytest.mark.parametrize(
    "name, mode", [("a.png", "RGBA"), ("a.png", "LA"), ("a.webp", "RGBA"), ("a.tif", "RGBA")]
)
def test_colours_hidden_under_transparency_do_not_show(picture, tmp_path, name, mode):
    picture.putalpha(0)
    picture.convert(mode).save(tmp_path / name)
    assert (vocat.read_image(tmp_path / name) == 1).all()


def test_large_photographs_shrink_to_the_working_size(picture, tmp_path):
    picture.resize((3000, 2000), Image.Resampling.NEAREST).save(tmp_path / "large.jpg")
    assert (
        abs(vocat.read_image(tmp_path / "large.jpg", 60) - np.asarray(picture) / 255).mean() < 0.01
    )


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp", ".bmp"])
@pytest.mark.parametrize("kept", [0, 0.02, 0.5, 0.9])
def test_truncated_files_are_named(demo, tmp_path, suffix, kept):
    path = tmp_path / f"cut{suffix}"
    Image.open(demo.train.paths[0]).save(path)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(vocat.InputError, match="cut"):
        vocat.read_image(path)


def test_a_jpeg_that_lost_its_middle_is_not_read_as_half_grey(demo, tmp_path):
    content = demo.train.paths[0].read_bytes()
    (tmp_path / "cut.jpg").write_bytes(content[: len(content) // 2] + b"\xff\xd9")
    with pytest.raises(vocat.InputError, match="cut"):
        vocat.read_image(tmp_path / "cut.jpg")
    for progressive in (False, True):
        padded = ImageOps.expand(Image.open(demo.train.paths[0]), 32, (128, 128, 128))
        padded.save(tmp_path / "whole.jpg", progressive=progressive)
        assert_shows(tmp_path / "whole.jpg", padded)


@pytest.mark.parametrize("side", [13_000, 100_000])
def test_the_pixel_limit_is_enforced_from_the_header(tmp_path, side):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 0, 0, 0, 0)
    (tmp_path / "huge.png").write_bytes(b"\x89PNG\r\n\x1a\n" + chunk(header) + chunk(b"IDAT"))
    with pytest.raises(vocat.InputError, match="limit"):
        vocat.read_image(tmp_path / "huge.png")


def test_pictures_that_cannot_be_read_rightly_are_listed_then_named(picture, tmp_path):
    picture.save(tmp_path / "stack.tif", save_all=True, append_images=[picture])
    for name in (
        "phone.HEIC",
        ".DS_Store",
        "Thumbs.db",
        "._a.jpg",
        "__MACOSX/a.jpg",
        ".ipynb_checkpoints/a.jpg",
        "README",
    ):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(b"\0\0\0\x18ftypheic")
    assert [path.name for path in find_files(tmp_path)] == ["phone.HEIC", "stack.tif"]
    for path in find_files(tmp_path):
        with pytest.raises(vocat.InputError, match=path.name):
            vocat.read_image(path)


def test_grey_is_luma(rng):
    pixels = rng.integers(256, size=(5, 6, 3), dtype=np.uint8)
    np.testing.assert_allclose(
        vocat.to_grey(pixels), pixels @ [0.299, 0.587, 0.114] / 255, atol=1e-6
    )


@pytest.mark.parametrize("dtype, channels", [("u1", 1), ("u1", 3), ("u1", 4), ("u2", 3)])
@pytest.mark.parametrize("max_side", [None, 70])
def test_reading_as_grey_is_exactly_the_grey_of_the_picture(
    rng, tmp_path, dtype, channels, max_side
):
    pixels = rng.integers(np.iinfo(dtype).max + 1, size=(90, 131, channels), dtype=dtype)
    cv2.imwrite(str(tmp_path / "a.png"), pixels)
    image = vocat.read_image(tmp_path / "a.png", max_side)
    grey = vocat.read_image(tmp_path / "a.png", max_side, grey=True)
    np.testing.assert_array_equal(grey, vocat.to_grey(image))
    np.testing.assert_allclose(grey, cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), atol=1e-6)
