"""What differs is not a cover, and a cover is not a difference."""

import numpy as np
import pytest
from made_movies import texture
from made_scenes import noisy
from PIL import Image, ImageDraw, ImageFont

from napari_affine_match import match, match_all


def written(shape, texts, size):
    page = Image.new("L", shape[::-1], 235)
    for text, (row, col) in texts:
        ImageDraw.Draw(page).text((col, row), text, 20, ImageFont.load_default(size))
    return np.array(page, float)


def page_of(words):
    return noisy(
        written((200, 400), [(w, (30 + 60 * (k // 3), 15 + 130 * (k % 3))) for k, w in enumerate(words)], 20),
        2,
    )


WORD = written((32, 110), [("nucleus", (4, 6))], 20)


@pytest.mark.parametrize(("sought", "shown"), ["AV", "FE", "PR", "83"])
def test_a_wrong_letter_is_no_match_and_hides_nothing(sought, shown):
    template, image = (
        written((60, 50), [(sought, (0, 8))], 48),
        noisy(written((160, 200), [(shown, (50, 70))], 48), 2),
    )
    assert match(image, template) is None
    best = match(image, template, min_probability=0, appearance="intensity")
    assert best.score < 0.97
    assert best.visible_fraction > 0.9


@pytest.mark.parametrize(("sought", "shown"), ["nh", "vy", "nm", "OQ"])
def test_a_stroke_that_leaves_the_template_is_a_difference(sought, shown):
    page = written((160, 200), [(sought, (50, 70))], 56)
    rows, cols = np.nonzero(page < 128)
    template = page[rows.min() - 4 : rows.max() + 5, cols.min() - 4 : cols.max() + 5]
    assert match(noisy(written((160, 200), [(shown, (50, 70))], 56), 2), template) is None


def test_a_neighbor_that_reaches_into_the_template_is_no_difference():
    template = written((60, 56), [("R", (0, 12))], 48)
    found = match(noisy(written((160, 200), [("HRH", (50, 50))], 48), 2), template)
    assert found.probability > 0.99
    assert found.score > 0.97
    assert found.pose.scale == pytest.approx((1, 1), abs=0.02)


@pytest.mark.parametrize("size", [28, 40])
@pytest.mark.parametrize("shown", ["stakion", "staXion", "stalion"])
def test_a_words_start_is_no_caption_over_its_moved_end(shown, size):
    template = written((size * 3 // 2, size * 4), [("station", (2, 6))], size)
    image = noisy(written((160, 300), [(shown, (50, 50))], size), 2)
    assert match(image, template) is None


def test_a_word_is_found_only_if_it_is_there():
    others = ["nuclear", "nutshell", "neuron", "cortex", "vacuole"]
    assert match(page_of(others), WORD) is None
    found = match(page_of([*others, "nucleus"]), WORD)
    assert found.map([(4, 6)])[0] == pytest.approx((90, 275), abs=0.1)


@pytest.mark.parametrize("cover", [130, 130 + 30 * texture((50, 50), 0)], ids=["plain", "textured"])
def test_a_covered_word_is_found_and_scores_well(cover):
    image = page_of(["neuron", "nucleus", "cortex"])
    image[15:65, 205:255] = cover
    found = match(image, WORD)
    assert found.map([(4, 6)])[0] == pytest.approx((30, 145), abs=0.1)
    assert found.score > 0.97
    assert 0.55 < found.visible_fraction < 0.85


def test_one_digit_among_all_lists_only_itself():
    digits = np.random.default_rng(0).permutation(np.repeat(np.arange(10), 3))
    places = np.array([(15 + 44 * (k // 10), 20 + 30 * (k % 10)) for k in range(30)])
    image = noisy(written((160, 340), zip(map(str, digits), places.tolist(), strict=True), 32), 2)
    matches = match_all(image, written((36, 26), [("5", (-2, 4))], 32))
    corners = sorted(found.map([(-2, 4)])[0].round().tolist() for found in matches)
    assert corners == places[digits == 5].tolist()
