import tracemalloc
from dataclasses import replace

import bioio_ome_tiff
import numpy as np
import pytest
import tifffile
from bioio import BioImage
from made_files import FIELD, NAMES, OVERVIEW, STAGE, microscope_pair, write_imagej
from made_matches import elastic, made_match, texture

from napari_affine_match import Matches, Pose, Template, Wave, match, open_image, stabilize, track
from napari_affine_match.files import ImageInfo, ome_tiff

pytestmark = pytest.mark.filterwarnings("ignore:.*:DeprecationWarning:(bioio|ome_types|xsdata|xmlschema).*")


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    return microscope_pair(tmp_path_factory.mktemp("pair"))


@pytest.fixture(scope="module")
def found(pair, tmp_path_factory):
    """Found in one channel, and opened again the next day."""
    path = tmp_path_factory.mktemp("results") / "results.json"
    Matches([match(*pair, channel="DAPI")]).save(path)
    return Matches.load(path)[0]


@pytest.mark.parametrize(("resolution", "factor"), [("image", 1), ("template", 4)])
def test_the_aligned_field_lies_on_the_overview_with_its_channels(found, resolution, factor, tmp_path):
    found.save_aligned(tmp_path / "out.ome.tif", resolution=resolution)
    pixels, read = (
        tifffile.imread(tmp_path / "out.ome.tif"),
        BioImage(tmp_path / "out.ome.tif", bioio_ome_tiff.Reader),
    )
    assert (pixels.shape, pixels.dtype) == ((2, 160 * factor, 200 * factor), np.uint16)
    assert (read.channel_names, read.physical_pixel_sizes.X) == (NAMES, pytest.approx(0.8 / factor))
    np.testing.assert_array_equal(read.data[0, :, 0], pixels)
    binned = pixels.reshape(2, 160, factor, 200, factor).mean((2, 4))
    assert not binned[:, :20].any()
    for channel, truth in zip(binned[:, 50:90, 75:115], OVERVIEW[:, 50:90, 75:115], strict=True):
        slopes = np.reshape(np.gradient(truth * 1.0), (2, -1)).T
        assert np.abs(np.linalg.lstsq(slopes, (channel - truth).ravel())[0]).max() < 0.02
        assert np.abs(channel - truth).mean() < 0.02 * np.ptp(truth)


@pytest.mark.parametrize("crop", [False, True])
def test_the_aligned_file_has_its_place_on_the_stage(found, pair, crop, tmp_path):
    found.save_aligned(tmp_path / "out.ome.tif", crop=crop)
    aligned = open_image(tmp_path / "out.ome.tif")
    assert aligned.shape[0] == pytest.approx(336 if crop else 640, abs=2)
    assert crop or aligned.info.position == pytest.approx(np.subtract(STAGE, 0.3))
    assert match(aligned, pair[1]).world == pytest.approx(found.world, abs=0.01)


@pytest.mark.parametrize("bend", [None, Wave((1.0, 1.5), (0.03, 0.02)), elastic()])
def test_tiles_give_what_warp_gives(bend, tmp_path, monkeypatch):
    monkeypatch.setattr(ome_tiff, "_TILE", 32)
    template = Template(texture((40, 56, 3)).astype(np.float32), texture((40, 56), 1) > 0.2)
    made = made_match(Pose((20.2, 90.4), 40, (1.5, 1.3), deformation=bend), template)
    made.save_aligned(tmp_path / "out.tif", "image")
    np.testing.assert_allclose(open_image(tmp_path / "out.tif"), made.warp(), atol=0.02)


def test_another_picture_moves_instead(found, tmp_path):
    labels = (FIELD[0] // 500).astype(np.int64)
    found.save_aligned(tmp_path / "labels.tif", "image", picture=labels, order=0)
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "labels.tif"), found.warp(labels, order=0))
    stack = write_imagej(tmp_path / "z.tif", np.stack([FIELD, FIELD // 2]), 0.2, "ZCYX", spacing=1.5)
    found.save_aligned(tmp_path / "stack.tif", "image", picture=stack)
    saved = open_image(tmp_path / "stack.tif")
    assert (saved.axes, saved.steps) == ("ZYXC", {"Z": 1.5})
    np.testing.assert_allclose(saved[1][..., 1], np.nan_to_num(found.warp(FIELD[1] // 2)), atol=0.51)


def test_color_stays_color_and_names_stay_text(tmp_path):
    color = (255 * texture((40, 56, 3))).astype(np.uint8)
    info = ImageInfo(dtype="uint8", rgb=True, pixel_size=(250, 250), unit="nm")
    made = made_match(Pose((80, 90), scale=(2, 2)), Template(color * 1.0, info=info))
    made.save_aligned(tmp_path / "color.tif", "image")
    saved = open_image(tmp_path / "color.tif")
    assert (saved.info.rgb, saved.dtype, saved.info.pixel_size) == (
        True,
        np.uint8,
        pytest.approx((0.125, 0.125)),
    )
    names = ('a<b & "c"', "µ", "&amp;")
    replace(made, template=Template(color, info=ImageInfo(channel_names=names))).save_aligned(
        tmp_path / "a.tif"
    )
    assert open_image(tmp_path / "a.tif").info.channel_names == names


def test_a_gigapixel_grid_takes_little_memory(tmp_path):
    made = made_match(Pose((20_000.5, 30_000.5)), image_shape=(32_768, 32_768))
    tracemalloc.start()
    made.save_aligned(tmp_path / "out.tif", "image")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1e8
    np.testing.assert_allclose(
        open_image(tmp_path / "out.tif")[19_981:20_021, 29_973:30_029], made.template.mean, atol=1e-9
    )


def test_a_stabilized_movie_saves_with_its_channels_and_calibration(tmp_path):
    movie = np.stack([np.roll(OVERVIEW, 3 * frame, 2) for frame in range(3)])
    path = write_imagej(tmp_path / "movie.tif", movie, 0.5, "TCYX", Labels=NAMES * 3, finterval=60)
    matches = track(path, OVERVIEW[0, 40:88, 60:108], channel="DAPI")
    matches.save_aligned(tmp_path / "still.ome.tif")
    saved = open_image(tmp_path / "still.ome.tif")
    assert (saved.axes, saved.dtype, saved.steps) == ("TYXC", np.uint16, {"T": 60})
    assert (saved.info.channel_names, saved.info.pixel_size) == (tuple(NAMES), (0.5, 0.5))
    np.testing.assert_allclose(saved, np.nan_to_num(stabilize(path, matches).compute()), atol=0.51)
    matches.save_aligned(tmp_path / "array.tif", picture=movie)
    np.testing.assert_array_equal(open_image(tmp_path / "array.tif"), saved)
    write_imagej(path, movie[::-1], 0.5, "TCYX")
    with pytest.raises(ValueError, match="does not hold the pixels that were searched"):
        matches.save_aligned(tmp_path / "still.ome.tif")


def test_a_save_that_would_do_harm_is_refused(found, pair, tmp_path):
    for path, arguments, message in [
        (pair[0], {}, "one of the pictures being aligned"),
        (pair[1], {}, "one of the pictures being aligned"),
        (tmp_path / "out.png", {}, r"must end in \.tif"),
        (tmp_path / "out.tif", {"resolution": "fine"}, "'template' or 'image'"),
        (tmp_path / "out.tif", {"picture": pair[0]}, "template's rows and columns"),
    ]:
        with pytest.raises(ValueError, match=message):
            found.save_aligned(path, **arguments)
    assert not list(tmp_path.iterdir())
