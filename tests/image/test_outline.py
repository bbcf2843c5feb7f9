import numpy as np
import pytest
from scipy import ndimage

from napari_affine_match.image import Outline, Plane, find_outline, silhouette

POINTS = np.indices((50, 60)).reshape(2, -1)


def drawn(inside, noise=0.05):
    picture = ndimage.gaussian_filter(inside.reshape(50, 60) * 1.0, 0.8)
    return Plane(
        (picture + np.random.default_rng(0).normal(0, noise, picture.shape)).astype(np.float32)[None]
    )


@pytest.mark.parametrize(
    "truth",
    [
        Outline(np.array([24.5, 29.5]), 1.57, 24, 20),
        Outline(np.array([28.0, 25.0]), 0.9, 28, 6),
        Outline(np.array([22.0, 31.0]), -0.9, 28, 9),
    ],
)
def test_a_capsule_is_found_beside_a_neighbor(truth):
    neighbor = Outline(np.array([55.0, 20 + 30 * (truth.angle < 0)]), 0.0, 8, 8)
    found = find_outline(drawn((truth.distance(POINTS) < 0) | (neighbor.distance(POINTS) < 0)))
    assert found.is_clear
    assert (
        np.abs(found.distance(POINTS) - truth.distance(POINTS))[np.abs(truth.distance(POINTS)) < 2].max()
        < 1.2
    )


def test_noise_has_no_clear_outline_and_is_all_its_own_silhouette():
    plane = drawn(np.zeros(3000))
    assert not find_outline(plane).is_clear
    assert silhouette(plane, (1, 1), False).all()


def test_a_silhouette_on_a_plain_ground_has_any_shape():
    ell = np.zeros((50, 60), bool)
    ell[6:44, 8:24] = ell[30:44, 8:52] = True
    assert np.count_nonzero(silhouette(drawn(ell), (1, 1), False) ^ ell) < 0.02 * ell.sum()


def test_a_silhouette_leaves_out_the_neighbors_that_touch_it():
    disc, *others = (
        np.hypot(*(POINTS.T - center).T) < 20 for center in [(24.5, 29.5), (24.5, 71), (24.5, -12), (66, 29)]
    )
    found = silhouette(drawn(disc | np.any(others, 0)), (1, 1), False)
    assert np.count_nonzero(found.ravel() ^ disc) < 0.06 * disc.sum()
