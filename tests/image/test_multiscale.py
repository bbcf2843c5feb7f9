"""The answer is the finest level's, however the coarser ones were made."""

import numpy as np
import pytest
from made_movies import texture
from skimage import transform

from napari_affine_match import Multiscale, match
from napari_affine_match.image import multiscale

IMAGE = texture((1023, 1031), 0, (2, 6, 20))
TEMPLATE, CENTER = IMAGE[130:990, 150:1010], (559.5, 579.5)
PYRAMIDS = {
    "skipped": lambda k: IMAGE[::k, ::k],
    "stretched": lambda k: transform.resize(IMAGE, np.floor_divide(IMAGE.shape, k)),
    "nearest": lambda k: transform.resize(IMAGE, np.floor_divide(IMAGE.shape, k), 0, anti_aliasing=False),
    "padded": lambda k: transform.downscale_local_mean(IMAGE, k),
}


@pytest.mark.parametrize("factors", [(2, 4, 8), (3, 9)], ids=str)
@pytest.mark.parametrize("kind", PYRAMIDS)
def test_levels_do_not_shift_the_answer(kind, factors):
    found = match(Multiscale([IMAGE, *map(PYRAMIDS[kind], factors)]), TEMPLATE)
    assert found.pose.center == pytest.approx(CENTER, abs=0.01)
    assert found.pose.scale == pytest.approx((1, 1), abs=5e-5)
    assert found.std["row"] < 0.05


@pytest.mark.parametrize("kind", PYRAMIDS)
def test_error_bars_allow_for_a_level_that_had_to_be_trusted(kind, monkeypatch):
    monkeypatch.setattr(multiscale, "_AFFORDABLE", 300**2)
    levels, small = [IMAGE, *map(PYRAMIDS[kind], (2, 4, 8))], transform.downscale_local_mean(TEMPLATE, 10)
    found = match(Multiscale(levels), small, image_spacing=1, template_spacing=10)
    assert found.std["row"] == pytest.approx(2, rel=0.05)
    assert found.pose.center == pytest.approx(CENTER, abs=2 * found.std["row"])
