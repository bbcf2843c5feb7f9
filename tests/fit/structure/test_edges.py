import numpy as np
import pytest
from made_modalities import GREY
from scipy import ndimage

from napari_affine_match import Options, Pose
from napari_affine_match.fit.structure import as_poses, climb, patches
from napari_affine_match.fit.structure.band import band_of
from napari_affine_match.fit.structure.edges import _add_tensor, _pool, _smooth, features, independence
from napari_affine_match.fit.structure.stretch import stretch_of
from napari_affine_match.image import Plane, Pyramid
from napari_affine_match.model import CANDIDATE, MOVES, Geometry

PICTURE = np.random.default_rng(0).random((20, 24), np.float32)


def pyramid(picture):
    return Pyramid(lambda _: Plane(np.float32(picture[None])))


def pooled(picture):
    _pool(picture.ravel(), picture.shape[1], out := np.empty(picture.size // 4, np.float32))
    return out


def whole(picture):
    return features(np.float32(picture[None]), np.ones(np.array(picture.shape) // 2))


def test_the_tensor_is_the_squared_scharr_gradient():
    tensor = np.zeros((3, PICTURE.size), np.float32)
    _add_tensor(PICTURE.ravel(), 24, tensor)
    down = np.outer([-1, 0, 1], [3, 10, 3]) / 32
    slope = (ndimage.correlate(PICTURE, down) + 1j * ndimage.correlate(PICTURE, down.T))[1:-1, 1:-1]
    expected = np.array([(slope**2).real, (slope**2).imag, np.abs(slope) ** 2])
    assert tensor.reshape(3, 20, 24)[:, 1:-1, 1:-1] == pytest.approx(expected, abs=1e-6)


def test_pooling_is_a_binomial_filter():
    expected = ndimage.correlate(PICTURE, np.outer(*[[1, 3, 3, 1]] * 2) / 64, mode="nearest")[1::2, 1::2]
    assert pooled(PICTURE) == pytest.approx(expected.ravel(), abs=1e-6)


@pytest.mark.parametrize("reach", [1, 2, 4])
def test_smoothing_is_two_triangular_filters(reach):
    taps, apart = np.array([1, 2, 3, 2, 1]) / 9, np.zeros(4 * reach + 1)
    apart[::reach] = taps
    expected = ndimage.correlate(PICTURE, np.outer(*[np.convolve(taps, apart)] * 2), mode="reflect")
    assert _smooth(PICTURE.ravel(), 24, reach) == pytest.approx(expected.ravel(), abs=1e-5)


def test_patches_are_the_features_of_band_passed_bilinear_samples():
    strides, center = np.array([[1.6, 0.7], [-0.5, 1.8]]), np.array([5.5, 100.2])
    (planes,), (seen,) = patches(pyramid(GREY), as_poses(strides[None], center), (10, 12))
    points = strides / 2 @ (np.indices((20, 24)).reshape(2, -1) - [[9.5], [11.5]]) + center[:, None]
    picture = ndimage.map_coordinates(GREY, points, np.float32, order=1, mode="nearest").reshape(1, 20, 24)
    assert planes[3] == pytest.approx(features(picture, seen)[3], abs=1e-2)
    mean = _smooth(pooled(picture[0]), 12, 1).reshape(10, 12)
    picture -= 0.85 * ndimage.zoom(mean, 2, order=1, mode="nearest", grid_mode=True)
    assert planes[:3] == pytest.approx(features(picture, seen)[:3], abs=1e-2)
    assert np.array_equal(seen == 1, (points[0] >= 0).reshape(10, 2, 12, 2).all((1, 3)))


def test_features_ignore_gain_offset_and_sign():
    ours, theirs = whole(GREY[:64, :64]), whole(0.3 - 0.2 * GREY[:64, :64])
    assert theirs == pytest.approx(ours * np.array([1, 1, 1, -1])[:, None, None], abs=2e-3)


def test_a_straight_edge_is_worth_less_than_texture():
    worth = independence(whole(np.hstack([np.indices((96, 96))[0] > 48, GREY[:96, :96]]))) ** 2
    assert worth[24, :30].mean() < 0.3 * worth[:, 60:].mean()


def test_evidence_is_made_of_z_scores_and_climbs_to_the_truth():
    rng, found = np.random.default_rng(0), np.zeros(200, CANDIDATE)
    texture = pyramid(ndimage.gaussian_filter(rng.normal(size=(600, 600)), 1.5))
    band = band_of(texture, np.array([50.0, 50.0]), (64, 64), (2, 2))
    found["linear"], found["center"] = np.eye(2), rng.uniform(130, 550, (200, 2))
    found["linear"][0], found["center"][0] = [[1.03, 0.02], [-0.04, 0.99]], (51, 49.3)
    rest = Geometry((64, 64)), Options().motion, lambda: None
    by_chance = (1 / 2 + 0.45 / 2 + 0.12 / 2 + 0.4 + 2 * 0.12) / 2  # one side has half of a squared z's mean
    assert climb(texture, band, found[1:], 0, *rest)["agreement"].mean() == pytest.approx(by_chance, rel=0.3)
    (top,) = climb(texture, band, found[:1], 8, *rest)
    assert top["center"] == pytest.approx([50, 50], abs=0.15)
    assert top["linear"] == pytest.approx(np.eye(2), abs=0.005)


@pytest.mark.parametrize("mirrored", [False, True])
def test_stretch_is_measured_in_the_moves(mirrored):
    similar = Pose(rotation=70, scale=(1.4, 1.4), mirrored=mirrored).linear
    linear = similar @ (np.eye(2) + np.tensordot([0.03, -0.08], MOVES[4:, :, :2], 1))
    assert stretch_of(*linear.flat) == pytest.approx([0.03, -0.08])
