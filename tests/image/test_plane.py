import numpy as np
import pytest

from napari_affine_match.image.plane import Plane, fill_missing


@pytest.mark.parametrize("step", [(0.8, 0.8), (1.3, 2), (2, 2), (5.5, 3.1)])
def test_a_resampled_pixel_lies_where_it_says(step):
    plane = Plane(np.indices((120, 131), np.float32)).resampled(step)
    inner = np.s_[:, 4:-4, 4:-4]
    assert plane.pixels[inner] == pytest.approx(plane.coordinates().reshape(2, *plane.shape)[inner], abs=0.06)


def test_filling_continues_the_surroundings():
    ramp, valid = np.indices((40, 40), np.float32)[:1], np.ones((1, 40, 40), np.float32)
    valid[0, 17:23, 15:25] = 0
    assert fill_missing(ramp * valid, valid) == pytest.approx(ramp, abs=1.2)
