import dask.array as da
import numpy as np
import pytest
from made_movies import texture
from made_scenes import PHOTO, TILTED, cut, miss
from skimage import data

from napari_affine_match import inspect_match, match
from napari_affine_match.image import without_alpha

RGBA = np.dstack([data.astronaut(), 255 * (np.indices((512, 512))[0] < 300)]).astype(np.uint8)


@pytest.mark.parametrize("axis", [-1, 2])
def test_a_fourth_channel_that_the_user_names_is_a_stain(axis):
    stains = [100 + 20 * texture((200, 200), seed) for seed in range(3)]
    image = np.dstack([*stains, np.random.default_rng(0).poisson(0.3, (200, 200))]).astype(np.uint8)
    found = match(image, image[100:164, 60:124], channel_axis=axis)
    assert found.pose.center == pytest.approx((131.5, 91.5), abs=0.01)
    assert found.template.mask.all()
    assert inspect_match(found, image).rectified.shape == (64, 64, 4)


def test_a_match_remembers_that_the_fourth_channel_was_alpha():
    assert inspect_match(match(RGBA, RGBA[100:164, 200:264]), RGBA).rectified.shape == (64, 64, 3)


@pytest.mark.parametrize(("ink", "ground"), [((0, 0, 0), 255), ((200, 0, 0), 255), ((255, 255, 255), 0)])
def test_a_drawing_in_alpha_is_ink_on_a_contrasting_ground(ink, ground):
    def drawing(cover):
        return np.dstack([np.broadcast_to(ink, (*cover.shape, 3)), 255 * cover.clip(0, 1)]).astype(np.uint8)

    page, template = ground + PHOTO[..., None] * np.subtract(ink, ground), drawing(cut(PHOTO, TILTED))
    for image in (page, page.mean(2), drawing(PHOTO)):
        assert miss(match(image, template, appearance="intensity"), TILTED) < 0.05


@pytest.mark.parametrize("pixels", [RGBA, RGBA / 255, RGBA.astype(np.uint16) * 257])
def test_declared_alpha_of_any_type_becomes_nan(pixels):
    expected = np.where(pixels[..., 3:] > 0, pixels[..., :3], np.nan)
    np.testing.assert_array_equal(without_alpha(pixels), expected)
    lazy = without_alpha(da.from_array(pixels, (200, 300, 1)))
    assert isinstance(lazy, da.Array)
    np.testing.assert_array_equal(lazy.compute(), expected)
