import math

import numpy as np
import pytest
from benchmarks.bent_scenes import in_clutter, photograph, resampled
from made_matches import texture
from skimage import data

from napari_affine_match import Pose, learn_template, match

SCENE = texture((160, 160), 5, blur=2.5)
CENTER = np.array([79.5, 79.5])
CLEAN = SCENE[56:104, 56:104]


def seen_at(poses, noise):
    rng = np.random.default_rng(0)
    crops = [resampled(SCENE, np.linalg.inv(pose.linear), CENTER, (48, 48)) for pose in poses]
    return [crop + rng.normal(0, noise, crop.shape) for crop in crops]


def error(template):
    return np.sqrt(np.mean((template.mean - CLEAN)[template.mask] ** 2))


def test_turned_noisy_examples_give_a_clean_mean_the_way_up_of_the_first():
    learned = learn_template(seen_at([Pose(rotation=47 * n) for n in range(16)], 0.1))
    assert error(learned) < 0.1 / 3
    assert np.median(learned.std[learned.mask]) == pytest.approx(0.09, abs=0.015)
    assert learned.mask[24].mean() > 0.95
    assert not learned.mask[0, 0]


def test_the_template_has_the_examples_middle_size_and_angle():
    poses = [
        Pose(rotation=turn, scale=(size, size))
        for turn, size in ((24, 1.25), (-24, 0.8), (0, 1), (10, 0.9), (-10, 1.1))
    ]
    pose = match(SCENE, learn_template(seen_at(poses, 0.01))).pose
    assert pose.rotation == pytest.approx(0, abs=0.3)
    assert pose.scale == pytest.approx((1, 1), abs=0.005)
    assert pose.center == pytest.approx(CENTER, abs=0.1)


def test_strays_do_not_spoil_it_even_if_first():
    examples = [texture((48, 48), 9), np.ones((48, 48)), *seen_at([Pose()] * 6, 0.01)]
    examples[-1][10:20, 10:20] = 3
    learned = learn_template(examples)
    assert np.abs(learned.mean - CLEAN)[learned.mask].max() < 0.04


def test_a_mode_is_learned_and_then_measured_apart_from_the_pose():
    change, amounts = 0.3 * (texture((48, 48), 6) - 0.5), np.linspace(-1, 1, 9)
    learned = learn_template(
        CLEAN + amounts[:, None, None] * change, aligned=True, modes=1, model="translation"
    )
    image = SCENE.copy()
    image[56:104, 56:104] += 1.5 * amounts.std(ddof=1) * change
    found = match(np.rot90(image), learned)
    assert abs(found.to_dict()["mode_1"]) == pytest.approx(1.5, abs=0.15)
    assert (*found.pose.center, found.pose.rotation) == pytest.approx((*CENTER, 90), abs=0.25)


def test_colors_masks_and_units_are_kept():
    colored, mask = np.stack([CLEAN, CLEAN.T, 1 - CLEAN]) * 200 + 30000, np.tri(48, k=10, dtype=bool)
    learned = learn_template([colored.astype(np.uint16)] * 3, mask=mask, channel_axis=0)
    np.testing.assert_array_equal(learned.mask, mask)
    np.testing.assert_allclose(learned.mean[mask], colored[:, mask].T, atol=1.1)


def test_unseen_faces_are_told_from_other_things():
    rng, pictures = np.random.default_rng(0), data.lfw_subset()
    learned, clutter = learn_template(pictures[:40], aligned=True), photograph("coffee")
    right = []
    for face in pictures[40:56]:
        image, pose = in_clutter(rng, clutter, face)
        found = match(image, learned, min_probability=0, appearance="intensity")
        right += [found.probability] * (math.dist(found.pose.center, pose.center) < 6)
    assert len(right) >= 13
    assert sum(probability > 0.5 for probability in right) >= 9
    assert (
        sum(match(in_clutter(rng, clutter, other)[0], learned) is not None for other in pictures[100:116])
        <= 2
    )


@pytest.mark.parametrize(
    ("examples", "keywords", "message"),
    [
        ([], {}, "examples is empty"),
        (CLEAN, {}, "must be pictures, in a sequence"),
        ([CLEAN], {"counterexamples": CLEAN}, "counterexamples must be pictures"),
        ([CLEAN, CLEAN * 0], {}, r"examples\[1\] cannot be used: template is flat"),
        ([CLEAN, np.dstack([CLEAN] * 3)], {}, "must all have the same"),
        ([CLEAN, CLEAN], {"masks": [None]}, "one for each"),
        ([CLEAN, CLEAN], {"modes": -1}, "modes is -1"),
        (np.broadcast_to(0.0, (200, 1000, 1000)), {}, "over the limit"),
    ],
)
def test_bad_examples_are_refused(examples, keywords, message):
    with pytest.raises(ValueError, match=message):
        learn_template(examples, **keywords)


def test_any_error_from_progress_cancels():
    calls = []

    def cancel(done):
        calls.append(done)
        if len(calls) == 30:
            raise ValueError("stop")

    with pytest.raises(ValueError, match="stop"):
        learn_template([np.random.default_rng(0).random((32, 32))] * 3, progress=cancel)
