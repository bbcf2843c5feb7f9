import numpy as np
import pytest
from made_movies import texture
from made_scenes import PHOTO, TILTED, cut, lay, miss, noisy
from scipy import ndimage
from skimage import data

from napari_affine_match import Pose, match_all

TEMPLATE = cut(PHOTO, TILTED, (64, 64))
GROUND = 0.5 + 0.1 * texture((420, 420), 0)


def scene(poses, template=TEMPLATE, mask=None, ground=GROUND):
    for pose in poses:
        ground = lay(ground, template, pose, mask)
    return noisy(ground, 0.01)


def assert_each_once(matches, poses, limit=0.3):
    assert len(matches) == len(poses)
    assert all(min(miss(found, pose) for found in matches) < limit for pose in poses)


def test_every_instance_once():
    rng = np.random.default_rng(0)
    places = 70 + 140 * np.indices((3, 3)).reshape(2, -1).T
    poses = [Pose(tuple(place), rng.uniform(-180, 180), tuple(rng.uniform(0.8, 1.3, 2))) for place in places]
    matches = match_all(scene(poses), TEMPLATE)
    assert_each_once(matches, poses)
    assert not matches.table.ambiguous.any()


def test_the_clearest_instance_comes_first_and_is_the_one_kept():
    poses, image = [Pose((70, 350), 10), Pose((210, 70), 100), Pose((350, 210), -60)], GROUND
    for pose, noise in zip(poses, (0.12, 0.01, 0.3), strict=True):
        image = lay(image, noisy(TEMPLATE, noise), pose)
    expected = [poses[1].center, poses[0].center, poses[2].center]
    for most in (None, 2):
        centers = [found.pose.center for found in match_all(image, TEMPLATE, max_matches=most)]
        np.testing.assert_allclose(centers, expected[:most], atol=1)


@pytest.mark.parametrize(("noise", "blur"), [(0.2, 0), (0.02, 2)])
def test_faint_instances_stand_out_together(noise, blur):
    poses = [Pose((70 + 140 * (i // 3), 70 + 140 * (i % 3)), 40 * i) for i in range(9)]
    image = noisy(ndimage.gaussian_filter(scene(poses), blur), noise, 1)
    assert_each_once(match_all(image, TEMPLATE), poses, 1.5)


def test_objects_of_another_kind_do_not():
    poses = [Pose((70 + 140 * (i // 3), 70 + 140 * (i % 3)), 40 * i) for i in range(9)]
    assert not match_all(scene(poses, PHOTO[300:364, 200:264], ground=0 * GROUND + 0.5), TEMPLATE)


def test_an_image_without_the_object_gives_an_empty_table():
    assert match_all(GROUND, TEMPLATE).table.empty
    assert match_all(np.zeros((200, 200)), TEMPLATE).table.empty
    assert 0 < match_all(GROUND, TEMPLATE, min_probability=0).table.probability.max() < 0.2


def test_a_symmetric_object_is_reported_once():
    template = TEMPLATE + np.rot90(TEMPLATE, 2)
    matches = match_all(scene([Pose((100, 100), 20), Pose((300, 250), -100)], template), template)
    assert sorted(np.round(m.pose.center).tolist() for m in matches) == [[100, 100], [300, 250]]
    assert matches.table.ambiguous.all()


def test_close_tilted_objects_survive():
    bar = cut(PHOTO, TILTED, (28, 140))
    poses = [Pose((150 + 23 * i, 150 + 23 * i), 45) for i in range(4)]
    assert_each_once(match_all(scene(poses, bar), bar), poses)


def test_overlap_is_limited_by_its_option():
    poses = [Pose((200, 180)), Pose((204, 224))]
    assert_each_once(match_all(scene(poses), TEMPLATE), poses)
    assert len(match_all(scene(poses), TEMPLATE, max_overlap=0.1)) == 1


def test_nothing_is_pieced_together_from_two_neighbors():
    half = TEMPLATE[:, :40]
    template, poses = (
        np.hstack([half, half + 0.03 * texture(half.shape, 5)]),
        [Pose((200, 160)), Pose((200, 240))],
    )
    matches = match_all(scene(poses, template), template)
    assert_each_once(matches, poses)


@pytest.mark.parametrize("crop", [np.s_[170:222, 76:128], np.s_[28:80, 18:72], np.s_[226:296, 138:208]])
def test_the_24_coins_and_nothing_else(crop):
    coins = data.coins()
    centers = match_all(coins, coins[crop]).table[["row", "col"]].to_numpy()
    assert np.histogram(centers[:, 0], [30, 75, 105, 145, 175, 220, 245, 285])[0].tolist() == [
        6,
        0,
        6,
        0,
        6,
        0,
        6,
    ]
    assert ndimage.map_coordinates(ndimage.uniform_filter(coins, 21), centers.T).min() > 105


def test_min_score_cuts():
    coins = data.coins()
    matches = match_all(coins, coins[170:222, 76:128], min_score=0.995)
    assert [np.round(found.pose.center, 1).tolist() for found in matches] == [[195.5, 101.5]]
