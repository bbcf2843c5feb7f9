import numpy as np
import pytest

from napari_affine_match.model import CANDIDATE, distinct

SHAPE = (30, 50)


@pytest.mark.parametrize("tolerance", [0.04, 0.15])
def test_distinct_drops_what_lies_near_an_earlier_candidate(tolerance):
    rng, candidates = np.random.default_rng(0), np.zeros(150, CANDIDATE)
    candidates["linear"] = rng.choice([0.7, 1.4], (150, 1, 1)) * np.eye(2) + rng.normal(0, 0.03, (150, 2, 2))
    candidates["center"], candidates["sign"] = rng.uniform(0, 20, (150, 2)), rng.choice([1, -1], 150)

    # Points of the same second moments as the template's rectangle.
    offsets = np.array([[-1, -1, 1, 1], [-1, 1, -1, 1]]) * np.array(SHAPE)[:, None] / 12**0.5
    spread = candidates["linear"] @ offsets
    points, sizes = spread + candidates["center"][:, :, None], np.sqrt(6 * (spread**2).sum(1).mean(1))
    distances = np.sqrt(((points[:, None] - points) ** 2).sum(2).mean(2))
    near = (distances < tolerance * sizes[:, None]) & (candidates["sign"][:, None] == candidates["sign"])
    kept = ~np.triu(near, 1).any(0)
    assert 10 < kept.sum() < 140
    assert distinct(candidates, SHAPE, tolerance).tobytes() == candidates[kept].tobytes()
