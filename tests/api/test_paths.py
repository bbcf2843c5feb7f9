"""A path stands for an image or a template, and brings its file's calibration and channel names."""

import numpy as np
import pytest
import tifffile
import zarr
from made_files import CENTER, FIELD, OVERVIEW, STAGE, microscope_pair, write_imagej, write_ome
from PIL import Image

from napari_affine_match import inspect_match, match, match_all, match_each, open_image, stabilize, track

CROP = OVERVIEW[:, 40:88, 60:108]
MIDDLE = (63.5, 83.5)


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    return microscope_pair(tmp_path_factory.mktemp("pair"))


@pytest.mark.parametrize("channel", [None, "gfp", 0])
def test_a_fine_field_is_found_on_the_stage_of_an_overview(pair, channel):
    found = match(*pair, channel=channel)
    row = found.to_dict()
    assert found.pose.center == pytest.approx(CENTER, abs=0.02)
    assert (row["rotation"], row["scale_row"]) == pytest.approx((25, 1), rel=2e-3)
    assert (row["world_row"], row["world_col"]) == pytest.approx(STAGE + 0.8 * np.array(CENTER), abs=0.02)
    assert (row["file"], found.world_units) == ("overview.ome.tif", ("µm", "µm"))
    assert np.abs(found.rectify(pair[0]) - np.moveaxis(FIELD, 0, 2)).mean() < 3
    assert np.nanstd(inspect_match(found, pair[0]).residual) < 50


@pytest.mark.parametrize("kind", [np.asarray, zarr.array])
def test_only_the_chosen_channel_is_compared(kind, tmp_path):
    """Each of the template's channels lies in another place."""
    template = np.stack([CROP[0], OVERVIEW[1, 100:148, 20:68]])
    named = write_ome(tmp_path / "a.ome.tif", template, 1)
    for channel, center in (0, MIDDLE), ("GFP", (123.5, 43.5)), (-1, (123.5, 43.5)):
        found = match(kind(OVERVIEW), named, channel=channel, channel_axis=0)
        assert found.pose.center == pytest.approx(center, abs=0.02)
        assert found.channel_axis == 0
    assert match(kind(OVERVIEW), CROP[0], channel=1, channel_axis=0, appearance="intensity") is None
    assert match(OVERVIEW[1], named, channel="GFP").pose.center == pytest.approx((123.5, 43.5), abs=0.02)


def test_a_channel_that_is_not_there_is_refused(pair):
    for image, channel, message in [
        (pair[0], "RFP", "image has 2 channels, named 'DAPI', 'GFP'"),
        (pair[0], 2, "index from 0 to 1"),
        (OVERVIEW[0], "DAPI", "1 channel, with no names"),
        (pair[0], 1.5, "index or name"),
    ]:
        with pytest.raises(ValueError, match=message):
            match(image, CROP[0], channel=channel)


def test_each_file_of_a_batch_has_its_own_pixel_size_and_channel_order(pair, tmp_path):
    for well in "A1", "B2":
        (tmp_path / well).mkdir()
    coarse = OVERVIEW.reshape(2, 80, 2, 100, 2).mean((2, 4), np.float32)
    paths = [
        write_ome(tmp_path / "A1/a.tif", OVERVIEW[::-1], 0.8, names=["GFP", "DAPI"]),
        write_ome(tmp_path / "B2/a.tif", coarse, 1.6),
        write_imagej(tmp_path / "B2/movie.tif", np.stack([OVERVIEW[0]] * 3), 0.8, "TYX"),
    ]
    matches = match_each(paths, pair[1], channel="DAPI")
    table = matches.table
    assert [name.replace("\\", "/") for name in table.file] == ["A1/a.tif", "B2/a.tif"]
    np.testing.assert_allclose(table[["world_row", "world_col"]], 0.8 * (CENTER - np.c_[[0, 0.5]]), atol=0.05)
    np.testing.assert_allclose(table.scale_row, 1, atol=0.01)
    assert "holds 3 time points" in matches.failures[2]
    assert list(match_each(tmp_path / "A1", pair[1], channel="DAPI").table.file) == ["a.tif"]


def test_a_movie_s_file_is_a_stack_and_never_a_color_picture(tmp_path):
    movie = np.stack([np.roll(OVERVIEW, 3 * frame, 2) for frame in range(3)])
    path = write_imagej(tmp_path / "movie.tif", movie, 0.5, "TCYX")
    for function in track, match_each:
        matches = function(path, CROP, channel_axis=0)
        np.testing.assert_allclose(matches.table.world_col, 0.5 * (MIDDLE[1] + np.r_[0, 3, 6]), atol=0.01)
    assert np.abs(stabilize(path, matches)[2, :, 10:-10, 1] - OVERVIEW[1, :, 10:-10]).mean().compute() < 1
    assert match(open_image(path)[2], CROP[0], channel=0).world[1] == pytest.approx(44.75, abs=0.01)
    with pytest.raises(ValueError, match=r"movie\.tif holds 3 time points, but must be one image"):
        match(path, CROP[0])


def test_planes_that_a_file_does_not_declare_can_be_called_channels(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", OVERVIEW)
    with pytest.raises(ValueError, match="If its planes are channels, set channel_axis=0"):
        match(tmp_path / "a.tif", CROP[0])
    assert match(tmp_path / "a.tif", CROP, channel_axis=0).pose.center == pytest.approx(MIDDLE, abs=0.02)


def test_declared_alpha_is_a_mask_and_masks_and_templates_are_paths_too(tmp_path):
    grey, opacity = (OVERVIEW[0] // 16).astype(np.uint8), np.full((160, 200), 255, np.uint8)
    grey[100:148, 20:68], opacity[95:] = grey[40:88, 60:108], 0
    Image.fromarray(np.dstack([grey, opacity])).save(tmp_path / "clear.png")
    Image.fromarray(np.dstack([grey, opacity])[40:88, 60:108]).save(tmp_path / "crop.png")
    Image.fromarray(opacity).convert("RGBA").save(tmp_path / "mask.png")
    (found,) = match_all(str(tmp_path / "clear.png"), tmp_path / "crop.png", look_alikes=False)
    assert (found.pose.center, found.world) == (pytest.approx(MIDDLE, abs=0.02), None)
    found.template.save(tmp_path / "crop.json")
    assert len(match_all(grey, tmp_path / "crop.json")) == 2
    assert (
        len(match_all(grey, tmp_path / "crop.json", image_mask=tmp_path / "mask.png", look_alikes=False)) == 1
    )
