import numpy as np
import pytest
from made_movies import texture
from scipy import ndimage

from napari_affine_match.search.propose.correlate import best_discs
from napari_affine_match.search.propose.disc import whitened_disc

LEVEL = texture((61, 83), 0)


@pytest.mark.parametrize("rows", [range(5, 56), range(20, 31)])
@pytest.mark.parametrize("turned", [True, False])
def test_disc_maxima_are_those_of_the_plain_correlation(turned, rows):
    disc = whitened_disc(4.5, 32)
    offsets, places = disc.taps[0] * 83 + disc.taps[1], np.arange(LEVEL.size)[:, None]
    even, odd = disc.describe(*(LEVEL.take(places + side * offsets, mode="clip") for side in (1, -1)))
    views = np.array([[1700, 2600, 3111], [905, 2020, 4030]])  # two groups
    of_even, of_odd = even[views] @ even.T, odd[views] @ odd.T
    plain = (of_even + (np.abs(of_odd) if turned else of_odd)).max(1).reshape(2, *LEVEL.shape)
    searched = np.zeros(LEVEL.shape, bool)
    searched[rows, 5:-5] = True
    peaks = (plain == ndimage.maximum_filter(plain, (1, 3, 3))) & (plain > 0.3) & searched

    scores, groups, positions = best_discs(LEVEL, rows, disc, (even[views], odd[views]), turned, 0.3)
    assert peaks.sum() > 20
    assert (groups.astype(int) * LEVEL.size + positions).tolist() == np.flatnonzero(peaks).tolist()
    assert scores == pytest.approx(plain[peaks], abs=1e-4)
