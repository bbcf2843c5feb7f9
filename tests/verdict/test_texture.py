import numpy as np
import pytest
from made_movies import texture
from made_references import local_statistics, local_sum

from napari_affine_match.verdict.texture import texture_agreement


def diagonal_gradients(detail, seen):
    """(rows, cols, 2): the differences across each 2 x 2 block that is wholly seen."""
    detail, seen = np.pad(detail, (0, 1)), np.pad(seen, (0, 1))
    whole = np.min([seen[:-1, :-1], seen[:-1, 1:], seen[1:, :-1], seen[1:, 1:]], 0)
    return (
        np.dstack([detail[1:, 1:] - detail[:-1, :-1], detail[1:, :-1] - detail[:-1, 1:]]) * whole[..., None]
    )


def structure_tensor(one, other):
    sums = [[local_sum(one[..., i] * other[..., j]) for j in (0, 1)] for i in (0, 1)]
    return np.moveaxis(sums, (0, 1), (2, 3))


def test_texture_is_the_correlation_of_whitened_gradients():
    ours, seen = texture((24, 29), 0, (1,)), np.ones((24, 29))
    theirs, seen[:3, :2] = ours + 0.6 * texture((24, 29), 1, (0.7,)), 0
    local = local_statistics(ours, theirs, seen)
    one, other = diagonal_gradients(local.ours, seen), diagonal_gradients(local.theirs, seen)
    own, found, shared = (structure_tensor(*pair) for pair in ((one, one), (other, other), (one, other)))
    # The adjugate of the template's tensor over its trace, which is its inverse but for a factor.
    whitening = 1.02 * np.eye(2) - own / (np.trace(own, axis1=2, axis2=3)[..., None, None] + 1e-20)
    a, b, ab = ((whitening * each).sum((2, 3)) for each in (own, found, shared))
    r = ab / np.sqrt(a * b + 1e-28)
    z = r / (1 - 0.8 * r**2)
    spread = own / (local.own[..., None, None] + 1e-14) + found / (local.other[..., None, None] + 1e-14)
    points = local.weight * np.minimum(np.sqrt(np.abs(np.linalg.det(spread))), 4) / 4

    result = texture_agreement(ours, theirs, seen)
    means = [np.average(r, weights=local.weight)]
    assert result[:3] == pytest.approx([*means, np.average(z, weights=points), points.sum()], rel=1e-4)
    assert result.support == pytest.approx(local.weight * np.maximum(r, 0) ** 2, abs=1e-4)


def test_a_shared_edge_is_not_shared_texture():
    edge, seen = 8 * np.tanh(np.sin(np.indices((60, 60))[1] / 2.5)), np.ones((60, 60))
    one, other = (edge + texture((60, 60), seed, (0.7,)) for seed in (0, 1))
    assert np.corrcoef(one.ravel(), other.ravel())[0, 1] > 0.95
    assert texture_agreement(one, other, seen)[0] < 0.45
    assert texture_agreement(one, 3 * one + 1, seen)[:2] == pytest.approx((1, 5), abs=1e-2)
