import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from made_movies import texture
from made_scenes import PHOTO, TILTED, cut, lay, miss, noisy
from scipy import ndimage
from skimage import data

from napari_affine_match import Pose, Prior, match

TEMPLATE = cut(PHOTO, TILTED)


@settings(max_examples=15)
@given(st.floats(-180, 180), st.floats(0.65, 1.5), st.floats(0.8, 1.25), st.floats(-15, 15))
def test_finds_any_pose_without_a_guess(rotation, scale, ratio, shear):
    pose = Pose((200.4, 230.8), rotation, (scale, scale * ratio), shear)
    found = match(noisy(PHOTO, 0.01), cut(PHOTO, pose))
    assert miss(found, pose) < 0.1
    assert found.probability > 0.99
    assert found.score > 0.95
    assert found.visible_fraction > 0.95
    assert not found.ambiguous


@pytest.mark.parametrize(
    ("model", "rotation", "scale"), [("translation", 0, 1), ("rigid", -71, 1), ("similarity", 100, 1.4)]
)
def test_a_model_frees_only_its_parameters(model, rotation, scale):
    pose = Pose((150.25, 240.6), rotation, (scale, scale))
    found = match(noisy(PHOTO, 0.01), cut(PHOTO, pose), model=model)
    assert miss(found, pose) < 0.05
    assert found.pose.shear == 0
    assert found.pose.scale[0] == found.pose.scale[1]
    assert (found.pose.scale[0] == 1) == (scale == 1)
    assert (found.pose.rotation == 0) == (rotation == 0)


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_quarter_turns_are_counter_clockwise(turns):
    found = match(np.rot90(PHOTO, turns), PHOTO[80:170, 170:280])
    assert (found.pose.rotation - 90 * turns + 180) % 360 - 180 == pytest.approx(0, abs=0.01)


def shaded(image):
    rows, cols = np.indices(image.shape) / 512
    return image**1.4 * np.exp(rows - cols) + 0.5 * cols


def covered(image, value):
    return np.where(np.indices(image.shape)[1] > 246, value, image)


@pytest.mark.parametrize(
    ("image", "limit"),
    [
        (shaded(PHOTO), 0.1),
        (ndimage.gaussian_filter(PHOTO, 3), 0.15),
        (noisy(PHOTO, 0.2), 0.4),
        (covered(PHOTO, 5.0), 0.1),
        (covered(PHOTO, data.gravel() / 255), 0.1),
        (PHOTO[:, :250], 0.1),
    ],
    ids=["shaded", "blurred", "noisy", "bright cover", "textured cover", "cut"],
)
def test_survives_damage(image, limit):
    assert miss(match(noisy(image, 0.005), TEMPLATE), TILTED) < limit


@pytest.mark.parametrize("share", [0.02, 0.1])
def test_hot_and_dead_pixels_do_not_hide_a_small_object(share):
    rng = np.random.default_rng(0)
    image = np.where(rng.random(PHOTO.shape) < share, rng.integers(0, 2, PHOTO.shape), PHOTO)
    assert miss(match(image, cut(PHOTO, TILTED, (32, 32)), appearance="intensity"), TILTED) < 0.5


def test_reports_how_much_is_visible():
    """A cover takes its share of the template's detail, and the image's edge its share of the area."""
    clear, detail = cut(np.indices(PHOTO.shape)[1], TILTED) <= 246, np.hypot(*np.gradient(TEMPLATE))
    found = match(covered(PHOTO, 5.0), TEMPLATE)
    assert found.visible_fraction == pytest.approx(np.average(clear, weights=detail), abs=0.07)
    assert match(PHOTO[:, :247], TEMPLATE).visible_fraction == pytest.approx(clear.mean(), abs=0.02)


@pytest.mark.parametrize("shape", [(8, 8), (12, 12), (16, 200), (400, 420)])
def test_any_size_of_template(shape):
    image = texture((450, 450), 1, (1, 3))
    found = match(image, image[20 : 20 + shape[0], 10 : 10 + shape[1]])
    assert miss(found, Pose(tuple((np.array(shape) - 1) / 2 + (20, 10)))) < 0.05


