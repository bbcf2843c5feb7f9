"""Input that is unusual but meant well: it gives the right answer, or a message that names the cause."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import tifffile
from made_movies import error, matrix, movie, texture
from PIL import Image

from napari_affine_match import Matches, Multiscale, Template, match, match_all, match_each, track

TEMPLATE = texture((48, 60), 1)
POSE = matrix(TEMPLATE, (85.3, 97.6), 33, 1.1)
IMAGE = movie(TEMPLATE, [POSE], (170, 190))[0]


def is_right(found):
    return error(found.matrix, POSE, TEMPLATE) < 0.05


class LayerData(list):
    """Like a multiscale layer's data: a sequence of levels that has the first one's shape and type."""

    def __init__(self, levels):
        super().__init__(levels)
        self.shape, self.dtype, self.shapes = (
            levels[0].shape,
            levels[0].dtype,
            [each.shape for each in levels],
        )


@pytest.mark.parametrize("kind", [Multiscale, LayerData])
def test_levels_go_wherever_an_image_does(kind):
    levels = kind([IMAGE, IMAGE.reshape(85, 2, 95, 2).mean((1, 3))])
    found = match(levels, kind([TEMPLATE, TEMPLATE[::2, ::2]]))
    assert is_right(found)
    np.testing.assert_array_equal(found.rectify(levels), found.rectify(IMAGE))
    assert is_right(match_each([levels], TEMPLATE)[0])
    assert is_right(track(kind([IMAGE[None], IMAGE[None, ::2, ::2]]), TEMPLATE)[0])


@pytest.mark.parametrize("kind", [pd.DataFrame, np.longdouble])
def test_what_can_be_matched_can_be_drawn(kind):
    found, plain = match(kind(IMAGE), kind(TEMPLATE)), match(IMAGE, TEMPLATE)
    np.testing.assert_allclose(found.warp(), plain.warp(), atol=1e-2)
    np.testing.assert_allclose(found.rectify(kind(IMAGE)), plain.rectify(IMAGE), atol=1e-2)


def test_what_a_lazy_masked_array_hides_does_not_count():
    hidden = np.zeros(IMAGE.shape, bool)
    hidden[80:90] = True
    masked = np.ma.array(np.where(hidden, 1e3, IMAGE), mask=hidden)
    assert is_right(match(da.from_array(masked, 64), TEMPLATE))


def test_nan_in_a_mask_does_not_count():
    mask = np.ones(TEMPLATE.shape)
    mask[:9] = np.nan
    np.testing.assert_array_equal(match(IMAGE, TEMPLATE, mask=mask).template.mask, mask == 1)


def test_files_as_microscopes_save_them(tmp_path):
    counts = (IMAGE * 1000 + 9000).astype(np.uint16)
    Image.fromarray(counts).save(tmp_path / "0.tif", compression="tiff_lzw")
    tifffile.imwrite(tmp_path / "1.tif", counts[None, None])
    matches = match_each(sorted(tmp_path.iterdir()), TEMPLATE)
    assert (list(map(is_right, matches)), matches.failures) == ([True, True], {})


@pytest.mark.parametrize("channels", [2, 3, 4, 5])
def test_files_with_their_channels_first(tmp_path, channels):
    tifffile.imwrite(tmp_path / "0.tif", np.array([IMAGE] * channels), photometric="minisblack")
    assert is_right(match_each([tmp_path / "0.tif"], [TEMPLATE] * channels, channel_axis=0)[0])


@pytest.mark.parametrize("search", [match_all, match_each, track])
def test_an_empty_table_has_the_columns_of_the_same_search(search, tmp_path):
    template = Template(TEMPLATE, modes=[0.1 * TEMPLATE[::-1]])
    full, empty = (
        search(image if search is match_all else [image], template, allow_mirror=True, deformation="wave")
        for image in (IMAGE, np.zeros_like(IMAGE))
    )
    empty.save(tmp_path / "empty.json")
    assert {"mirrored", "wave_center_row", "mode_1"} <= set(full.table)
    for each in (empty, full[:0], Matches.load(tmp_path / "empty.json")):
        assert (len(each), len(each.table)) == (0, 0)
        assert each.table.dtypes.equals(full.table.dtypes)


@pytest.mark.parametrize(
    ("image", "template", "arguments", "message"),
    [
        (IMAGE, TEMPLATE, {"image_spacing": 1000, "template_spacing": 1}, "in the same unit"),
        (Multiscale([]), TEMPLATE, {}, "one or more"),
        (Multiscale([IMAGE[::2, ::2], IMAGE]), TEMPLATE, {}, "largest first"),
        ([IMAGE, IMAGE[::2, ::2]], TEMPLATE, {}, "Multiscale"),
        (da.from_array(IMAGE)[da.ones(170) > 0], TEMPLATE, {}, "compute_chunk_sizes"),
        (IMAGE, Template(TEMPLATE, std=0.1), {}, "template.std has shape"),
        (IMAGE, Template(TEMPLATE, modes=TEMPLATE), {}, "template.modes has shape"),
    ],
)
def test_refusals(image, template, arguments, message):
    with pytest.raises(ValueError, match=message):
        match(image, template, **arguments)


def test_options_that_clash_are_raised_once_and_not_listed_for_every_image():
    with pytest.raises(ValueError, match="simplex method has no"):
        match_each([IMAGE], TEMPLATE, method="simplex", model="perspective")
