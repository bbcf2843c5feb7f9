"""Templates that no one disc describes: thin ones, sparse masks, and tiles that hardly overlap."""

import numpy as np
import pytest
from made_movies import texture
from made_scenes import cut, lay, matrix_of, noisy
from scipy import ndimage
from skimage import data

from napari_affine_match import Pose, match, match_all

GRAVEL = data.gravel() / 255
ROWS, COLS = np.indices((180, 180))
MASKS = {
    "two patches": (np.maximum(ROWS, COLS) < 16) | (np.minimum(ROWS, COLS) > 163),
    "four spots": np.hypot(abs(ROWS - 80) - 60, abs(COLS - 95) - 70) < 9,
    "one corner": np.maximum(ROWS, COLS) < 30,
    "line": abs(ROWS - 0.7 * COLS - 20) < 6,
    "frame": np.maximum(abs(ROWS - 89.5), abs(COLS - 89.5)) > 81,
    "scattered": np.random.default_rng(0).random(ROWS.shape) < 0.15,
}


def miss_at(points, found, pose):
    """The mean distance between where a match and a true pose put some of the template's points."""
    assert found is not None
    truth = matrix_of(pose, found.geometry.template_shape)
    return np.hypot(*(found.map(points) - points @ truth[:2, :2].T - truth[:2, 2]).T).mean()


def stick():
    rows, cols = np.indices((11, 161))
    shape = (abs(rows - 5) <= 1 + cols / 100) * (abs(cols - 80) < 76) * np.where(cols > 100, 0.6, 1)
    return ndimage.gaussian_filter(shape, 0.6)


@pytest.mark.parametrize(("rotation", "scale"), [(8, 1), (117, 0.7), (-48, 1.4), (171, 1.15)])
def test_a_thin_stick_is_found(rotation, scale):
    pose, ground = Pose((150.3, 160.6), rotation, (scale, scale)), 0.05 * texture((300, 320), 0)
    found = match(noisy(ground + lay(0 * ground, stick(), pose), 0.02), stick(), appearance="intensity")
    assert miss_at(np.array([[5, 4], [5, 156]]), found, pose) < 0.5


def test_every_thin_stick_is_listed():
    poses = [Pose((40 + 45 * row, 120 + 9 * row), 180 * row + 3 * row) for row in range(5)]
    image = sum(lay(np.zeros((260, 280)), stick(), pose) for pose in poses)
    table = match_all(noisy(image, 0.02), stick(), scale_range=(0.8, 1.25)).table.sort_values("row")
    assert table[["row", "col"]].to_numpy() == pytest.approx(np.array([p.center for p in poses]), abs=0.5)


def test_a_strip_is_found_where_pixels_are_not_square():
    pose, spacing = Pose((250, 260), 63, (0.8, 0.8)), {"image_spacing": (1, 2), "template_spacing": (1, 1)}
    image = GRAVEL.reshape(512, 256, 2).mean(2)
    found = match(image, cut(GRAVEL, pose, (16, 220)), **spacing)
    assert found.pose.center == pytest.approx((250, 129.75), abs=0.1)


@pytest.mark.parametrize("pose", [Pose((250.5, 240.5)), Pose((260, 250), 131, (1.2, 1.05), 5)], ids=repr)
@pytest.mark.parametrize("name", MASKS)
def test_a_sparse_mask_is_found(name, pose):
    found = match(
        noisy(GRAVEL, 0.01), cut(GRAVEL, pose, ROWS.shape), mask=MASKS[name], appearance="intensity"
    )
    assert miss_at(np.argwhere(MASKS[name]), found, pose) < 0.2


def test_a_sparse_mask_that_is_absent_is_not_found():
    image, mask = data.grass()[:300, :300], MASKS["two patches"]
    assert match(image, GRAVEL[:180, :180], mask=mask, appearance="intensity") is None


@pytest.mark.parametrize("rotation", [0, 3, 88])
@pytest.mark.parametrize("shift", [(4, 133), (-3, -133), (133, -5), (-133, 2), (95, -95)])
def test_tiles_that_share_a_sixth_are_joined(shift, rotation):
    tile, pose = noisy(GRAVEL[176:336, 176:336], 0.01), Pose(tuple(np.add(79.5, shift)), rotation)
    found = match(tile, noisy(cut(GRAVEL, pose.shifted((176, 176)), (160, 160)), 0.01, 1))
    shared = ndimage.affine_transform(np.ones((160, 160)), matrix_of(pose, (160, 160)), order=0)
    assert miss_at(np.argwhere(shared), found, pose) < 0.05


def test_tiles_that_share_nothing_are_not_joined():
    assert match(GRAVEL[:160, :160], GRAVEL[:160, 170:330], appearance="intensity") is None
