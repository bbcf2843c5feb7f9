"""The kernels of local correlation against plain references."""

import numpy as np
import pytest
from made_movies import texture
from made_references import local_statistics, local_sum

from napari_affine_match.verdict.agreement import (
    CORRELATION,
    DETAIL,
    PAD,
    WORK_ROWS,
    flatten,
    local_agreement,
    unflatten,
    window,
)

SHAPE = (21, 26)
TEMPLATE = texture(SHAPE, 0, (1,))
PATCH = 2 * TEMPLATE + texture(SHAPE, 1, (0.7,)) + 3


def test_the_window_is_a_weighted_sum_over_five_by_five():
    work = flatten(np.array([TEMPLATE, 0 * TEMPLATE]))
    window(work, 0, SHAPE[1] + PAD)
    assert unflatten(work[0], *SHAPE) == pytest.approx(local_sum(TEMPLATE), abs=1e-5)


@pytest.mark.parametrize("columns", [26, 19, 9])
def test_agreement_is_the_mean_of_local_correlations(columns):
    seen = np.ones(SHAPE) * (np.arange(26) < columns)
    flat = flatten(np.array([TEMPLATE, PATCH, seen]))
    work = np.zeros((WORK_ROWS, flat.shape[1]), np.float32)
    found = local_agreement(*flat, SHAPE[1] + PAD, work)

    plain = local_statistics(TEMPLATE, PATCH, seen)
    mean = np.average(plain.correlation / (1 - plain.correlation**2 / 2), weights=plain.weight)
    assert found == pytest.approx(mean, rel=1e-4)
    for row, expected in ((CORRELATION, plain.correlation), (DETAIL, plain.theirs)):
        assert seen * unflatten(work[row], *SHAPE) == pytest.approx(seen * expected, abs=1e-4)
