from dataclasses import replace

import numpy as np
import pytest
from made_matches import differences, elastic

from napari_affine_match import Pose, Prior, Wave
from napari_affine_match.model.geometry import Geometry

GEOMETRY = Geometry((40, 56))
ROWS, COLS = np.arange(40) - 19.5, np.arange(56) - 27.5
OFFSETS = np.reshape(np.meshgrid(ROWS, COLS, indexing="ij"), (2, -1))
GRADIENT = np.random.default_rng(0).normal(size=OFFSETS.shape)
WAVE = Wave((2, -1.5), (0.03, 0.045), (4.5, -7.5))


def descent_by_differences(field):
    return differences(
        lambda x: np.sum(GRADIENT * field.with_parameters(x).displacement(OFFSETS), 0), field.parameters
    )


def test_the_waves_descent_meets_finite_differences():
    np.testing.assert_allclose(WAVE.descent(OFFSETS, GRADIENT), descent_by_differences(WAVE), atol=1e-4)


def test_the_waves_penalty_meets_finite_differences():
    field = WAVE
    penalty = field.penalty(Prior())
    slope = differences(lambda x: field.with_parameters(x).penalty(Prior()).value, field.parameters)
    bend = differences(lambda x: field.with_parameters(x).penalty(Prior()).gradient, field.parameters)
    np.testing.assert_allclose(penalty.gradient, slope, rtol=1e-5, atol=1e-5)
    np.testing.assert_allclose(penalty.curvature, bend, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("field", [WAVE, elastic()], ids=["wave", "elastic"])
@pytest.mark.parametrize("mirrored", [False, True])
def test_the_strongest_field_allowed_is_near_folding_and_can_be_undone(field, mirrored):
    pose = Pose((0, 0), 33, (1.3, 0.9), 14, mirrored)
    growth = np.r_[1.02, 1.02, 1, 1, 1, 1] if isinstance(field, Wave) else 1.02
    while not (stronger := field.with_parameters(field.parameters * growth)).folds(pose.linear):
        field = stronger
    pose = replace(pose, deformation=field)
    areas = np.linalg.det(np.moveaxis(GEOMETRY.jacobian(pose, OFFSETS), 2, 0)) / np.linalg.det(pose.linear)
    assert 0 < areas.min() < 0.3
    np.testing.assert_allclose(GEOMETRY.unplace(pose, GEOMETRY.place(pose, OFFSETS)), OFFSETS, atol=1e-3)


def test_the_wave_is_equation_2_whatever_the_wavenumbers_sign():
    wave = Wave((0, 0), (0, 0)).with_parameters(np.array([2, 3, -0.1, 0.05, 1, 1]))
    assert wave.wavenumber == (0.1, 0.05)
    np.testing.assert_allclose(wave.displacement(np.array([[1.0, 4], [1, 5]])), [[2, -2], [3, 0]], atol=1e-12)


def test_a_wave_at_the_priors_mode_is_a_translation_with_no_gradient():
    np.testing.assert_allclose(np.ptp(Wave((2, 3), (0, 0)).displacement(OFFSETS), axis=1), 0)
    assert not Wave((0, 0), (0, 0)).descent(OFFSETS, GRADIENT)[2:].any()


def test_the_grid_shortcuts_equal_the_plain_sums():
    field, gradient = elastic(), GRADIENT.reshape(2, 40, 56)
    descent = descent_by_differences(field)
    np.testing.assert_allclose(
        field.on_grid(ROWS, COLS).reshape(2, -1), field.displacement(OFFSETS), atol=1e-9
    )
    np.testing.assert_allclose(field.project(ROWS, COLS, gradient), descent.sum(1), atol=1e-5)
    np.testing.assert_allclose(
        field.gram(ROWS, COLS, gradient[:, None] * gradient), descent @ descent.T, atol=1e-5
    )
    np.testing.assert_allclose(
        field.with_terms((9, 8)).displacement(OFFSETS), field.displacement(OFFSETS), atol=1e-9
    )


def test_stiffness_is_one_over_the_expected_slope():
    slopes = [np.gradient(elastic(seed).on_grid(ROWS, COLS), axis=(1, 2)) for seed in range(100)]
    assert np.sqrt(np.mean(np.square(slopes))) == pytest.approx(1 / elastic().stiffness, rel=0.2)


def test_many_points_of_a_field_move_as_each_does_alone():
    field, offsets = elastic(), np.random.default_rng(0).uniform(-50, 50, (2, 1000))
    alone = np.hstack([field.displacement(each) for each in np.split(offsets, 100, axis=1)])
    np.testing.assert_allclose(field.displacement(offsets), alone, atol=1e-10)
