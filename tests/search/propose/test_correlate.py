import numpy as np
import pytest
from made_movies import texture
from scipy import ndimage

from napari_affine_match.search.propose.correlate import best_discs, end_to_end
from napari_affine_match.search.propose.disc import whitened_disc


@pytest.mark.parametrize("shapes", [[(61, 83)], [(170, 151), (40, 33), (12, 12)]])
@pytest.mark.parametrize("turned", [True, False])
def test_disc_maxima_are_those_of_the_plain_correlation(turned, shapes):
    disc, levels = whitened_disc(4.5, 32), [texture(shape, 0) for shape in shapes]
    pixels, starts = end_to_end(levels)

    def described(level):
        offsets, places = disc.taps[0] * level.shape[1] + disc.taps[1], np.arange(level.size)[:, None]
        return disc.describe(*(level.take(places + side * offsets, mode="clip") for side in (1, -1)))

    bank = tuple(part[[[1700, 2600, 3111], [905, 2020, 4030]]] for part in described(levels[0]))  # two groups
    expected = {}
    for level, start in zip(levels, starts, strict=True):
        of_even, of_odd = (views @ part.T for views, part in zip(bank, described(level), strict=True))
        plain = (of_even + (np.abs(of_odd) if turned else of_odd)).max(1).reshape(2, *level.shape)
        peaks = (plain == ndimage.maximum_filter(plain, (1, 3, 3))) & (plain > 0.35)
        for group, row, col in np.add(np.argwhere(peaks[:, 5:-5, 5:-5]), (0, 5, 5)):
            expected[group, start + row * level.shape[1] + col] = plain[group, row, col]

    found = best_discs(pixels, starts, shapes, disc, bank, turned, lambda: None)
    assert len(found) == len(expected) > 20
    assert {(group, at): score for score, group, at in found.tolist()} == pytest.approx(expected, abs=1e-4)
