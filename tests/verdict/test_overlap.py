import numpy as np

from napari_affine_match.image import Outline
from napari_affine_match.model import rotation_matrix
from napari_affine_match.verdict import Body, claim

OUTLINES = [Outline(np.zeros(2), 0.0, 6.0, 6.0), Outline(np.array([1.0, -2.0]), 0.7, 12.0, 3.0)]
BODIES = [Body.inside(outline) for outline in OUTLINES]


def test_survivors_agree_with_the_pixels_that_they_share():
    rng, points = np.random.default_rng(0), np.indices((260, 260)).reshape(2, -1) / 2
    which, centers = rng.integers(0, 2, 150), rng.uniform(20, 110, (150, 2))
    linear = np.array([rotation_matrix(rng.uniform(0, 360)) * rng.uniform(0.8, 1.25) for _ in which])
    masks = np.array([
        OUTLINES[kind].distance(np.linalg.solve(matrix, points - center[:, None])) < 0
        for kind, matrix, center in zip(which, linear, centers, strict=True)
    ])  # fmt: skip
    owners = claim(BODIES, linear, centers, 0.3, which)
    alive = owners == np.arange(150)
    assert 40 < alive.sum() < 110
    for index, mask in enumerate(masks):
        earlier = masks[:index][alive[:index]]
        shares = (earlier & mask).sum(1) / np.minimum(earlier.sum(1), mask.sum())
        excess = max(shares.max(initial=0) - 0.3, earlier.any(0)[mask].mean() - 0.45)
        assert excess < 0.09 if alive[index] else excess > -0.09
        assert alive[owners[index]]


def test_a_pose_that_rests_on_another_object_goes_to_it():
    centers, linear = np.array([[0.0, 0], [0, 8]]), np.array([np.eye(2)] * 2)
    on_the_first = np.array([BODIES[0].offsets[1] < -4] * 2)
    assert claim(BODIES[:1], linear, centers, 0.5).tolist() == [0, 1]
    assert claim(BODIES[:1], linear, centers, 0.5, None, on_the_first).tolist() == [0, 0]
