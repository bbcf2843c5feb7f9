import numpy as np
from made_matches import made_match, texture

from napari_affine_match import Matches, Pose, Template


def three(shape=(40, 56)):
    template = Template(texture(shape))
    return Matches(
        [made_match(Pose((50 + 25 * n, 60 + 25 * n), 40 * n), template, score=1 - n / 4) for n in range(3)],
        {7: "blank"},
    )


def test_it_is_a_sequence():
    matches = three()
    assert [found.score for found in matches[1:]] == [0.75, 0.5]
    assert matches[:1].failures == {7: "blank"}
    assert list(matches[matches.table.score > 0.6]) == [matches[0], matches[-2]]
    assert len(matches[[]]) == 0
    assert repr(matches).startswith("Matches: 3 found, 1 failed")


def test_an_empty_table_has_the_columns_of_a_full_one():
    assert Matches().table.dtypes.equals(three().table.dtypes)
    assert np.isnan(Matches().render((0, 0), (4, 5))).all()


def test_render_draws_a_region_with_the_best_on_top():
    matches = three((40, 56, 3))
    expected = np.full((160, 180, 3), np.nan)
    for found in reversed(matches):
        warped = found.warp(order=1)
        expected = np.where(np.isnan(warped), expected, warped)
    np.testing.assert_allclose(matches.render((0, 0), (160, 180)), expected, atol=1e-6)
    np.testing.assert_allclose(matches.render((40, 50), (30, 40), 2), expected[40:100:2, 50:130:2], atol=1e-6)
