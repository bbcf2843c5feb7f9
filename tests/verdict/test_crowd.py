import numpy as np
import pytest

from napari_affine_match.verdict import among_clutter, among_strangers, best_level, weakest


@pytest.mark.parametrize(("members", "clutter"), [(30, 1000), (300, 1000), (300, 30), (10_000, 0)])
def test_members_are_counted_whether_they_are_rare_or_common(members, clutter):
    rng = np.random.default_rng(0)
    true, false, decoys = rng.normal(0.75, 0.05, members), *rng.normal(0.35, 0.05, (2, clutter))
    peaks = np.concatenate([true, false])
    odds = weakest(among_clutter(peaks, np.ones(len(peaks)), best_level(decoys), true[:1], np.zeros(0)))
    assert np.mean(odds[:members] > 0) > 0.95
    assert np.count_nonzero(odds[members:] > 0) <= 0.05 * members


def test_a_poor_likeness_passes_only_in_a_crowd():
    fitness = np.array([0.3, 0.9])
    assert (weakest(among_strangers(fitness, np.log(2))) > 0).tolist() == [False, True]
    assert (weakest(among_strangers(fitness, np.log(50))) > 0).all()
