from dataclasses import replace

import dask.array as da
import numpy as np
import pytest
from made_matches import elastic, made_match, texture
from scipy import ndimage
from skimage import measure, transform

from napari_affine_match import Options, Pose, Template, Wave, stabilize
from napari_affine_match.files import ImageInfo

AFFINE = Pose((80.3, 91.6), 33.0, (1.3, 0.9), 14.0)
POSES = {
    "affine": AFFINE,
    "mirrored": replace(AFFINE, mirrored=True),
    "perspective": replace(AFFINE, perspective=(0.004, -0.003)),
    "elastic": replace(AFFINE, deformation=elastic()),
    "wave": replace(AFFINE, deformation=Wave((2.0, -1.5), (0.03, 0.045), (4.0, -7.0))),
}
every_pose = pytest.mark.parametrize("pose", POSES.values(), ids=POSES)


def grid(shape):
    return np.moveaxis(np.indices(shape, float), 0, -1)


def ripples(points):
    return np.sin(points[..., 0] / 4) + np.cos(points[..., 1] / 5)


def test_a_quarter_turn_is_rot90():
    template = texture((9, 15))
    found = made_match(Pose((7, 4), 90), template, (15, 9))
    np.testing.assert_allclose(found.warp(), np.rot90(template), atol=1e-9)
    np.testing.assert_allclose(found.rectify(np.rot90(template)), template, atol=1e-9)


@every_pose
def test_unmap_undoes_map(pose):
    found, points = made_match(pose), grid((40, 56)).reshape(-1, 2)
    np.testing.assert_allclose(found.unmap(found.map(points)), points, atol=1e-5)


@every_pose
def test_rectify_reads_the_image_at_the_mapped_points(pose):
    found = made_match(pose)
    np.testing.assert_allclose(
        found.rectify(ripples(grid((160, 180)))), ripples(found.map(grid((40, 56)))), atol=2e-3
    )


@every_pose
def test_warp_covers_the_object_and_nothing_else(pose):
    found = made_match(pose, ripples(grid((40, 56))))
    back, warped = found.unmap(grid((160, 180))), found.warp()
    distance = (np.abs(back - [19.5, 27.5]) - [20, 28]).max(-1)
    np.testing.assert_array_equal(np.isfinite(warped), distance <= 0)
    np.testing.assert_allclose(warped[distance < -4], ripples(back)[distance < -4], atol=5e-3)
    region, (top, left) = found.warp_region()
    np.testing.assert_array_equal(region, warped[top : top + region.shape[0], left : left + region.shape[1]])
    assert np.isfinite(region).sum() == np.isfinite(warped).sum()


def test_a_large_deformed_object_is_drawn_as_exactly_as_a_small_one():
    pose = Pose((300, 300), 20, deformation=Wave((3, 3), (0.012, 0.02)))
    found = made_match(pose, grid((400, 400)), (600, 600))
    warped = found.warp(order=1)[170:430:7, 170:430:7]
    np.testing.assert_allclose(found.map(warped), grid((600, 600))[170:430:7, 170:430:7], atol=5e-3)
    np.testing.assert_allclose(
        found.rectify(grid((600, 600)), order=1), found.map(grid((400, 400))), atol=2e-3
    )


def assert_is_the_overlay(picture, found):
    overlay = found.warp()
    inside = ndimage.binary_erosion(np.isfinite(overlay), iterations=5)
    np.testing.assert_allclose(picture[inside], overlay[inside], atol=0.02)


def test_the_inverse_matrix_works_in_scipy():
    found = made_match(AFFINE)
    inverse = np.linalg.inv(found.matrix)
    assert_is_the_overlay(
        ndimage.affine_transform(found.template.mean, inverse, output_shape=(160, 180)), found
    )


@pytest.mark.parametrize("name", ["affine", "mirrored", "perspective"])
def test_the_transform_works_in_skimage(name):
    found = made_match(POSES[name])
    picture = transform.warp(
        found.template.mean, found.to_skimage().inverse, output_shape=(160, 180), order=3
    )
    assert_is_the_overlay(picture, found)


@pytest.mark.parametrize("name", ["affine", "mirrored"])
def test_the_matrix_works_as_a_napari_affine(name):
    from napari.layers import Image

    found = made_match(POSES[name])
    layer, overlay = Image(found.template.mean, affine=found.matrix), found.warp(order=0)
    for point in np.argwhere(np.isfinite(overlay))[::37]:
        assert layer.data[tuple(np.round(layer.world_to_data(point)).astype(int))] == overlay[tuple(point)]


def test_labels_stay_labels():
    labels = (texture((160, 180)) > 0.5) * np.uint64(2**60 + 1)
    found = made_match(replace(AFFINE, center=(5, 5)))
    for result in found.rectify(labels, order=0), found.warp(labels[:40, :56], order=0):
        assert result.dtype == np.uint64
        assert set(np.unique(result).tolist()) == {0, 2**60 + 1}


def test_channels_keep_their_axis():
    found, image = made_match(AFFINE, texture((40, 56, 3))), texture((160, 180, 3))
    assert found.warp().shape == (160, 180, 3)
    np.testing.assert_array_equal(found.rectify(image)[..., 1], found.rectify(image[..., 1]))
    np.testing.assert_array_equal(found.rectify(np.moveaxis(image, 2, 0))[2], found.rectify(image[..., 2]))


