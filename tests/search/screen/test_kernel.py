"""The screening kernel, and each of its parts, against plain references."""

import numpy as np
import pytest
from made_movies import texture
from made_references import local_statistics
from scipy import ndimage

from napari_affine_match.image import Plane, TemplatePlanes
from napari_affine_match.model import CANDIDATE, Geometry, Template, rotation_matrix
from napari_affine_match.search.screen.kernel import _read, _regress, _weigh
from napari_affine_match.search.screen.view import make_view, refined
from napari_affine_match.verdict.agreement import PAD, WORK_ROWS, flatten, local_agreement, unflatten

LEVEL = texture((70, 80), 0, (2, 5))


def test_reading_is_bilinear_and_knows_what_is_off_the_level_or_missing():
    offsets = np.random.default_rng(0).uniform(-45, 45, (2, 900)).astype(np.float32)
    to_level, valid = np.array([[0.9, -0.3, 31.2], [0.2, 1.1, 44.7]], np.float32), np.ones_like(LEVEL)
    valid[20:40, 30:50] = 0
    grid, read = np.vstack([np.full(900, 0.5, np.float32), offsets]), np.zeros((5, 900), np.float32)
    _read(LEVEL, valid, to_level, grid, np.empty(900, np.uint32), read)
    patch, seen = read[:2]

    points, last = to_level[:, :2] @ offsets + to_level[:, 2:], np.array([[68.999], [78.999]])
    assert patch == pytest.approx(ndimage.map_coordinates(LEVEL, points, order=1, mode="nearest"), abs=2e-3)
    inside = np.clip(np.minimum(points, last - points).min(0) + 1, 0, 1)
    rows, cols = points.clip(0, last).astype(int)
    assert seen == pytest.approx(0.5 * inside * valid[rows, cols] * valid[rows + 1, cols + 1], abs=1e-4)


@pytest.mark.parametrize("gain", [0.0, 1.7])
def test_weights_fall_with_the_local_residual(gain):
    template, seen = LEVEL[:20, :24], np.ones((20, 24))
    patch = np.where(np.arange(24) < 16, 2 * template + 0.05 * texture((20, 24), 1), 5 * LEVEL[30:50, :24])
    flat = flatten(np.array([template, patch, seen, seen, seen]))
    work = np.zeros((WORK_ROWS, flat.shape[1]), np.float32)
    local_agreement(*flat[:3], 24 + PAD, work)
    _weigh(work, flat[3], gain, flat[4])

    local, weight, ratio = local_statistics(template, patch, seen), seen, gain
    correlated = np.maximum(local.correlation, 0) ** 2
    if not gain:
        weight, root = local.weight * (correlated + 0.01), (local.other / local.own) ** 0.25
        ratio = (weight * root).sum() / (weight / root).sum()
    residual = local.other - 2 * ratio * local.shared + ratio**2 * local.own
    for _ in range(1 if gain else 3):
        share = 1 / (1 + residual / (1.5 * np.average(residual, weights=weight)))
        weight = share * (share + 0.4 * correlated)
    assert unflatten(flat[4], 20, 24) == pytest.approx(weight, abs=1e-3)
    assert weight[:, :11].mean() > 4 * weight[:, 17:].mean()


def test_the_regression_is_damped_least_squares():
    values = np.random.default_rng(0).random((10, 700), np.float32)
    design, patch, weight, normal = values[:8] - 0.3, values[8], values[9], np.empty((8, 9))
    _regress(design, patch, weight, np.empty((2, 700), np.float32), normal)

    gram = (design * weight) @ design.T
    damping = [1e-5 * gram[0, 0], *[0.003 * (gram[2, 2] + gram[3, 3]) / 2] * 7]
    plain = np.linalg.solve(gram + np.diag(damping), (design * weight) @ patch)
    assert normal[:, 8] == pytest.approx(plain, abs=1e-5)


@pytest.mark.parametrize("sign", [1, -1])
def test_steps_reach_the_pose_that_the_template_was_cut_at(sign):
    linear, center = rotation_matrix(40) @ np.diag([1.1, 0.95]), np.array([34.3, 41.6])
    pixels = ndimage.affine_transform(sign * LEVEL, linear, center - linear @ [15.5, 15.5], (32, 32))
    view = make_view(TemplatePlanes.of(Template(pixels), Geometry((32, 32))), 6, 32)
    start = np.zeros(1, CANDIDATE)
    start["linear"], start["center"], start["sign"] = rotation_matrix(46), center + np.array([1, -1]), sign
    (found,) = refined(Plane(LEVEL[None]), view, start, 8)
    assert found["center"] == pytest.approx(center, abs=0.03)
    assert found["linear"] == pytest.approx(linear, abs=0.005)
    assert found["agreement"] > 1.9