@pytest.mark.parametrize(
    "image", [data.camera(), data.gravel(), texture((400, 400), 0), np.zeros((300, 300))], ids=range(4)
)
def test_absent_is_none(image):
    assert match(image, TEMPLATE) is None


@pytest.mark.parametrize("model", ["translation", "rigid"])
def test_a_narrow_search_is_no_more_credulous(model):
    for seed in range(10):
        assert match(texture((256, 256), seed), texture((64, 64), seed + 100), model=model) is None


def test_a_sliver_at_the_edge_is_no_look_alike():
    coins = data.coins()
    assert match(coins[:160, 352:], coins[170:222, 76:128], scale_range=(0.6, 2)) is None


def test_the_best_candidate_is_given_on_request():
    assert match(data.camera(), TEMPLATE, min_probability=0).probability < 0.1


def test_a_look_alike_counts():
    coins = data.coins()
    found = match(coins[:160], coins[170:222, 76:128])
    row, col = np.round(found.pose.center).astype(int)
    assert coins[row - 12 : row + 12, col - 12 : col + 12].mean() > 140
    assert found.look_alike
    assert found.to_dict()["look_alike"] is True
    assert match(data.gravel(), coins[170:222, 76:128]) is None


def test_look_alikes_can_be_refused_and_the_thing_itself_is_none():
    coins = data.coins()
    assert match(coins[:160], coins[170:222, 76:128], look_alikes=False, appearance="intensity") is None
    for wanted in (None, True, False):
        found = match(noisy(np.rot90(coins), 3), coins[170:222, 76:128], look_alikes=wanted)
        assert not found.look_alike
        assert found.pose.center == pytest.approx((383 - 101.5, 195.5), abs=0.1)


def test_ranges_choose_between_instances():
    first, second = Pose((120, 130), 178, (0.7, 0.7)), Pose((300, 280), 20, (1.4, 1.4))
    image = lay(lay(0.1 * texture((420, 420), 2) + 0.5, TEMPLATE, first), TEMPLATE, second)
    assert miss(match(image, TEMPLATE, rotation_range=(170, 190)), first) < 0.2
    assert miss(match(image, TEMPLATE, rotation_range=(-30, 30)), second) < 0.2
    assert miss(match(image, TEMPLATE, scale_range=(0.5, 1)), first) < 0.2
    assert match(image, TEMPLATE, rotation_range=(60, 120)) is None


def test_an_answer_stays_inside_its_ranges():
    pose = Pose((200, 230), 11, (1.22, 1.0))
    found = match(PHOTO, cut(PHOTO, pose), rotation_range=(-10, 10), max_stretch=1.2, min_probability=0)
    large, small = np.linalg.svd(found.pose.linear)[1]
    assert found.pose.rotation == pytest.approx(10, abs=1e-3)
    assert 1.15 < large / small <= 1.2 + 1e-9


@pytest.mark.parametrize(
    ("pose", "side", "limits"),
    [
        (Pose((200, 230), 40, (0.46, 0.46)), 128, {"scale_range": (0.49, 1)}),
        (Pose((200, 230), -70, (2.15, 2.15)), 64, {"scale_range": (1, 2.05)}),
        (Pose((200, 230), 20, (1.55, 0.72)), 96, {"max_stretch": 2.05}),
        (Pose((200, 230), 33), 96, {"rotation_range": (0, 30)}),
    ],
    ids=["small", "large", "stretched", "turned"],
)
def test_outside_a_range_is_the_true_pose_or_if_the_range_was_set_no_match(pose, side, limits):
    image, template = noisy(PHOTO, 0.01), cut(PHOTO, pose, (side, side))
    assert miss(match(image, template), pose) < 0.15
    assert match(image, template, **limits) is None


def test_an_object_on_the_end_of_a_range_is_inside_it():
    found = match(
        noisy(PHOTO, 0.05), cut(PHOTO, Pose((200, 230), 30)), scale_range=(1, 2), rotation_range=(0, 30)
    )
    assert miss(found, Pose((200, 230), 30)) < 0.15


@pytest.mark.parametrize("corner", [(100, 200), (300, 120), (380, 330)])
def test_exact_twins_are_ambiguous(corner):
    template, image = PHOTO[corner[0] :, corner[1] :][:64, :64], 0.5 + 0.15 * texture((400, 400), 3)
    image[40:104, 50:114], image[251:315, 233:297] = template, np.rot90(template)
    assert match(noisy(image, 0.1 * template.std()), template).ambiguous


