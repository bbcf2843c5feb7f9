import numpy as np
import pytest
from benchmarks.bent_scenes import photograph, scene
from made_matches import texture

from napari_affine_match import Pose, match, match_all

SCENE = texture((110, 130), 2, blur=3)
TEMPLATE = SCENE[30:70, 50:90]


def test_a_mild_pose_is_recovered():
    linear = Pose(rotation=10, scale=(1.1, 1.1)).linear
    truth = scene(
        np.random.default_rng(0), photograph("astronaut")[:256, 100:356], linear, np.zeros((2, 80, 80))
    )
    assert truth.error(match(truth.image, truth.template, method="simplex")) < 0.1


def test_shrinking_or_leaving_the_image_gains_nothing():
    image = np.where(np.arange(130) < 40, TEMPLATE.mean(), SCENE)
    noisy = TEMPLATE + np.random.default_rng(0).normal(0, 0.05, TEMPLATE.shape)
    pose = match(image, noisy, method="simplex", scale_range=(0.02, 2)).pose
    assert (*pose.center, *pose.scale) == pytest.approx((49.5, 69.5, 1, 1), abs=0.1)


def test_only_the_default_method_survives_a_change_of_gain_and_offset():
    assert match(SCENE / 4 + 3, TEMPLATE, method="simplex") is None
    assert match(SCENE / 4 + 3, TEMPLATE).pose.center == pytest.approx((49.5, 69.5), abs=0.02)


def test_every_instance_is_found_once_mirrored_or_not():
    found = match_all(
        np.hstack([SCENE, SCENE[:, ::-1]]), TEMPLATE, method="simplex", model="rigid", allow_mirror=True
    )
    table = found.table.sort_values("col")
    assert table.col.tolist() == pytest.approx([69.5, 189.5], abs=0.05)
    assert table.mirrored.tolist() == [False, True]


def test_what_the_paper_lacks_is_refused():
    with pytest.raises(ValueError, match="no deformation='elastic'"):
        match(SCENE, TEMPLATE, method="simplex", deformation="elastic")
    with pytest.raises(ValueError, match="the simplex limit"):
        match(np.broadcast_to(SCENE[0, 0], (5000, 5000)), TEMPLATE, method="simplex")
