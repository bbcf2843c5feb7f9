import numpy as np
import pytest
from made_movies import error, matrix, movie, texture
from made_scenes import TILTED, cut, miss, noisy
from skimage import data

from napari_affine_match import Matches, inspect_match, match, match_all, refine, track
from napari_affine_match.execution import tiling

STAIN = texture((48, 60), 1)
POSES = [matrix(STAIN, (85.3, 97.6 + 3 * frame), 33, 1.1) for frame in range(3)]
STAINS = np.dstack([texture((300, 340), seed) for seed in (5, 6, 7)])


def composites(channel, channels=3):
    """The object shows in one channel, and the others hold brighter things."""
    stack = np.stack([np.dstack([2 * texture((170, 190), 20 + n) for n in range(channels)])] * len(POSES))
    stack[..., channel] = movie(STAIN, POSES, (170, 190))
    return stack


@pytest.mark.parametrize(("channel", "channels"), [(0, 3), (2, 3), (3, 5)])
def test_one_stain_is_found_in_a_composite(channel, channels):
    done = []
    found = match_all(composites(channel, channels)[0], STAIN, channel_axis=-1, progress=done.append)
    assert found.table["channel"].tolist() == [channel]
    assert error(found[0].matrix, POSES[0], STAIN) < 0.05
    assert done == sorted(done)


@pytest.mark.parametrize("others", [0, 0.3, 1, 1e6, np.nan])
def test_the_channel_is_remembered_whatever_the_others_hold(others, tmp_path):
    image = composites(1)[0] * [others, 1, others]
    Matches([match(image, STAIN)]).save(tmp_path / "found.json")
    (found,) = Matches.load(tmp_path / "found.json")
    assert found.found_channel == 1
    assert error(found.matrix, POSES[0], STAIN) < 0.05
    assert np.nanstd(inspect_match(found, image).residual) < 0.07  # the noise is 0.05


@pytest.mark.parametrize("tile", [4096, 256])
def test_copies_in_all_channels_are_listed_once_each(tile, monkeypatch):
    monkeypatch.setattr(tiling, "TILE", tile)
    image = np.dstack([texture((420, 800), 3), 5 * texture((420, 800), 4), np.zeros((420, 800))])
    image[200:248, 400:460, 0] = image[10:58, 720:780, 2] = STAIN
    image[300:348, 100:160, 0] = image[300:348, 100:160, 1] = STAIN
    table = match_all(image, STAIN, scale_range=(0.8, 1.25)).table.sort_values("row")
    centers = np.array([(33.5, 749.5), (223.5, 429.5), (323.5, 129.5)])
    assert table[["row", "col"]].to_numpy() == pytest.approx(centers, abs=0.05)
    assert table["channel"].tolist()[:2] == [2, 0]


@pytest.mark.parametrize("image", [STAINS, data.astronaut()], ids=["stains", "photograph"])
def test_a_blend_of_the_channels_is_found_as_that(image):
    found = match(image, cut(image, TILTED) @ [0.21, 0.72, 0.07])
    assert miss(found, TILTED) < 0.05
    assert "channel" not in found.to_dict()


def test_one_stain_is_tracked():
    path = track(composites(2), STAIN)
    assert max(error(found.matrix, pose, STAIN) for found, pose in zip(path, POSES, strict=True)) < 0.05
    assert path.table["channel"].tolist() == [2, 2, 2]


def test_a_stain_in_no_channel_is_not_found():
    assert match(composites(2)[0], texture((48, 60), 2), appearance="intensity") is None


@pytest.mark.parametrize("gains", [(1, 20, 0.05), (0.001, 1, 0.1), (1, 0, 1), (1, np.nan, 1), (np.nan, 1, 9)])
@pytest.mark.parametrize("changed", ["image", "template"])
@pytest.mark.parametrize("picture", [STAINS, data.astronaut()[:300, :340] / 50], ids=["stains", "photograph"])
def test_channel_gains_may_differ(picture, changed, gains):
    image, template = noisy(picture, 0.02), cut(picture, TILTED)
    image, template = (image * gains, template) if changed == "image" else (image, template * gains)
    found = match(image, template, appearance="intensity")
    assert miss(found, TILTED) < 0.05
    assert found.score > 0.9


def test_measured_gains_serve_every_later_fit():
    image, template = noisy(STAINS, 0.02) * [0.2, 10, 2], cut(STAINS, TILTED)
    (found,) = match_all(image, template)
    assert found.channel_gains == pytest.approx([0.02, 1, 0.2], rel=0.1)
    assert np.nanstd(inspect_match(found, image).residual) < 0.3  # the noise is 0.2
    path = track(np.array([np.roll(image, 3 * frame, 0) for frame in range(3)]), template)
    assert [miss(each, TILTED.shifted((3 * each.frame, 0))) < 0.05 for each in path] == [True] * 3


@pytest.mark.parametrize("channel", [0, 2])
def test_one_channel_of_a_photograph_is_fitted_in_that_channel(channel):
    found = match(data.astronaut(), cut(data.astronaut()[..., channel], TILTED))
    assert found.found_channel == channel
    assert miss(found, TILTED) < 0.02


def test_a_rough_pose_is_refined_in_the_channel_that_shows_the_template():
    found = refine(composites(2)[0], STAIN, matrix(STAIN, (88, 95), 38, 1.05))
    assert found.found_channel == 2
    assert error(found.matrix, POSES[0], STAIN) < 0.05
    assert error(refine(composites(2)[1], STAIN, found).matrix, POSES[1], STAIN) < 0.05
