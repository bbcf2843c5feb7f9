"""The answer is the finest level's, however the coarser ones were made."""

import numpy as np
import pytest
from made_movies import texture
from scipy import ndimage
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


class Skipped:
    """Every ``skip``-th pixel of a picture that is enlarged 8 times, computed only where it is read."""

    dtype = np.dtype(np.float32)

    def __init__(self, picture, skip):
        self.picture, self.step, self.shape = picture, skip / 8, tuple(8 * n // skip for n in picture.shape)

    def __getitem__(self, index):
        rows, cols = (range(size)[part] for size, part in zip(self.shape, index, strict=True))
        first = self.step * np.array([rows.start, cols.start])
        return ndimage.affine_transform(self.picture, [self.step] * 2, first, (len(rows), len(cols)), order=1)


@pytest.mark.parametrize("side", [190, 390])
def test_a_fit_starts_near_enough_though_the_search_read_very_coarse_levels(side):
    picture = texture((2048, 2048), 1, (1.5, 15))
    levels = Multiscale([Skipped(picture, 2**k) for k in range(9)])
    template = picture[600 : 600 + side, 500 : 500 + side]
    found = match(levels, template, image_spacing=1, template_spacing=8, scale_range=(0.8, 1.25))
    assert found.map([[0, 0]])[0] == pytest.approx((4800, 4000), abs=0.1)