def test_a_hole_does_not_spread():
    image = texture((160, 180))
    image[80, 90] = np.nan
    rectified = made_match(Pose((80.7, 90.7))).rectify(image)
    assert np.argwhere(np.isnan(rectified)).tolist() == [[19, 27]]


def test_only_the_object_is_read_from_a_lazy_image():
    image = da.full((10**6, 10**6), 7, dtype=">u2", chunks=(4000, 4000))
    np.testing.assert_array_equal(
        made_match(AFFINE, image_shape=image.shape).rectify(image), np.full((40, 56), 7)
    )


def test_an_object_off_the_image_is_blank():
    found = made_match(Pose((-500, -500)))
    assert np.isnan(found.rectify(np.ones((160, 180)))).all()
    assert np.isnan(found.warp()).all()


def test_shrinking_does_not_alias():
    stripes = np.indices((200, 200))[1] % 2.0
    assert (
        np.nanmax(np.abs(made_match(Pose((80, 90), 0, (0.24, 0.24)), stripes).warp()[60:100, 70:110] - 0.5))
        < 0.02
    )


def test_warp_and_outline_follow_the_mask():
    mask = np.ones((40, 56), bool)
    mask[:25, 20:] = False
    found = made_match(AFFINE, Template(texture((40, 56)), mask))
    drawn = np.isfinite(found.warp())
    assert drawn.sum() == pytest.approx(mask.sum() * 1.3 * 0.9, rel=0.01)
    assert (measure.grid_points_in_poly((160, 180), found.outline()) != drawn).sum() < 0.04 * drawn.sum()
    first, second = found.unmap(found.outline()[:2])
    np.testing.assert_allclose([first, second], [[0, 0], [0, 19]], atol=0.6)


def test_an_outline_is_curved_only_if_deformed():
    np.testing.assert_allclose(
        made_match(Pose((19.5, 27.5))).outline() + 0.5, [[0, 0], [0, 56], [40, 56], [40, 0]]
    )
    found = made_match(POSES["wave"])
    assert (measure.grid_points_in_poly((160, 180), found.outline()) != np.isfinite(found.warp())).sum() < 10


def test_the_row_has_the_columns_that_apply():
    row = made_match(AFFINE).to_dict()
    assert list(row)[:6] == ["row", "col", "rotation", "scale_row", "scale_col", "shear"]
    assert (len(row), row["col"], row["col_std"]) == (16, 91.6, 0.2)
    options = Options(deformation="wave", allow_mirror=True)
    row = made_match(POSES["wave"], options=options, frame=3, modes=(0.5,), world=(1, 2)).to_dict()
    expected = {"frame": 3, "mirrored": False, "wave_wavenumber_col": 0.045, "mode_1": 0.5, "world_col": 2}
    assert row.items() >= expected.items()
    assert made_match(AFFINE, options=options).to_dict()["wave_amplitude_row"] == 0


def test_a_huge_variance_is_undetermined():
    found = made_match(AFFINE, covariance=np.diag([1, 1, 1e6, 0, 0, 0]))
    assert found.undetermined == ("rotation",)
    assert "undetermined=('rotation',)" in repr(found)


def test_shifting_moves_the_map():
    found = made_match(POSES["wave"])
    np.testing.assert_allclose(
        found.shifted((100, 7), (300, 300)).map([[3, 4]]) - found.map([[3, 4]]), [[100, 7]]
    )


def test_bad_arguments_are_named():
    found = made_match(AFFINE)
    with pytest.raises(ValueError, match=r"image has shape \(5, 5\)"):
        found.rectify(np.ones((5, 5)))
    with pytest.raises(ValueError, match="points has shape"):
        found.map([[1, 2, 3]])
    with pytest.raises(ValueError, match="order is 9"):
        found.warp(order=9)


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_the_channels_of_a_cube_stay_on_their_axis(axis):
    cube = texture((24, 24, 24))
    found = made_match(Pose((11.5, 11.5), 90), cube, (24, 24), searched=ImageInfo(channel_axis=axis))
    moved = np.moveaxis(cube, 2, axis)
    np.testing.assert_allclose(found.rectify(moved), np.moveaxis(np.rot90(cube, -1), 2, axis), atol=1e-9)
    np.testing.assert_allclose(found.warp(moved), np.moveaxis(np.rot90(cube), 2, axis), atol=1e-9)
    steady = stabilize(
        np.stack([moved] * 2), [replace(found, pose=Pose((11.5, 11.5)), frame=0), replace(found, frame=1)]
    )
    np.testing.assert_allclose(steady[1], found.rectify(moved), atol=1e-9)
    forgetful = replace(found, searched=None)
    np.testing.assert_array_equal(forgetful.rectify(moved, channel_axis=axis), found.rectify(moved))
    with pytest.raises(ValueError, match="Set channel_axis"):
        forgetful.rectify(moved)


def test_a_picture_larger_than_the_memory_is_refused():
    with pytest.raises(ValueError, match="Use warp_region"):
        made_match(AFFINE, image_shape=(10**7, 10**7)).warp()
