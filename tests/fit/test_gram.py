import numpy as np
import pytest

from napari_affine_match.fit.gram import BLOCK, weighted_gram


@pytest.mark.parametrize("size", [7, BLOCK, 2 * BLOCK + 37])
def test_the_sums_are_those_of_a_matrix_product(size):
    values = np.random.default_rng(0).random((7, size), np.float32)
    rows, target, weight = values[:5] - 0.5, values[5], values[6]
    out = np.full((5, 6), np.nan)
    weighted_gram(rows, target, weight, np.empty(BLOCK, np.float32), out)
    assert out == pytest.approx((rows * weight) @ np.vstack([rows, target]).T, abs=1e-4)
