import numpy as np
import pytest
from made_modalities import FOLDED, GREY
from scipy import ndimage
from scipy.spatial import cKDTree

from napari_affine_match import Options, Pose, match
from napari_affine_match.api.inputs import prepare, read_image, read_template
from napari_affine_match.model import joined
from napari_affine_match.search.structure.screen import Screener


def test_near_poses_leave_room_for_rivals():
    """A dozen proposals lie round the object, and climb towards it, and three lie far off."""
    source = read_image(GREY)
    searcher = prepare(read_template(GREY[100:220, 150:270]), source, Options()).structure
    near = [(159.5 + down, 209.5 + across) for down in (-14, 0, 14) for across in (-14, 0, 14)]
    proposed = joined(
        *(searcher.template.candidate(Pose(each)) for each in [*near, (70, 70), (300, 80), (310, 300)])
    )
    found = Screener(searcher.template, Options().motion).screen(
        source.pyramid(source.whole), [(20, proposed)], lambda: None
    )
    assert np.sum(np.hypot(*(found["center"] - (159.5, 209.5)).T) > 50) >= 2


@pytest.mark.parametrize("seed", range(3))
def test_pictures_that_share_only_the_run_of_fine_fibers_match(seed):
    rng, points = np.random.default_rng(seed), np.indices((400, 400)).reshape(2, -1).T
    grains = cKDTree(rng.uniform(0, 400, (150, 2))).query(points)[1]
    across = (points @ [1, 1j] * np.exp(1j * rng.uniform(0, np.pi, 150))[grains]).real
    ours, theirs = (
        np.sin(across * pitch).reshape(400, 400) + 6 * ndimage.gaussian_filter(rng.normal(size=(400, 400)), 4)
        for pitch in (1.2, 1.35)
    )
    assert match(theirs, np.rot90(ours[90:250, 130:290])).pose.center == pytest.approx((169.5, 209.5), abs=2)


def test_tones_agree_under_a_curve_that_turns_round():
    source = read_image(FOLDED)
    template = prepare(read_template(GREY[100:220, 150:270]), source, Options()).structure.template
    poses = joined(
        *(template.candidate(Pose(each)) for each in [(159.5, 209.5), (175, 200), (300, 80), (310, 300)])
    )
    true, *others = template.tones.evidence(source.pyramid(source.whole), poses)
    assert true > 5 * max(others)
