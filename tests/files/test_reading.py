import pickle
import subprocess
import sys

import dask.array as da
import imagecodecs
import numpy as np
import pytest
import tifffile
import zarr
from made_files import NAMES, OVERVIEW, STAGE, write_imagej, write_ome
from PIL import Image

from napari_affine_match import open_image
from napari_affine_match.files import list_images, reading

RANDOM = np.random.default_rng(0)
GREY = RANDOM.integers(0, 256, (40, 50), np.uint8)
RGB = RANDOM.integers(0, 256, (40, 50, 3), np.uint8)
DIM = RANDOM.integers(0, 200, (40, 50, 4), np.uint16)
FOUR = RANDOM.integers(0, 256, (4, 40, 50), np.uint8)
TABLE = RANDOM.integers(0, 256, (256, 3), np.uint8)
COLORMAP = TABLE.T.astype(np.uint16) * 257
INKS = np.dstack([255 - RGB, np.zeros_like(GREY)])
CHANNELS_LAST = np.moveaxis(OVERVIEW, 0, 2)


def tiff(pixels, **arguments):
    return "a.tif", lambda path: tifffile.imwrite(path, pixels, **arguments)


def imagej(pixels, axes, **arguments):
    return tiff(pixels, imagej=True, metadata={"axes": axes}, **arguments)


def pillow(name, picture, **arguments):
    return name, lambda path: picture.save(path, **arguments)


def with_palette():
    picture = Image.fromarray(GREY)
    picture.putpalette(TABLE.tobytes())
    return picture


def turned(orientation, undo):
    exif = Image.Exif()
    exif[274] = orientation
    return pillow("a.png", Image.fromarray(GREY).transpose(undo), exif=exif), GREY, "YX", False


FILES = {
    "grey": (tiff(GREY), GREY, "YX", False),
    "big-endian": (tiff(DIM[..., 0], byteorder=">"), DIM[..., 0], "YX", False),
    "one plane of a stack": (imagej(GREY[None], "TYX"), GREY, "YX", False),
    "three frames": (imagej(FOUR[:3], "TYX"), FOUR[:3], "TYX", False),
    "three undeclared planes": (tiff(FOUR[:3], photometric="minisblack"), FOUR[:3], "QYX", False),
    "two channels": (imagej(OVERVIEW, "CYX"), CHANNELS_LAST, "YXC", False),
    "four 8-bit channels": (imagej(FOUR, "CYX"), np.moveaxis(FOUR, 0, 2), "YXC", False),
    "planar RGB": (tiff(np.moveaxis(RGB, 2, 0), photometric="rgb", planarconfig=2), RGB, "YXC", False),
    "16-bit RGBA": (tiff(DIM, photometric="rgb", compression="lzw"), DIM, "YXC", True),
    "min-is-white": (tiff(255 - GREY, photometric="miniswhite"), GREY, "YX", False),
    "min-is-white bits": (tiff(GREY < 99, photometric="miniswhite"), GREY >= 99, "YX", False),
    "palette": (tiff(GREY, colormap=COLORMAP), TABLE[GREY], "YXC", False),
    "grey palette": (tiff(GREY, colormap=COLORMAP[[0, 0, 0]]), TABLE[GREY, 0], "YX", False),
    "ImageJ's display table": (imagej(GREY, "YX", colormap=COLORMAP), GREY, "YX", False),
    "CMYK": (tiff(INKS, photometric="separated"), RGB, "YXC", False),
    "PNG": (pillow("a.PNG", Image.fromarray(RGB)), RGB, "YXC", False),
    "PNG of grey and alpha": (pillow("a.png", Image.fromarray(RGB[..., :2])), RGB[..., :2], "YXC", True),
    "PNG with a palette": (pillow("a.png", with_palette()), TABLE[GREY], "YXC", False),
    "PNG of bits": (pillow("a.png", Image.fromarray(GREY > 99)), (GREY > 99) * 255, "YX", False),
    "16-bit PNG": (pillow("a.png", Image.fromarray(DIM[..., 0] * 300)), DIM[..., 0] * 300, "YX", False),
    "dim 16-bit color PNG": (
        ("a.png", lambda path: path.write_bytes(imagecodecs.png_encode(DIM[..., :3].copy()))),
        DIM[..., :3],
        "YXC",
        False,
    ),
    "animated PNG": (
        pillow(
            "a.png",
            Image.fromarray(FOUR[0]),
            save_all=True,
            append_images=list(map(Image.fromarray, FOUR[1:3])),
        ),
        FOUR[:3],
        "TYX",
        False,
    ),
    "turned by EXIF": turned(6, Image.Transpose.ROTATE_90),
    "turned back by EXIF": turned(8, Image.Transpose.ROTATE_270),
    "mirrored by EXIF": turned(7, Image.Transpose.TRANSVERSE),
}


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize("kind", FILES)
def test_a_file_gives_the_pixels_that_a_viewer_shows(kind, lazy, tmp_path):
    (name, write), pixels, axes, alpha = FILES[kind]
    write(tmp_path / name)
    opened = open_image(tmp_path / name, lazy=lazy)
    assert (opened.axes, opened.alpha) == (axes, alpha)
    np.testing.assert_array_equal(opened, pixels)


