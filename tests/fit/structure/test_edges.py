import numpy as np
import pytest
from made_modalities import GREY
from scipy import ndimage

from napari_affine_match import Pose
from napari_affine_match.fit.structure import Band, features, patches, stretch_of
from napari_affine_match.fit.structure.edges import _pooled, _tensors, independence, smoothed
from napari_affine_match.image import Plane, Pyramid
from napari_affine_match.model import CANDIDATE, MOVES

PICTURES = np.random.default_rng(0).random((2, 3, 20, 24), np.float32)


def pyramid(picture):
    return Pyramid(lambda _: Plane(np.float32(picture[None])))


def test_the_tensor_is_the_squared_scharr_gradient():
    tensors = np.zeros((3, 3, 20, 24), np.float32)
    _tensors(PICTURES, tensors)
    down = np.outer([-1, 0, 1], [3, 10, 3])[None, None] / 32
    slope = sum(
        part * ndimage.correlate(PICTURES, taps, mode="nearest") for part, taps in ((1, down), (1j, down.mT))
    )
    expected = np.stack([(slope**2).real, (slope**2).imag, np.abs(slope) ** 2], 2).sum(0)
    assert tensors[..., 1:-1] == pytest.approx(expected[..., 1:-1], abs=1e-6)


def test_pooling_is_a_binomial_filter():
    taps = np.outer(*[[1, 3, 3, 1]] * 2)[None] / 64
    expected = ndimage.correlate(PICTURES[:, 1], taps, mode="nearest")[:, 1::2, 1::2]
    assert _pooled(PICTURES, 1, np.empty((2, 10, 12), np.float32)) == pytest.approx(expected, abs=1e-6)


def test_smoothing_is_a_gaussian():
    assert smoothed(PICTURES, 2.5) == pytest.approx(
        ndimage.gaussian_filter(PICTURES, (0, 0, 2.5, 2.5)), abs=1e-3
    )


def test_patches_are_bilinear_samples():
    strides, center = np.array([[1.6, 0.7], [-0.5, 1.8]]), np.array([5.5, 100.2])
    picture, seen = patches(pyramid(GREY), strides[None], center[None], (10, 12))
    points = strides / 2 @ (np.indices((20, 24)).reshape(2, -1) - [[9.5], [11.5]]) + center[:, None]
    assert picture.ravel() == pytest.approx(
        ndimage.map_coordinates(GREY, points, order=1, mode="nearest"), abs=1e-4
    )
    assert np.array_equal(seen[0] == 1, (points[0] >= 0).reshape(10, 2, 12, 2).all((1, 3)))


def test_features_ignore_gain_offset_and_sign():
    picture = np.float32(GREY[None, None, :64, :64])
    ours, theirs = features(picture), features(0.3 - 0.2 * picture)
    assert theirs == pytest.approx(ours * np.array([1, 1, 1, -1])[:, None, None, None], abs=2e-3)


def test_a_straight_edge_is_worth_less_than_texture():
    picture = np.float32(np.hstack([np.indices((96, 96))[0] > 48, GREY[:96, :96]]))
    worth = independence(features(picture[None, None])[:, 0])
    assert worth[24, :30].mean() < 0.3 * worth[:, 60:].mean()


def test_agreement_is_a_z_score_and_points_to_the_truth():
    rng, found = np.random.default_rng(0), np.zeros(200, CANDIDATE)
    texture = pyramid(ndimage.gaussian_filter(rng.normal(size=(600, 600)), 1.5))
    band = Band.of(texture, np.array([50.0, 50.0]), (64, 64), (2, 2))
    found["linear"], found["center"] = np.eye(2), rng.uniform(130, 550, (200, 2))
    found["center"][0] = 50.6, 49.7
    agreement = band.agreement(band.under(texture, found))
    by_chance = (1 / 2 + 0.5 / 2 + 4 * 0.2) / 2  # one-sided terms have half of a squared z's mean
    assert agreement.evidence[1:].mean() == pytest.approx(by_chance, rel=0.3)
    step = np.linalg.solve(agreement.curvature[0], agreement.pull[0])
    assert 2 * step[:2] == pytest.approx([0.6, -0.3], rel=0.5)  # differences understate the curvature


@pytest.mark.parametrize("mirrored", [False, True])
def test_stretch_is_measured_in_the_moves(mirrored):
    similar = Pose(rotation=70, scale=(1.4, 1.4), mirrored=mirrored).linear
    linear = similar @ (np.eye(2) + np.tensordot([0.03, -0.08], MOVES[4:, :, :2], 1))
    assert stretch_of(linear) == pytest.approx([0.03, -0.08])
