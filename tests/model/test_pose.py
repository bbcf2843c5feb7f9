import numpy as np
import pytest
from hypothesis import given
from made_matches import poses, seeded

from napari_affine_match import Pose
from napari_affine_match.model.pose import rotation_matrix, wrap_angle


@seeded
@given(poses())
def test_a_pose_survives_its_matrix(pose):
    back = Pose.from_linear(pose.linear, pose.center)
    assert back.mirrored == pose.mirrored
    assert wrap_angle(back.rotation - pose.rotation) == pytest.approx(0, abs=1e-9)
    assert (*back.center, *back.scale, back.shear) == pytest.approx(
        (*pose.center, *pose.scale, pose.shear), abs=1e-9
    )


@seeded
@given(poses())
def test_the_papers_order_gives_the_same_matrix_or_says_that_there_is_none(pose):
    (_, c), (_, a) = pose.linear
    if 2 * abs(a * c) > np.linalg.det(pose.linear) * (1 + 1e-12):
        with pytest.raises(ValueError, match="no form in the paper's order"):
            pose.to_paper()
    else:
        back = Pose.from_paper(*pose.to_paper())
        np.testing.assert_allclose(back.linear, pose.linear, atol=1e-6)
        assert back.center == pose.center


def test_table_1_converts_both_ways():
    pose = Pose.from_paper((211, 37), 30.47, (1.3077, 1.1923), 27)
    assert pose.center == (37, 211)
    assert (pose.rotation, pose.shear) == pytest.approx((-3.8, 24.4), abs=0.05)
    assert pose.scale == pytest.approx((1.339, 1.165), abs=5e-4)
    np.testing.assert_allclose(np.hstack(pose.to_paper()), [211, 37, 30.47, 1.3077, 1.1923, 27])


def test_the_papers_order_cannot_stretch_and_then_turn():
    with pytest.raises(ValueError, match="S R U"):
        Pose.from_linear(rotation_matrix(45) @ np.diag([1, 1.2])).to_paper()


@pytest.mark.parametrize("mirrored", [False, True])
def test_the_matrix_is_composed_as_napari_does(mirrored):
    from napari.utils.transforms import CompositeAffine

    scale = (1.3, -0.8 if mirrored else 0.8)
    theirs = CompositeAffine(scale=scale, rotate=33, shear=[np.tan(np.radians(14))])
    np.testing.assert_allclose(Pose((0, 0), 33, (1.3, 0.8), 14, mirrored).linear, theirs.linear_matrix)


def test_a_collapsed_matrix_is_refused():
    with pytest.raises(ValueError, match="invertible"):
        Pose.from_linear(np.ones((2, 2)))