def test_jpeg_inks_and_luma_become_rgb(tmp_path):
    flat = np.full((32, 32, 3), (200, 90, 30), np.uint8)
    Image.fromarray(flat).convert("CMYK").save(tmp_path / "a.jpg", quality=100)
    tifffile.imwrite(tmp_path / "a.tif", flat, compression="jpeg")
    for name in "a.jpg", "a.tif":
        np.testing.assert_allclose(open_image(tmp_path / name), flat, atol=3)


@pytest.mark.parametrize(
    ("write", "size"),
    [
        (lambda path: write_ome(path, OVERVIEW, 650, unit="nm"), 0.65),
        (lambda path: write_ome(path, OVERVIEW, 2.5, unit="Å"), 0.00025),
        (lambda path: write_imagej(path, OVERVIEW, 0.65, unit="\\u00B5m"), 0.65),
        (lambda path: write_imagej(path, OVERVIEW, 0.65, unit="microns"), 0.65),
        (lambda path: write_imagej(path, OVERVIEW, 0.002, unit="mm"), 2.0),
        (lambda path: write_imagej(path, OVERVIEW, 0.5, unit="pixel"), None),
        (lambda path: tifffile.imwrite(path, GREY, resolution=(2e4, 2e4), resolutionunit="centimeter"), 0.5),
        (lambda path: tifffile.imwrite(path, GREY, resolution=(300, 300), resolutionunit="inch"), None),
        (lambda path: tifffile.imwrite(path, GREY), None),
    ],
)
def test_a_pixel_size_in_any_unit_becomes_micrometers(write, size, tmp_path):
    write(tmp_path / "a.tif")
    assert open_image(tmp_path / "a.tif").info.pixel_size == (size and pytest.approx((size, size)))


def test_names_steps_and_the_stage_come_from_the_file(tmp_path):
    info = open_image(write_ome(tmp_path / "a.ome.tif", OVERVIEW, 0.8, position=STAGE)).info
    assert (info.name, info.channel_names, info.position) == ("a.ome.tif", tuple(NAMES), pytest.approx(STAGE))
    movie = np.stack([OVERVIEW] * 3)
    opened = open_image(
        write_imagej(
            tmp_path / "b.tif", movie, 2, "TCYX", Labels=NAMES * 3, finterval=2, tunit="min", xorigin=-5
        )
    )
    assert (opened.axes, opened.steps, opened.info.position) == ("TYXC", {"T": 120}, (0, 10))
    assert (opened[1].axes, opened[1].info.channel_names) == ("YXC", tuple(NAMES))


