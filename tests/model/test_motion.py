from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_matches import differences, poses, seeded

from napari_affine_match import Pose
from napari_affine_match.model.geometry import Geometry
from napari_affine_match.model.motion import MODELS, Motion

GEOMETRY = Geometry((40, 56), (0.5, 0.8), (1.1, 0.7))
OFFSETS, GRADIENT = np.random.default_rng(0).uniform(-20, 20, (2, 2, 30))
TILTED = Pose((80, 90), 33, (1.3, 0.9), 14, perspective=(0.004, -0.003))


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("model", MODELS)
def test_descent_meets_finite_differences(model, mirrored):
    motion = Motion.of(model, (-180, 180), (0.5, 2), 2)
    pose = replace(
        TILTED, mirrored=mirrored, perspective=TILTED.perspective if model == "perspective" else (0, 0)
    )

    def along_gradient(step):
        return np.sum(
            GRADIENT * GEOMETRY.place(pose.with_parameters(pose.parameters + motion.basis @ step), OFFSETS), 0
        )

    expected = differences(along_gradient, np.zeros(motion.freedom))
    np.testing.assert_allclose(
        motion.descent(pose, GEOMETRY, OFFSETS, GRADIENT), expected, rtol=1e-5, atol=1e-5
    )


@seeded
@given(poses(), st.sampled_from(MODELS))
def test_the_nearest_pose_is_within_the_ranges(pose, model):
    motion = Motion.of(model, (170, 190), (0.5, 2), 1.5)
    nearest = motion.nearest(pose)
    assert motion.excess(nearest.linear).max() < 1e-9
    np.testing.assert_allclose(motion.nearest(nearest).linear, nearest.linear, atol=1e-9)


def test_the_map_goes_forward_and_the_matrix_is_its_tangent():
    placed = GEOMETRY.homography(TILTED) @ np.vstack([OFFSETS + GEOMETRY.middle[:, None], np.ones(30)])
    np.testing.assert_allclose(placed[:2] / placed[2], GEOMETRY.place(TILTED, OFFSETS))
    matrix = GEOMETRY.matrix(TILTED)
    np.testing.assert_allclose(matrix @ [19.5, 27.5, 1], [80, 90, 1])
    np.testing.assert_allclose(GEOMETRY.jacobian(TILTED, np.zeros((2, 1)))[..., 0], matrix[:2, :2], rtol=1e-4)


def test_a_point_beyond_the_horizon_has_no_place_in_the_template():
    assert np.isnan(Geometry((9, 9)).unplace(Pose(perspective=(0.01, 0)), np.array([[150.0], [0]]))).all()
