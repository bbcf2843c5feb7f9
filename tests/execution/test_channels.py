import numpy as np
import pytest
from made_movies import error, matrix, movie, texture

from napari_affine_match import match, match_all, track

STAIN = texture((48, 60), 1)
POSES = [matrix(STAIN, (85.3, 97.6 + 3 * frame), 33, 1.1) for frame in range(3)]


def composites(channel, channels=3):
    """The object shows in one channel, and the others hold brighter things."""
    stack = np.stack([np.dstack([2 * texture((170, 190), 20 + n) for n in range(channels)])] * len(POSES))
    stack[..., channel] = movie(STAIN, POSES, (170, 190))
    return stack


@pytest.mark.parametrize(("channel", "channels"), [(0, 3), (2, 3), (3, 5)])
def test_one_stain_is_found_in_a_composite(channel, channels):
    done = []
    (found,) = match_all(composites(channel, channels)[0], STAIN, channel_axis=-1, progress=done.append)
    assert error(found.matrix, POSES[0], STAIN) < 0.05
    assert done == sorted(done)


def test_one_stain_is_tracked():
    path = track(composites(2), STAIN)
    assert max(error(found.matrix, pose, STAIN) for found, pose in zip(path, POSES, strict=True)) < 0.05


def test_a_stain_in_no_channel_is_not_found():
    assert match(composites(2)[0], texture((48, 60), 2)) is None