def test_a_big_tiff_is_read_by_regions_from_any_process(tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "LARGEST_READ", 1000)
    big = np.tile(OVERVIEW, (1, 8, 8))
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as file:
        file.write(big, tile=(256, 256), compression="zlib", subifds=1, metadata={"axes": "CYX"})
        file.write(big[:, ::2, ::2], tile=(256, 256), subfiletype=1)
    opened = open_image(tmp_path / "a.ome.tif")
    assert [level.chunksize for level in opened.levels] == [(1024, 1024, 2), (640, 800, 2)]
    np.testing.assert_array_equal(opened[1000:1100, :50, 1], big[1, 1000:1100, :50])
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(opened)).levels[1][..., 0], big[0, ::2, ::2])


@pytest.mark.parametrize("lazy", [False, True])
def test_ome_zarr_gives_its_levels_units_and_translation(lazy, tmp_path):
    axes = [
        {"name": "c", "type": "channel"},
        *({"name": at, "type": "space", "unit": "nanometer"} for at in "yx"),
    ]
    steps = [
        [{"type": "scale", "scale": [1, size, size]}, {"type": "translation", "translation": [0, 5e3, 7e3]}]
        for size in (800, 1600)
    ]
    datasets = [{"path": str(at), "coordinateTransformations": step} for at, step in enumerate(steps)]
    ome = {
        "version": "0.5",
        "multiscales": [{"axes": axes, "datasets": datasets}],
        "omero": {"channels": [{"label": name} for name in NAMES]},
    }
    group = zarr.create_group(tmp_path / "a.ome.zarr", attributes={"ome": ome})
    for at in range(2):
        group.create_array(str(at), data=OVERVIEW[:, :: 1 + at, :: 1 + at])
    opened = open_image(tmp_path / "a.ome.zarr", lazy=lazy)
    np.testing.assert_array_equal(opened, CHANNELS_LAST)
    assert (len(opened.levels), isinstance(opened.levels[0], da.Array)) == (1 + lazy, lazy)
    assert opened.info.channel_names == tuple(NAMES)
    assert (*opened.info.pixel_size, *opened.info.position) == pytest.approx((0.8, 0.8, 5, 7))


def test_one_of_several_positions_must_be_chosen(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as file:
        for plane in FOUR[:2]:
            file.write(plane)
    with pytest.raises(ValueError, match=r"holds 2 separate images.*scene=0 to 1"):
        open_image(tmp_path / "a.ome.tif")
    np.testing.assert_array_equal(open_image(tmp_path / "a.ome.tif", scene=1), FOUR[1])


def test_what_cannot_be_read_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "find_spec", lambda _: None)
    whole = write_imagej(tmp_path / "cut.tif", OVERVIEW, 1).read_bytes()
    for name, content, message in [
        ("cut.tif", whole[: len(whole) * 3 // 4], "cut.tif cannot be read"),
        ("empty.png", b"", "empty.png cannot be read"),
        ("a.czi", b"ZISRAWFILE", "pip install bioio-czi"),
        (".hidden.tif", b"", "cannot be read"),
    ]:
        (tmp_path / name).write_bytes(content)
        with pytest.raises(ValueError, match=message):
            open_image(tmp_path / name)
    with pytest.raises(FileNotFoundError, match=r"missing\.tif"):
        open_image(tmp_path / "missing.tif")
    assert [path.name for path in list_images(tmp_path)] == ["a.czi", "cut.tif", "empty.png"]


def test_threads_that_all_need_a_unit_at_first_use_all_get_it():
    script = """
from concurrent.futures import ThreadPoolExecutor
from napari_affine_match.files import converted
print(*(round(x, 6) for x in ThreadPoolExecutor(4).map(converted, [1] * 4, ["nm", "mm", "cm", "inch"])))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == [
        "0.001",
        "1000.0",
        "10000.0",
        "25400.0",
    ]
