import struct
import tracemalloc
import zlib

import cv2
import numpy as np
import pillow_heif
import pytest
import tifffile
from hypothesis import assume, given
from hypothesis import strategies as st
from PIL import Image, ImageOps, PngImagePlugin

import vocat
from vocat.data.finding import find_files
from vocat.data.images import as_image, image_size, shrink, why_too_small
from vocat.features.encoder import FeaturelessImageWarning


@pytest.fixture
def picture(demo):
    return Image.open(demo.train.paths[1]).resize((60, 40))


def png(*chunks):
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))
        for body in chunks
    )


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


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp", ".bmp", ".gif", ".avif"])
@pytest.mark.parametrize("kept", [0, 0.02, 0.5, 0.9])
def test_truncated_files_are_named(demo, tmp_path, suffix, kept):
    path = tmp_path / f"cut{suffix}"
    Image.open(demo.train.paths[0]).save(path)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(vocat.InputError, match="cut"):
        vocat.read_image(path)


@pytest.mark.parametrize("mode", ["RGB", "L", "CMYK"])
def test_a_jpeg_that_lost_its_middle_is_not_read_as_half_grey(demo, tmp_path, mode):
    Image.open(demo.train.paths[0]).convert(mode).save(tmp_path / "cut.jpg")
    content = (tmp_path / "cut.jpg").read_bytes()
    (tmp_path / "cut.jpg").write_bytes(content[: len(content) // 2] + b"\xff\xd9")
    with pytest.raises(vocat.InputError, match="cut"):
        vocat.read_image(tmp_path / "cut.jpg")
    for progressive in (False, True):
        padded = ImageOps.expand(Image.open(demo.train.paths[0]), 32, (128, 128, 128))
        padded.save(tmp_path / "whole.jpg", progressive=progressive)
        assert_shows(tmp_path / "whole.jpg", padded)


@pytest.mark.parametrize("side", [13_000, 100_000])
def test_the_pixel_limit_is_enforced_from_the_header(tmp_path, side):
    header = b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 0, 0, 0, 0)
    (tmp_path / "huge.png").write_bytes(png(header, b"IDAT"))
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


@pytest.mark.parametrize("side", [None, 500, 200, 100, 50])
@pytest.mark.parametrize("mode, subsampling", [("RGB", 0), ("RGB", 2), ("L", -1)])
def test_jpegs_have_the_pixels_that_opencv_gives(picture, tmp_path, side, mode, subsampling):
    path = tmp_path / "a.jpg"
    picture.resize((1003, 701)).convert(mode).save(path, subsampling=subsampling)
    factor = {200: 2, 100: 4, 50: 8}.get(side)
    flags = getattr(cv2, f"IMREAD_REDUCED_COLOR_{factor}", cv2.IMREAD_COLOR)
    expected = shrink(cv2.imread(str(path), flags)[..., ::-1], side) / np.float32(255)
    np.testing.assert_array_equal(vocat.read_image(path, side), expected)


@pytest.mark.parametrize("name", ["a.avif", "a.gif", "a.ppm", "a.HEIC", "heic.jpg"])
def test_newer_and_older_formats(picture, tmp_path, name):
    if "heic" in name.lower():
        pillow_heif.from_pillow(picture).save(tmp_path / name, quality=95)
    else:
        picture.save(tmp_path / name)
    assert_shows(tmp_path / name, picture)
    assert "HEIF" not in Image.OPEN


@pytest.mark.parametrize("name", ["a.heic", "a.avif"])
def test_a_phones_turned_picture_is_turned_once(picture, tmp_path, name):
    exif = Image.Exif()
    exif[274] = 6
    if name == "a.heic":
        pillow_heif.from_pillow(picture).save(tmp_path / name, exif=exif.tobytes(), quality=95)
    else:
        picture.save(tmp_path / name, exif=exif)
    assert_shows(tmp_path / name, picture.rotate(-90, expand=True))


@given(
    st.sampled_from([("u1", 255), ("u2", 65535), ("f2", 1), ("f4", 1), ("f8", 1)]),
    st.sampled_from(["minisblack", "miniswhite", "rgb"]),
    st.sampled_from([None, "unassalpha", "assocalpha"]),
    st.booleans(),
    st.sampled_from([None, "lzw", "zlib", "zstd"]),
    st.sampled_from("<>"),
)
def test_tiffs_of_every_kind(tmp_path_factory, depth, kind, alpha, planar, compression, order):
    assume((kind, alpha) != ("miniswhite", "assocalpha"))
    rng, (dtype, white) = np.random.default_rng(0), depth
    colours = rng.random((9, 11, 3 if kind == "rgb" else 1))
    share = rng.random((9, 11, 1)) if alpha else 1
    stored = 1 - colours if kind == "miniswhite" else colours
    stored = np.dstack(
        [stored * share if alpha == "assocalpha" else stored, share][: 1 + bool(alpha)]
    )
    stored = (stored if white == 1 else (stored * white).round()).astype(dtype)
    planar &= stored.shape[2] > 1
    path = tmp_path_factory.mktemp("tiff") / "a.tif"
    tifffile.imwrite(
        path,
        np.moveaxis(stored, 2, 0) if planar else stored.squeeze(),
        photometric=kind,
        extrasamples=[alpha] if alpha else None,
        planarconfig="separate" if planar else None,
        compression=compression,
        byteorder=order,
    )
    expected = np.broadcast_to(colours * share + 1 - share, (9, 11, 3))
    np.testing.assert_allclose(vocat.read_image(path), expected, atol=0.006)


@pytest.mark.parametrize(
    "dtype, black, white",
    [("i2", -1000, 3000), ("i2", 0, 4095), ("i1", -128, 127), ("u4", 0, 1e6), ("f4", 0, 255),
     ("f4", 0, 1.5), ("f4", -2, 2)],
)  # fmt: skip
def test_numbers_with_no_fixed_white_fill_the_range(tmp_path, dtype, black, white):
    ramp = np.linspace(0, 1, 120).reshape(10, 12)
    tifffile.imwrite(tmp_path / "a.tif", (black + ramp * (white - black)).astype(dtype))
    np.testing.assert_allclose(vocat.read_image(tmp_path / "a.tif", grey=True), ramp, atol=0.005)


@pytest.mark.parametrize("bits", [10, 12, 14])
def test_a_tiff_that_states_its_depth_has_its_own_white(tmp_path, rng, bits):
    values = rng.integers(2**bits, size=(9, 12), dtype=np.uint16)
    tifffile.imwrite(tmp_path / "a.tif", values, bitspersample=bits)
    image = vocat.read_image(tmp_path / "a.tif")
    np.testing.assert_allclose(image[..., 0], values / (2**bits - 1), atol=1e-5)


@pytest.mark.parametrize("bits", [1, 2, 4, 8, 16])
def test_a_grey_pngs_transparent_value_is_white(tmp_path, bits):
    levels = np.array([0, 1, 2**bits - 1, 0] * 2)
    row = np.packbits(levels[:, None] >> np.arange(bits)[::-1] & 1).tobytes()
    clear = 0 if bits == 1 else 1
    header = b"IHDR" + struct.pack(">IIBBBBB", 8, 1, bits, 0, 0, 0, 0)
    chunks = [header, b"tRNS\0" + bytes([clear]), b"IDAT" + zlib.compress(b"\0" + row), b"IEND"]
    (tmp_path / "a.png").write_bytes(png(*chunks))
    expected = np.where(levels == clear, 1, levels / (2**bits - 1))
    np.testing.assert_allclose(vocat.read_image(tmp_path / "a.png")[0, :, 0], expected)


@pytest.mark.parametrize("dtype, white", [("u2", 4095), ("f4", 1)])
def test_a_hot_pixel_changes_only_itself_but_a_bright_spot_is_not_clipped(
    tmp_path, rng, dtype, white
):
    frame = (rng.random((80, 80)) * white).astype(dtype)
    expected = frame / white
    frame[5, 7], expected[5, 7] = 65535, 1
    tifffile.imwrite(tmp_path / "a.tif", frame)
    np.testing.assert_allclose(vocat.read_image(tmp_path / "a.tif")[..., 0], expected, atol=1e-6)
    frame[4:6, 6:8] = 65535
    tifffile.imwrite(tmp_path / "a.tif", frame)
    np.testing.assert_allclose(
        vocat.read_image(tmp_path / "a.tif")[..., 0], frame / 65535, atol=1e-6
    )


@pytest.mark.parametrize(
    "name, mode",
    [("a.png", mode) for mode in ("1", "L", "LA", "P", "RGBA", "I;16")]
    + [("a.tif", mode) for mode in ("CMYK", "F", "I", "PA", "YCbCr", "LAB")]
    + [("a.jpg", "CMYK"), ("a.jpg", "RGB"), ("a.gif", "P")],
)
def test_a_pillow_image_is_the_same_as_its_file(picture, tmp_path, name, mode):
    exif = Image.Exif()
    exif[274] = 6 if name == "a.jpg" else 1
    source = picture.convert("L") if mode == "I;16" else picture
    source.convert(mode).save(tmp_path / name, exif=exif)
    with Image.open(tmp_path / name) as image:
        np.testing.assert_array_equal(as_image(image), vocat.read_image(tmp_path / name))
        np.testing.assert_array_equal(vocat.to_grey(image), as_image(tmp_path / name, grey=True))


def test_large_or_broken_metadata_is_passed_over_quietly(picture, tmp_path, capfd, recwarn):
    text = PngImagePlugin.PngInfo()
    text.add_itxt("XML:com.adobe.xmp", "x" * 3_000_000, zip=True)
    picture.save(tmp_path / "xmp.png", pnginfo=text)
    exif = Image.Exif()
    exif[271], exif[272] = "A maker of cameras", "A model"
    for length in (7, 10, 15, 24, 50):
        for suffix in ("png", "jpg", "webp"):
            picture.save(tmp_path / f"{length}.{suffix}", exif=exif.tobytes()[:length])
    content = (tmp_path / "50.jpg").read_bytes()
    (tmp_path / "padded.jpg").write_bytes(content[:-2] + b"padding" * 9 + content[-2:])
    for path in tmp_path.iterdir():
        assert_shows(path, picture)
    assert not capfd.readouterr().err and not recwarn.list


def test_a_thumbnail_is_not_a_second_page_but_an_animation_is(picture, tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.tif") as file:
        file.write(np.asarray(picture))
        file.write(np.asarray(picture)[::4, ::4], subfiletype=1)
    assert_shows(tmp_path / "a.tif", picture)
    for name in ("b.gif", "b.png", "b.webp"):
        picture.save(tmp_path / name, save_all=True, append_images=[picture.rotate(180)])
        with pytest.raises(vocat.InputError, match="several pages or frames"):
            vocat.read_image(tmp_path / name)


def test_a_large_transparent_picture_is_never_held_as_floats(tmp_path):
    Image.new("RGBA", (2500, 2000), (10, 20, 30, 128)).save(tmp_path / "a.png", compress_level=1)
    vocat.read_image(tmp_path / "a.png", 100)
    tracemalloc.start()
    image = vocat.read_image(tmp_path / "a.png", 100)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2.5 * 2500 * 2000 * 4
    np.testing.assert_allclose(image[0, 0] * 255, [132, 137, 142], atol=0.5)


def test_a_panorama_is_told_the_max_side_that_would_do(demo, picture, tmp_path):
    picture.resize((20_000, 400)).save(tmp_path / "wide.jpg")
    bag = vocat.BagOfWords(n_words=4, max_side=500, n_jobs=1).fit(demo.train.paths[:2])
    with pytest.warns(FeaturelessImageWarning, match="wide.jpg: .*raise max_side to 950"):
        bag.transform([tmp_path / "wide.jpg"])
    bag.set_params(max_side=950).fit(demo.train.paths[:2])
    assert bag.transform([tmp_path / "wide.jpg"]).any()
    assert "max_side" not in why_too_small(np.zeros((5, 900)), 500, 13)
