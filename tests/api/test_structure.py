"""A template in another modality, through the public functions."""

from dataclasses import replace

import dask.array as da
import numpy as np
import pytest
from benchmarks.unlike import measure
from benchmarks.unlike_scenes import unlike
from made_modalities import BRIGHTFIELD, DARK_FIELD, FIELD, FOLDED, GREY, PLACE
from made_scenes import PHOTO, cut, lay, miss
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage
from skimage.transform import downscale_local_mean

from napari_affine_match import Matches, Multiscale, Pose, inspect_match, match, match_all, match_each
from napari_affine_match.execution import tiling

CLOSE = 0.5  # pixels


def test_auto_goes_on_to_structure_and_says_so():
    assert match(BRIGHTFIELD, FIELD, appearance="intensity") is None
    seen = []
    found = match(BRIGHTFIELD, FIELD, progress=seen.append)
    assert miss(found, PLACE) < CLOSE
    assert found.appearance == found.to_dict()["appearance"] == "structure"
    assert found.probability > 0.99
    assert not found.undetermined
    assert (seen, seen[-1]) == (sorted(seen), 1)


def test_a_copy_is_found_by_intensity():
    assert match(GREY, cut(GREY, PLACE)).appearance == "intensity"


@pytest.mark.parametrize("image", [PHOTO, GREY[:, 260:], GREY[::-1], np.zeros((200, 200))])
def test_an_absent_field_is_not_found(image):
    assert match(image, FIELD, appearance="structure") is None


@pytest.mark.parametrize("counts", [(1, 3), (2, 3), (5, 2), (3, 3)])
def test_any_two_channel_counts(counts):
    noise = np.random.default_rng(0).normal(0, 0.01, (3, *GREY.shape))
    image = np.dstack([GREY, 300 * BRIGHTFIELD[..., 2], *noise][: counts[0]])
    template = cut(np.dstack([noise[0], DARK_FIELD, FOLDED][: counts[1]]), PLACE)
    assert miss(match(image, template, channel_axis=-1), PLACE) < CLOSE


def test_masks_hide_what_they_cover():
    mask, image = np.zeros((96, 96), bool), GREY.copy()
    mask[:70, 25:] = True
    image[195:205] = np.nan
    found = match(image, np.where(mask, FIELD, PHOTO[:96, :96]), mask=mask, appearance="structure")
    assert miss(found, PLACE) < 2 * CLOSE
    assert 0.7 < found.visible_fraction < 0.92
    assert match(GREY, FIELD, image_mask=np.indices(GREY.shape)[1] > 250, appearance="structure") is None


def test_pixel_sizes_make_the_pose_physical():
    template = downscale_local_mean(cut(DARK_FIELD, Pose((200, 170), 70), (120, 120)), (2, 1))
    found = match(GREY, template, image_spacing=0.3, template_spacing=(0.6, 0.3), model="rigid")
    assert (*found.pose.center, found.pose.rotation) == pytest.approx((200, 170, 70), abs=0.3)


@pytest.mark.parametrize(
    ("pose", "options"),
    [
        (Pose((200.4, 170.7)), {"model": "translation"}),
        (Pose((200.4, 170.7), 175), {"model": "rigid", "rotation_range": (170, 200)}),
        (Pose((200.4, 170.7), 40, (0.7, 0.7)), {"model": "similarity"}),
        (PLACE, {"model": "perspective"}),
        (replace(PLACE, mirrored=True), {"allow_mirror": True}),
    ],
)
def test_every_motion_model(pose, options):
    assert miss(match(GREY, cut(DARK_FIELD, pose), appearance="structure", **options), pose) < CLOSE


def test_a_large_stretch_is_found_where_coarse_structure_is_shared():
    pose = Pose((200.4, 170.7), 40, (1.5, 0.95), 15)
    assert miss(match(GREY, cut(FOLDED, pose), appearance="structure"), pose) < CLOSE


def test_ranges_are_kept():
    assert match(GREY, FIELD, appearance="structure", rotation_range=(0, 90)) is None


def test_tiles_lazy_images_and_pyramids(monkeypatch):
    monkeypatch.setattr(tiling, "TILE", 128)
    image = np.hstack([PHOTO[:384], PHOTO[128:, ::-1], GREY])
    options = {"appearance": "structure", "scale_range": (0.9, 1.3)}
    for stored in da.from_array(image, 256), Multiscale([image, downscale_local_mean(image, 2)]):
        assert miss(match(stored, FIELD, **options), PLACE.shifted((0, 1024))) < CLOSE


def test_a_batch_says_which_appearance_found_each_row_and_saves_it(tmp_path):
    matches = match_each([DARK_FIELD, GREY], FIELD)
    matches.save(tmp_path / "found.json")
    for table in matches.table, Matches.load(tmp_path / "found.json").table:
        assert list(table.appearance) == ["intensity", "structure"]


def test_find_all_by_structure():
    poses = [Pose((90, 90), 20), Pose((100, 300), -100, (1.2, 1.2)), Pose((290, 200), 170, (0.9, 0.9))]
    image = PHOTO[:384, :400]
    for pose in poses:
        image = lay(image, cut(GREY, PLACE), pose)
    found = sorted(match_all(image, FIELD, appearance="structure"), key=lambda each: each.pose.center)
    assert max(miss(each, pose) for each, pose in zip(found, poses, strict=True)) < CLOSE


@pytest.mark.parametrize("find", [match, match_all])
def test_edges_alone_do_not_pass_another_word(find):
    def written(text, size, place):
        page = Image.new("L", size)
        ImageDraw.Draw(page).text(place, text, 255, ImageFont.load_default(30))
        return np.array(page)

    template = written("WEST", (110, 44), (6, 3))
    assert find(written("WEST", (300, 200), (90, 70)), template, appearance="structure")
    assert not find(written("EAST", (300, 200), (90, 70)), template, appearance="structure")


def test_twins_are_ambiguous():
    found = match(np.hstack([GREY[100:300, 70:270]] * 2), FIELD, appearance="structure")
    assert found.ambiguous
    assert found.pose.center[1] % 200 == pytest.approx(100.7, abs=CLOSE)


def test_elastic_follows_a_bend_and_leaves_out_one_that_is_not_there():
    points = np.indices((200, 200)).astype(float)
    truth = points + 90 + 3 * np.sin(points[::-1] / 30)
    found = match(GREY, ndimage.map_coordinates(DARK_FIELD, truth), deformation="elastic")
    errors = np.hypot(*(found.map(points.T).T - truth))
    assert np.median(errors) < CLOSE
    assert match(GREY, DARK_FIELD[90:290, 90:290], deformation="elastic").pose.deformation is None


def test_inspection_shows_the_edges_that_were_compared():
    found = match(BRIGHTFIELD, FIELD, appearance="structure")
    inspection = inspect_match(found, BRIGHTFIELD)
    ours, theirs = inspection.compared
    assert np.corrcoef(ours.ravel(), theirs.ravel())[0, 1] > 0.3
    surface = inspection.surfaces("row", "col", wide=True, size=5).posterior
    assert surface.argmin() == surface.size // 2


def test_error_bars_hold_the_truth():
    rows = measure([scene for family in ("edge filter", "noisy") for scene in unlike(family, 5, seed=3)])
    assert rows.right.mean() >= 0.9
    assert rows.error.median() < 0.3
    assert rows.held.mean() > 0.88
    assert 0.1 < rows.deviations.median() < 1  # so they are not merely wide
