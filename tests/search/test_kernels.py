"""Each compiled kernel against a plain reference."""

import numpy as np
import pytest
from made_movies import texture
from scipy import ndimage

from napari_affine_match.image.filters import blur, gradient, sample, spline_coefficients
from napari_affine_match.image.plane import Plane, fill_missing
from napari_affine_match.image.threads import parallel_map
from napari_affine_match.search.propose.correlate import best_discs
from napari_affine_match.search.propose.disc import whitened_disc
from napari_affine_match.verdict.texture import texture_agreement

IMAGE = texture((61, 83), 0)[None]


def test_sampling_is_cubic_spline_interpolation():
    points = np.random.default_rng(0).uniform(8, 50, (2, 200))
    found = sample(spline_coefficients(IMAGE, (0, 0)), points)[0]
    assert found == pytest.approx(ndimage.map_coordinates(IMAGE[0], points), abs=2e-3)


def test_sampling_far_outside_repeats_the_edge():
    assert sample(np.ones_like(IMAGE), np.array([[-1e9, 1e9], [1e9, -5]]))[0] == pytest.approx([1, 1])


@pytest.mark.parametrize("covariance", [(0.2, 0.3, 0), (4, 1, 0), (5, 3, 2), (2, 6, -1.5)])
def test_a_blur_has_its_covariance(covariance):
    spot = np.zeros((41, 41), np.float32)
    spot[20, 20] = 1
    rows, cols = np.indices(spot.shape) - 20
    moments = [(blur(spot, *covariance) * each).sum() for each in (rows**2, cols**2, rows * cols)]
    assert moments == pytest.approx(covariance, rel=0.02, abs=1e-5)


def test_the_gradient_is_numpy_s():
    assert gradient(IMAGE[0]) == pytest.approx(np.array(np.gradient(IMAGE[0])), abs=1e-6)


@pytest.mark.parametrize("step", [(0.8, 0.8), (1.3, 2), (2, 2), (5.5, 3.1)])
def test_a_resampled_pixel_lies_where_it_says(step):
    plane = Plane(np.indices((120, 131), np.float32)).resampled(step)
    inner = np.s_[:, 4:-4, 4:-4]
    assert plane.pixels[inner] == pytest.approx(plane.coordinates().reshape(2, *plane.shape)[inner], abs=0.06)


def test_filling_continues_the_surroundings():
    ramp, valid = np.indices((40, 40), np.float32)[:1], np.ones((1, 40, 40), np.float32)
    valid[0, 17:23, 15:25] = 0
    assert fill_missing(ramp * valid, valid) == pytest.approx(ramp, abs=1.2)


@pytest.mark.parametrize("turned", [True, False])
def test_disc_maxima_are_those_of_the_plain_correlation(turned):
    disc, level = whitened_disc(4.5, 32), IMAGE[0]
    offsets, places = disc.taps[0] * 83 + disc.taps[1], np.arange(level.size)[:, None]
    even, odd = disc.describe(*(level.take(places + side * offsets, mode="clip") for side in (1, -1)))
    views = [1700, 2600, 3111]
    halves = odd @ odd[views].T
    plain = (even @ even[views].T + (np.abs(halves) if turned else halves)).max(1).reshape(level.shape)
    peaks = (plain == ndimage.maximum_filter(plain, 3)) & (plain > 0.3)
    peaks &= np.pad(np.ones((51, 73), bool), 5)
    scores, _, positions = best_discs(
        level, range(5, 56), disc, (even[None, views], odd[None, views]), turned, 0.3
    )
    assert positions.tolist() == np.flatnonzero(peaks).tolist()
    assert scores == pytest.approx(plain[peaks], abs=1e-4)


def test_a_shared_edge_is_not_shared_texture():
    edge, seen = 8 * np.tanh(np.sin(np.indices((60, 60))[1] / 2.5)), np.ones((60, 60))
    one, other = (edge + texture((60, 60), seed, (0.7,)) for seed in (0, 1))
    assert np.corrcoef(one.ravel(), other.ravel())[0, 1] > 0.95
    assert texture_agreement(one, other, seen)[0] < 0.45
    assert texture_agreement(one, 3 * one + 1, seen)[:2] == pytest.approx((1, 5), abs=1e-2)


def test_parallel_work_nests_keeps_its_order_and_passes_errors_on():
    assert parallel_map(lambda n: sum(parallel_map(abs, range(n))), range(5)) == [0, 0, 1, 3, 6]
    with pytest.raises(ZeroDivisionError):
        parallel_map(lambda n: 1 / n, range(-9, 9))
