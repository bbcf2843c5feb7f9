import numpy as np
import pytest

from napari_affine_match.image import Plane
from napari_affine_match.search.kind.origins import origin_of

SPOT = np.exp(-np.square(np.indices((20, 20)) - 9.5).sum(0) / 20)
TWINS = np.tile(SPOT, (30, 30)) + np.random.default_rng(0).normal(0, 0.02, (600, 600))


def plane(pixels):
    return Plane(pixels[None].astype(np.float32))


def test_the_origin_is_found_among_hundreds_of_twins_at_any_gain():
    origin = origin_of(plane(TWINS[341:360, 222:240]), plane(3 * TWINS + 1))
    assert origin.first.tolist() == [341, 222]
    assert origin.gain == pytest.approx(3, rel=1e-3)


def test_a_twin_is_no_origin():
    assert origin_of(plane(TWINS[341:360, 222:240]), plane(TWINS[:300])) is None
    assert origin_of(plane(TWINS[:30, :30]), plane(TWINS[:20])) is None


def test_the_origin_is_found_in_a_dim_image_of_few_grey_levels():
    for seed in range(6):
        dim = np.rint(np.tile(8 * SPOT, (30, 30)) + np.random.default_rng(seed).normal(0, 0.25, (600, 600)))
        assert origin_of(plane(dim[541:560, 522:540]), plane(dim)).first.tolist() == [541, 522]