def test_wide_ranges_reach_extreme_poses():
    small, thin = Pose((200, 230), 40, (0.3, 0.3)), Pose((250, 250), -60, (1.8, 0.6))
    assert miss(match(PHOTO, cut(PHOTO, small, (200, 200)), scale_range=(0.2, 1)), small) < 0.2
    assert miss(match(PHOTO, cut(PHOTO, thin), max_stretch=4), thin) < 0.2


def test_a_tight_prior_pulls_only_a_weak_answer():
    pose, tight = Pose((200, 230), 30, (1.1, 1.1), 6), Prior(scale_precision=2e4, shear_width=0.3)
    template = cut(ndimage.gaussian_filter(PHOTO, 3), pose, (48, 48))
    # One scene gives a scale only to about 0.05, so the median of several is taken.
    weak = [noisy(ndimage.gaussian_filter(PHOTO, 3), 0.1, seed)[140:260, 170:290] for seed in range(6)]
    free, pulled = (
        np.median([match(each, template, prior=prior, min_probability=0).pose.parameters for each in weak], 0)
        for prior in (Prior(), tight)
    )
    assert free[3:5] == pytest.approx((1.1, 1.1), abs=0.05)
    assert pulled[3:5] == pytest.approx((1, 1), abs=0.03)
    assert abs(pulled[5]) < 1 < free[5]
    far = replace(pose, scale=(1.9, 1.9))
    assert match(PHOTO, cut(PHOTO, far)).pose.scale == pytest.approx(far.scale, abs=2e-3)


def test_the_huber_threshold_is_in_the_units_of_the_image():
    image = PHOTO + (np.random.default_rng(0).random(PHOTO.shape) < 0.05) * 0.8
    narrow, wide = (match(image, TEMPLATE, huber_threshold=tau) for tau in (0.01, 100))
    assert miss(narrow, TILTED) < 0.7 * miss(wide, TILTED)
    assert match(1e3 * image, TEMPLATE, huber_threshold=10).matrix == pytest.approx(narrow.matrix, abs=1e-3)


def test_mirror_and_inverse_only_when_allowed():
    pose = replace(TILTED, mirrored=True)
    assert match(PHOTO[200:], cut(PHOTO[200:], pose)) is None
    found = match(PHOTO[200:], cut(PHOTO[200:], pose), allow_mirror=True)
    assert found.pose.mirrored
    assert miss(found, pose) < 0.05
    assert match(-PHOTO, TEMPLATE, appearance="intensity") is None
    found = match(-PHOTO, TEMPLATE, allow_inverted=True, allow_mirror=True)
    assert (found.inverted, found.pose.mirrored) == (True, False)
    assert miss(found, TILTED) < 0.05


def test_views_of_one_size_register():
    found = match(PHOTO[:300, :300], PHOTO[50:350, 40:340])
    assert miss(found, Pose((199.5, 189.5))) < 0.05


def test_a_template_larger_than_the_image_may_fit():
    pose = Pose((100, 100), 10, (0.6, 0.6))
    assert miss(match(PHOTO[:200, 120:320], cut(PHOTO[:200, 120:320], pose, (260, 260))), pose) < 0.1


def test_progress_rises_and_can_cancel():
    seen = []
    match(data.camera(), TEMPLATE, progress=seen.append)
    assert seen == sorted(seen)
    assert (seen[0], seen[-1]) == (0, 1)

    def cancel(done):
        if done > 0.1:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        match(PHOTO, TEMPLATE, progress=cancel)


def test_the_same_input_gives_the_same_answer_in_any_thread():
    images = [noisy(PHOTO, 0.05, seed) for seed in range(3)] * 3
    alone = [match(image, TEMPLATE).to_dict() for image in images[:3]]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda image: match(image, TEMPLATE).to_dict(), images)) == alone * 3


def test_matching_arrays_loads_no_gui_and_no_dask():
    script = (
        "import sys, napari_affine_match.api.matching as m; m.warm_up();"
        "print([name for name in ('napari', 'qtpy', 'magicgui', 'dask', 'pandas') if name in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"
