import numpy as np
import pytest
from made_scenes import noisy
from scipy import ndimage

from napari_affine_match import match_all


def bars(shape, centers, angle=0.0, reach=np.inf):
    """Bars 8 px wide, which end at ``reach`` from their centers."""
    picture = np.zeros(shape)
    for center in centers:
        down, across = np.indices(shape) - np.reshape(center, (2, 1, 1))
        turned = (down + 1j * across) * np.exp(1j * angle)
        picture += np.clip(4.5 - abs(turned.real), 0, 1) * (abs(turned.imag) < reach)
    return noisy(ndimage.gaussian_filter(picture, 0.8), 0.02)


PIECE = bars((32, 36), [(15.5, 0)])


@pytest.mark.parametrize(("rows", "angle"), [([100], 0), ([100], 0.5), ([50, 100, 150], 0.1)])
def test_an_endless_bar_is_listed_once(rows, angle):
    table = match_all(bars((200, 260), [(row, 130) for row in rows], angle), PIECE).table
    at_the_middle = table["row"] - (table["col"] - 130) * np.tan(angle)
    assert sorted(at_the_middle) == pytest.approx(rows, abs=0.3)


def test_bars_in_one_line_but_far_apart_are_two():
    table = match_all(bars((80, 520), [(40, 80), (40, 440)], reach=70), PIECE).table
    assert sorted(table["col"]) == pytest.approx([80, 440], abs=70)


def test_rods_with_ends_are_counted_though_they_lie_end_to_end():
    image, rod = (
        bars((80, 300), [(40, 60), (40, 140), (40, 220)], reach=34),
        bars((21, 81), [(10, 40)], reach=34),
    )
    assert sorted(match_all(image, rod).table["col"]) == pytest.approx([60, 140, 220], abs=0.3)
