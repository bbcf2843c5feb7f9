import numpy as np
import pytest
from scipy.special import expit

from napari_affine_match.verdict import Cut

NONE = np.zeros(0)


@pytest.mark.parametrize(("members", "clutter"), [(30, 3000), (300, 1000), (300, 30)])
def test_the_cut_counts_members_whether_they_are_rare_or_common(members, clutter):
    rng = np.random.default_rng(0)
    true, false, decoys = rng.normal(0.75, 0.06, members), *rng.normal(0.4, 0.06, (2, clutter))
    peaks = np.concatenate([true, false])
    odds = Cut.fitted(peaks, decoys, NONE, NONE).odds(peaks)
    assert np.count_nonzero(odds > 0) == pytest.approx(members, rel=0.1)
    assert expit(odds[:members]).mean() > 0.9


def test_as_many_decoys_as_peaks_leave_no_member():
    peaks, decoys = np.random.default_rng(0).normal(0.4, 0.06, (2, 2000))
    assert (Cut.fitted(peaks, decoys, NONE, NONE).odds(peaks) < 0).all()
