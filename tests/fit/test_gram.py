import numpy as np
import pytest

from napari_affine_match.fit.gram import BLOCK, regress, weighted_gram


@pytest.mark.parametrize("size", [7, BLOCK, 2 * BLOCK + 37])
def test_the_sums_are_those_of_a_matrix_product(size):
    values = np.random.default_rng(0).random((7, size), np.float32)
    rows, target, weight = values[:5] - 0.5, values[5], values[6]
    out = np.full((5, 6), np.nan)
    weighted_gram(rows, target, weight, np.empty((2, BLOCK), np.float32), out)
    assert out == pytest.approx((rows * weight) @ np.vstack([rows, target]).T, abs=1e-4)


def test_the_regression_is_weighted_least_squares():
    *design, target, weight = np.random.default_rng(0).random((6, 900), np.float32)
    plain = np.linalg.lstsq((design * np.sqrt(weight)).T, target * np.sqrt(weight))[0]
    assert regress(np.array(design), target, weight, 0) == pytest.approx(plain, abs=1e-4)
