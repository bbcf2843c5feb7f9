import dask.array as da
import numpy as np
import pytest
from made_scenes import PHOTO, TILTED, cut, matrix_of, miss, noisy

from napari_affine_match import Matches, Pose, match, place, refine

TEMPLATE = cut(PHOTO, TILTED)
POINTS = np.array([[12.0, 15], [20, 82], [85, 40], [70, 88], [50, 10], [45, 50]])
NOISE = np.random.default_rng(0).random(PHOTO.shape)


def landmarks(pose, count, error=0.0, seed=0):
    matrix = matrix_of(pose, TEMPLATE.shape)
    return POINTS[:count], noisy(POINTS[:count] @ matrix[:2, :2].T + matrix[:2, 2], error, seed)


@pytest.mark.parametrize("count", [2, 3, 6])
def test_rough_landmarks_snap_to_the_object(count):
    start = landmarks(TILTED, count, 4)
    assert miss(place(TEMPLATE, PHOTO.shape, start), TILTED) > 2
    found = refine(PHOTO, TEMPLATE, start)
    assert miss(found, TILTED) < 0.1
    assert found.probability > 0.99
    assert not found.by_hand


def test_a_dragged_matrix_snaps_to_the_object():
    dragged = Pose((142, 210), rotation=120, scale=(1.1, 1.1))
    assert miss(refine(PHOTO, TEMPLATE, matrix_of(dragged, TEMPLATE.shape)), TILTED) < 0.1


def test_a_match_brings_its_options_and_pixel_sizes():
    template = -cut(PHOTO, Pose((130, 220), 30, mirrored=True))
    first = match(
        PHOTO[::2],
        template,
        image_spacing=(2, 1),
        template_spacing=1,
        model="rigid",
        allow_mirror=True,
        allow_inverted=True,
    )
    found = refine(PHOTO[::2], template, first.shifted((3, -7), first.image_shape))
    assert np.allclose(found.pose.center, (65, 220), atol=0.1)
    assert (found.options, found.pose.mirrored, found.inverted) == (first.options, True, True)


@pytest.mark.parametrize("pose", [Pose((130, 220), 20, (0.3, 0.3)), Pose((130, 220), -70, mirrored=True)])
def test_landmarks_may_leave_the_ranges_and_mirror_the_template(pose):
    found = refine(PHOTO, cut(PHOTO, pose), landmarks(pose, 3, 1))
    assert miss(found, pose) < 0.15


@pytest.mark.parametrize("image", [NOISE, np.zeros(PHOTO.shape), np.full(PHOTO.shape, np.nan)])
def test_without_support_the_landmarks_pose_stays(image, tmp_path):
    found = refine(image, TEMPLATE, landmarks(TILTED, 3))
    assert miss(found, TILTED) < 1e-4
    assert found.probability < 0.5
    Matches([found, match(PHOTO, TEMPLATE)]).save(tmp_path / "two.json")
    by_hand = Matches.load(tmp_path / "two.json").table.by_hand
    assert (by_hand.dtype, list(by_hand)) == (bool, [True, False])


def test_a_start_off_the_image_stays():
    away = TILTED.shifted((-900, 0))
    found = refine(PHOTO, TEMPLATE, matrix_of(away, TEMPLATE.shape))
    assert miss(found, away) < 1e-6
    assert found.visible_fraction == 0


def test_error_bars_follow_the_landmarks_residuals():
    placed = [place(TEMPLATE, PHOTO.shape, landmarks(TILTED, 6, 2, seed)) for seed in range(150)]
    errors = np.std([each.pose.parameters[:6] for each in placed], 0)
    stated = np.sqrt(np.mean([np.diagonal(each.covariance) for each in placed], 0))
    assert np.allclose(stated, errors, rtol=0.2)


@pytest.mark.parametrize(
    ("model", "pose"),
    [
        ("translation", Pose((100, 120))),
        ("rigid", Pose((100, 120), 160)),
        ("similarity", Pose((100, 120), -40, (3, 3))),
        ("perspective", Pose((100, 120), 10, (1.2, 0.9), 5, perspective=(0.002, -0.001))),
    ],
)
def test_place_recovers_each_model_with_pixel_sizes(model, pose):
    given = {"model": model, "image_spacing": (2, 1), "template_spacing": 1.5}
    geometry = place(TEMPLATE, PHOTO.shape, np.eye(3), **given).geometry
    points = geometry.place(pose, (POINTS - geometry.middle).T).T
    for start in (POINTS, points), 3 * geometry.homography(pose):
        assert np.allclose(
            place(TEMPLATE, PHOTO.shape, start, **given).pose.parameters, pose.parameters, atol=1e-5
        )


def test_landmarks_in_a_line_give_a_similarity():
    line = np.array([[10.0, 10], [50, 51], [90, 90]])
    found = place(TEMPLATE, PHOTO.shape, (line, 2 * line + [[0, 0], [3, -3], [0, 0]]))
    assert np.allclose(found.pose.scale, 2, atol=0.01)


def test_a_lazy_image_is_read_only_near_the_start():
    reads, lazy = [], da.from_array(np.tile(PHOTO, (16, 16)), 512)
    counted = lazy.map_blocks(lambda block, block_id: reads.append(block_id) or block, meta=lazy._meta)
    assert miss(refine(counted, TEMPLATE, landmarks(TILTED, 3, 3)), TILTED) < 0.1
    assert len(set(reads)) <= 5  # its own chunk, and four for the fingerprint


@pytest.mark.parametrize(
    ("start", "message"),
    [
        (None, "must be a Match"),
        ((POINTS[:1], POINTS[:1]), "at least 2"),
        ((POINTS[:3], POINTS[:2]), "the same N"),
        ((POINTS[:2], POINTS[[0, 0]]), "not all in one place"),
        ((POINTS[:2], POINTS[:2] * np.nan), "finite"),
        (np.zeros((3, 3)), "invertible"),
        (np.diag([1e-9, 1, 1]), "flattens"),
    ],
)
def test_a_bad_start_is_refused(start, message):
    with pytest.raises(ValueError, match=message):
        refine(PHOTO, TEMPLATE, start)
