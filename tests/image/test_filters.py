"""Each compiled filter against a plain reference."""

import numpy as np
import pytest
from made_movies import texture
from scipy import ndimage

from napari_affine_match.image.filters import blur, gradient, resample, sample, spline_coefficients

IMAGE = texture((61, 83), 0)[None]


def gaussian_matrix(size, count, first, step, sigma):
    """The (count, size) weights that read an axis through a Gaussian of 8 taps, repeating the edge."""
    centers = first + step * np.arange(count)[:, None]
    taps = np.floor(centers).astype(int) + np.arange(-3, 5)
    weights, matrix = np.exp(-0.5 * ((taps - centers) / sigma) ** 2), np.zeros((count, size))
    np.add.at(matrix, (np.arange(count)[:, None], taps.clip(0, size - 1)), weights)
    return matrix / weights.sum(1, keepdims=True)


@pytest.mark.parametrize(
    ("shape", "first", "step", "sigma"),
    [((31, 42), (0.5, 0.5), (2, 2), (1.1, 1.1)), ((90, 70), (-7.3, -12.6), (0.8, 1.6), (0.45, 0.9))],
)
def test_resampling_reads_through_a_gaussian(shape, first, step, sigma):
    down, across = map(gaussian_matrix, IMAGE.shape[1:], shape, first, step, sigma)
    assert resample(IMAGE, shape, first, step, sigma) == pytest.approx(down @ IMAGE @ across.T, abs=1e-5)


def test_sampling_evaluates_the_cubic_b_spline():
    points = np.random.default_rng(0).uniform(0, [[60], [82]], (2, 500))
    plain = ndimage.map_coordinates(np.pad(IMAGE[0], 2, "edge"), points + 2, prefilter=False)
    assert sample(IMAGE, points)[0] == pytest.approx(plain, abs=1e-5)


def test_sampling_prepared_coefficients_interpolates():
    points = np.random.default_rng(0).uniform(8, 50, (2, 200))
    found = sample(spline_coefficients(IMAGE, (0, 0)), points)[0]
    assert found == pytest.approx(ndimage.map_coordinates(IMAGE[0], points), abs=2e-3)


def test_sampling_far_outside_repeats_the_edge():
    far, corners = np.array([[-1e9, 1e9], [1e9, -5]]), np.array([[0, 60], [82, 0]])
    assert (sample(IMAGE, far) == sample(IMAGE, corners)).all()


def test_a_blur_along_the_axes_is_scipy_s():
    plain = ndimage.gaussian_filter(IMAGE, (0, 2, 1), mode="nearest", radius=(0, 6, 3))
    assert blur(IMAGE, 4, 1) == pytest.approx(plain, abs=1e-5)


@pytest.mark.parametrize("side", [1, -1])
def test_a_slanted_blur_runs_along_a_diagonal(side):
    taps = np.exp(-0.5 * np.arange(-3, 4) ** 2)
    plain = ndimage.correlate(IMAGE[0], np.diag(taps / taps.sum())[:, ::side], mode="nearest")
    assert blur(IMAGE[0], 1, 1, side) == pytest.approx(plain, abs=1e-5)


@pytest.mark.parametrize("covariance", [(0.2, 0.3, 0), (4, 1, 0), (5, 3, 2), (2, 6, -1.5)])
def test_a_blur_has_its_covariance(covariance):
    spot = np.zeros((41, 41), np.float32)
    spot[20, 20] = 1
    rows, cols = np.indices(spot.shape) - 20
    moments = [(blur(spot, *covariance) * each).sum() for each in (rows**2, cols**2, rows * cols)]
    assert moments == pytest.approx(covariance, rel=0.02, abs=1e-5)


def test_the_gradient_is_numpy_s():
    assert gradient(IMAGE[0]) == pytest.approx(np.array(np.gradient(IMAGE[0])), abs=1e-6)
