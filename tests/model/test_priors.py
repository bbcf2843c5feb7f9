import math

import numpy as np
import pytest
from made_matches import differences
from scipy import integrate, optimize, special, stats

from napari_affine_match import Pose, Prior, Wave
from napari_affine_match.model.losses import data_term, huber_weight, smooth_huber
from napari_affine_match.model.priors import affine_penalty, gumbel_mixture, wald


@pytest.mark.parametrize("precision", [1, 10, 300])
def test_the_scale_prior_is_walds(precision):
    for scale in 0.3, 1, 2.5:
        assert -wald(scale, precision)[0] == pytest.approx(
            stats.invgauss(1 / precision, 0, precision).logpdf(scale)
        )
    assert integrate.quad(lambda s: math.exp(-wald(s, precision)[0]), 0, 50, points=[1, 2])[
        0
    ] == pytest.approx(1)


def test_the_scale_priors_mode_is_below_its_mean():
    assert optimize.brentq(lambda scale: wald(scale, 10)[1], 0.5, 1) == pytest.approx(0.86, abs=0.005)


@pytest.mark.parametrize(("mode", "width"), [(0, 20), (70, 30), (-40, 3), (0, 500)])
def test_the_shear_prior_integrates_to_one_within_a_right_angle(mode, width):
    area = integrate.quad(
        lambda shear: math.exp(-gumbel_mixture(shear, mode, width)[0]), -90, 90, points=[mode]
    )
    assert area[0] == pytest.approx(1)
    assert gumbel_mixture(90, mode, width)[0] == math.inf


def test_a_narrow_shear_prior_does_not_overflow():
    assert gumbel_mixture(80, 0, 0.01) == pytest.approx((8000, 100, 0), rel=1e-3, abs=1e-6)


@pytest.mark.parametrize(
    ("prior", "at"), [(lambda x: wald(x, 10), 1.4), (lambda x: gumbel_mixture(x, 10, 20), -17.0)]
)
def test_derivatives_meet_finite_differences(prior, at):
    assert differences(lambda x: np.array(prior(x[0])[:2]), np.array([at]))[0] == pytest.approx(
        prior(at)[1:], rel=1e-5
    )


def test_the_affine_penalty_has_the_gradient_of_its_value_and_keeps_the_halves():
    pose = Pose((3, 4), 20, (1.4, 0.7), 25)
    expected = differences(lambda x: affine_penalty(x[3:5], x[5], Prior()).value, pose.parameters)
    np.testing.assert_allclose(affine_penalty(pose.scale, pose.shear, Prior()).gradient, expected, atol=1e-6)
    assert wald(2, 10)[0] - wald(1, 10)[0] == pytest.approx(1.5 * math.log(2) + 10 / 2 * (2 + 1 / 2 - 2))


def test_the_wave_prior_integrates_to_one_unlike_the_printed_one():
    prior = Prior(amplitude_std=2, wavenumber_std=0.1)
    density = math.exp(-Wave((1, -3), (0.02, 0.05)).penalty(prior).value)
    assert density == pytest.approx(stats.norm(0, [2, 2, 0.1, 0.1]).pdf([1, -3, 0.02, 0.05]).prod())
    printed = math.exp(-10 / 8 - 0.0029 / 0.02) / (4 * math.pi * 2**2 * 0.1**2)
    assert printed / density == pytest.approx(math.pi)


def test_the_likelihood_integrates_to_the_papers_constant():
    area = integrate.quad(lambda x: math.exp(-data_term(np.array(x), 0.3)), -np.inf, np.inf)[0]
    assert area == pytest.approx(2 * math.e * special.k1(1) * 0.3)


def test_the_huber_weight_is_the_losss_slope_over_the_residual():
    residuals = np.array([-4, -0.1, 0.7])
    slopes = np.diagonal(differences(lambda x: smooth_huber(x, 0.5), residuals))
    np.testing.assert_allclose(huber_weight(residuals, 0.5), 0.5**2 * slopes / residuals, rtol=1e-6)


@pytest.mark.parametrize("values", [{"scale_precision": 0}, {"shear_mode": 90}, {"stiffness": "hard"}])
def test_an_impossible_prior_is_refused(values):
    with pytest.raises(ValueError, match=next(iter(values))):
        Prior(**values)
