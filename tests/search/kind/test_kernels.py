"""The kernels of the search for a kind, against SciPy."""

import numpy as np
import pytest
from scipy import ndimage

from napari_affine_match.image import Plane
from napari_affine_match.search.kind.features import Table
from napari_affine_match.search.kind.patches import Window, linear_maps, placements
from napari_affine_match.search.kind.peaks import find_peaks

WINDOW = Window(6.0, 3.5)
FREE = np.array([[-np.inf] * 5, [np.inf] * 5])


def table_of(pixels):
    return Table.of(Plane(pixels.astype(np.float32)), np.zeros(len(pixels)))


def ovals(shape, placed):
    """Smooth ovals of the window's shape, on the half steps of a table."""
    points = np.indices(shape).reshape(2, -1) / 2
    local = np.linalg.inv(linear_maps(placed)) @ (points - placed[:, :2, None])
    return np.exp(-np.square(local / [[4], [2]]).sum(1) / 2).reshape(-1, 1, *shape)


def own_filter():
    patch = WINDOW.sample(table_of(ovals((60, 60), placements([[15, 15]]))[0]), placements([[15, 15]]))[0]
    return patch - patch.mean()


def test_patches_are_interpolated_linearly_and_are_zero_beyond_the_image():
    rng = np.random.default_rng(0)
    pixels = rng.normal(size=(3, 40, 50))
    placed = np.c_[rng.uniform(-3, 25, (20, 3)), rng.normal(0, 0.2, (20, 2)), rng.choice([-1, 1], 20)]
    points = 2 * (linear_maps(placed) @ WINDOW.points.T + placed[:, :2, None]).swapaxes(0, 1)
    expected = [ndimage.map_coordinates(plane, points, order=1, mode="grid-constant") for plane in pixels]
    np.testing.assert_allclose(
        WINDOW.sample(table_of(pixels), placed), np.moveaxis(expected, 0, -1), atol=1e-4
    )


def test_a_climb_reaches_the_object_and_keeps_to_its_limits():
    table, start = (
        table_of(ovals((60, 60), placements([[15.3, 14.1]], 0.5))[0]),
        placements([[14.4, 15]], 0.2),
    )
    assert WINDOW.climb(table, own_filter(), start, FREE, 4)[0, :3] == pytest.approx(
        [15.3, 14.1, 0.5], abs=0.03
    )
    limits = FREE.copy()
    limits[:, 0], limits[:, 2] = (14, 15), 0
    assert WINDOW.climb(table, own_filter(), start, limits, 4)[0, [0, 2]].tolist() == [15, 0.2]


def test_peaks_and_decoys_are_found_once_across_blocks():
    truth = placements(
        [[20, column] for column in (30, 200, 210, 222, 390)], np.array([0, 1, 0, 2, 3]) * np.pi / 4
    )
    truth[2, 0] = 45
    colors = np.tensordot([1, 1, 1, 1, -1], ovals((130, 836), truth), 1)
    table, weights = (
        table_of(np.pad(colors, [(0, 3), (0, 0), (0, 0)])),
        np.pad(own_filter(), [(0, 0), (0, 3)]),
    )
    views = placements(np.zeros((4, 2)), np.arange(4) * np.pi / 4)
    peaks, decoys = find_peaks(table, WINDOW, weights, views, lambda: None)
    for found, expected in ((peaks, truth[:4]), (decoys, truth[4:])):
        assert np.isclose(found[:, None], expected).all(2).sum(0).tolist() == [1] * len(expected)
