"""``match_layers`` on layers as users have them."""

import dask.array as da
import numpy as np
import pytest
import xarray
import zarr
from made_layers import (
    POSE,
    POSES,
    SHAPE,
    TEMPLATE,
    add_scene,
    box,
    corner_error,
    overlay_error,
    scene,
    shown_at,
)
from made_matches import made_match, texture
from scipy import ndimage

from napari_affine_match import Pose, Prior, match_layers
from napari_affine_match.gui.board import Board


def names(viewer):
    return [layer.name for layer in viewer.layers]


@pytest.mark.parametrize(
    "placement",
    [
        {},
        {"scale": (0.3, 0.7), "translate": (5, -9), "units": "um"},
        {"rotate": 40, "shear": [0.2]},
        {"affine": [[0, 2, 3], [2, 0, -4], [0, 0, 1]]},
    ],
)
def test_results_go_through_the_image_layers_transform(viewer, placement):
    image, template = add_scene(viewer, **placement)
    before = image.data.copy(), image.affine.affine_matrix.copy()
    (found,) = match_layers(viewer, image, template)
    outline = viewer.layers["template outline"]
    assert corner_error(found) < 0.1
    assert overlay_error(viewer.layers["template overlay"], image) < 0.01
    assert found.world == pytest.approx(image.data_to_world(POSE.center), abs=0.1)
    assert outline.data_to_world((3, 4)) == pytest.approx(image.data_to_world((3, 4)))
    assert outline.units == viewer.layers["template overlay"].units == image.units
    assert outline.features.rotation[0] == pytest.approx(30, abs=0.1)
    assert np.array_equal(image.data, before[0])
    assert np.array_equal(image.affine.affine_matrix, before[1])


def test_the_outline_has_a_peak_on_the_templates_top(viewer):
    (found,) = match_layers(viewer, *add_scene(viewer))
    points = found.unmap(viewer.layers["template outline"].data[0])
    row, col = points[np.argmin(points[:, 0])]
    assert row < -3
    assert col == pytest.approx(29.5, abs=0.1)
    assert points.max(0) == pytest.approx([47.5, 59.5], abs=0.01)


def test_a_new_run_replaces_the_last_unless_it_was_renamed(viewer):
    image, template = add_scene(viewer, POSES)
    match_layers(viewer, image, template)
    match_layers(viewer, "image", "template", "all")
    assert names(viewer) == ["image", "template", "template overlay", "template outline"]
    assert len(viewer.layers["template outline"].data) == 3
    assert max(overlay_error(viewer.layers["template overlay"], image, pose) for pose in POSES) < 0.04
    viewer.layers["template overlay"].name = "keep"
    match_layers(viewer, image, template)
    assert len(viewer.layers) == 6
    assert len(viewer.layers["keep"].metadata["matches"]) == 3


def test_no_match_is_empty_and_clears_the_earlier_result(viewer):
    image, template = add_scene(viewer)
    match_layers(viewer, image, template)
    image.data = scene([])
    assert match_layers(viewer, image, template).table.world_row.tolist() == []
    assert names(viewer) == ["image", "template"]


def test_calibrated_layers_set_the_scale_across_units(viewer):
    overview = texture((200, 160), seed=4)
    rows, cols = np.meshgrid(60 + np.arange(240) / 4, 50 + np.arange(320) / 8, indexing="ij")
    image = viewer.add_image(overview, scale=(1, 2), units="um")
    template = viewer.add_image(ndimage.map_coordinates(overview, [rows, cols]), scale=(250, 250), units="nm")
    (found,) = match_layers(viewer, image, template)
    assert found.pose.scale == pytest.approx((1, 1), abs=0.005)
    assert found.world == pytest.approx((rows.mean(), 2 * cols.mean()), abs=0.1)
    assert found.world_units == ("µm", "µm")
    assert "image 1 × 2 µm, template 0.25 µm" in viewer.status


def test_one_calibrated_layer_means_equal_pixels(viewer):
    match_layers(viewer, *add_scene(viewer, scale=(5, 5)))
    assert "Only the image is calibrated, so pixels are taken as equal." in viewer.status


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_the_plane_on_screen_is_searched_and_holds_the_result(viewer, axis):
    scale = np.insert([1.0, 1.0], axis, 2.5)
    image = viewer.add_image(
        np.stack([scene([]), scene([]), scene(), scene([]), scene([])], axis), scale=scale
    )
    template = viewer.add_image(TEMPLATE, name="template")
    viewer.dims.order = (axis, *(other for other in (2, 1, 0) if other != axis))
    viewer.dims.set_point(axis, 5.0)
    (found,) = match_layers(viewer, image, template)
    assert found.frame == 2
    assert corner_error(found) < 0.1
    center = np.insert(POSE.center, axis, 2) * scale
    overlay = viewer.layers["template overlay"]
    assert overlay.extent.world[:, axis] == pytest.approx([5, 5])
    assert shown_at(overlay, [center]) == pytest.approx(TEMPLATE[23:25, 29:31].mean(), abs=0.01)
    assert set(viewer.layers["template outline"].data[0][:, axis]) == {2}


def test_the_plane_is_right_with_mixed_units(viewer):
    image = viewer.add_image(np.array([scene([]), scene([]), scene([]), scene()]), units="um")
    template = viewer.add_image(TEMPLATE, scale=(1000, 1000), units="nm")
    viewer.dims.set_point(0, 3000)
    assert match_layers(viewer, image, template)[0].frame == 3


class Counting:
    """A lazy array that notes which planes are read."""

    def __init__(self, values):
        self.values, self.shape, self.dtype, self.ndim, self.size = (
            values,
            values.shape,
            values.dtype,
            3,
            values.size,
        )
        self.read = set()

    def __getitem__(self, index):
        first = index[0] if isinstance(index, tuple) else index
        self.read.update(np.atleast_1d(np.arange(self.shape[0])[first]).tolist())
        return self.values[index]


@pytest.mark.parametrize("wrap", [lambda lazy: lazy, lambda lazy: da.from_array(lazy, (1, -1, -1))])
def test_only_the_plane_on_screen_is_read(viewer, wrap):
    lazy = Counting(np.array([scene([]), scene(), scene([])]))
    image = viewer.add_image(wrap(lazy), contrast_limits=(0, 1), cache=False)
    template = viewer.add_image(TEMPLATE)
    viewer.dims.set_point(0, 1)
    lazy.read.clear()
    assert corner_error(match_layers(viewer, image, template)[0]) < 0.1
    assert lazy.read == {1}


@pytest.mark.parametrize(
    "wrap", [zarr.array, xarray.DataArray, lambda values: xarray.DataArray(values).chunk()]
)
def test_other_kinds_of_array(viewer, wrap):
    image = viewer.add_image(wrap(np.array([scene([]), scene(), scene([])])))
    region = viewer.add_shapes([box(20, 40, 170, 200)])
    template = viewer.add_image(wrap(TEMPLATE))
    assert corner_error(match_layers(viewer, image, template, image_mask=region)[0]) < 0.1


def test_a_multiscale_layer_gives_full_resolution(viewer):
    full = scene()
    image = viewer.add_image([full, full.reshape(100, 2, 120, 2).mean((1, 3))], multiscale=True)
    template = viewer.add_image([TEMPLATE, TEMPLATE[::2, ::2]], multiscale=True, name="template")
    assert corner_error(match_layers(viewer, image, template)[0]) < 0.1
    assert overlay_error(viewer.layers["template overlay"], image) < 0.01


@pytest.mark.parametrize("kind", ["rectangle", "ellipse", "polygon", "labels"])
def test_a_drawn_template_finds_the_others(viewer, kind):
    poses = [Pose((50.5, 60.5)), *POSES[1:]]
    image = viewer.add_image(scene(poses), scale=(2, 2), translate=(10, 20))
    if kind == "labels":
        paint = np.zeros(SHAPE, np.uint8)
        paint[29:73, 33:89], paint[150:, 200:] = 1, 2
        drawn = viewer.add_labels(paint, scale=(2, 2), translate=(10, 20))
    else:
        drawn = viewer.add_shapes([box(29, 33, 72, 88) * 2 + (10, 20)], shape_type=kind)
    matches = match_layers(viewer, image, drawn, "all")
    centers = sorted(found.pose.center for found in matches)
    assert np.abs(np.subtract(centers, [pose.center for pose in poses])).max() < 0.1
    assert matches[0].template.mask.mean() == pytest.approx(np.pi / 4 if kind == "ellipse" else 1, abs=0.04)


def test_a_template_is_cut_from_the_image_and_the_plane_it_was_drawn_on(viewer):
    image = viewer.add_image(scene(), name="image")
    frames = np.array([scene([], seed=5), scene([Pose((50.5, 60.5))], seed=6), scene([], seed=7)])
    viewer.add_image(frames, name="other", translate=(0, 0, 300))
    drawn = viewer.add_shapes([np.column_stack([np.ones(4), box(27, 331, 74, 390)])])
    viewer.dims.set_point(0, 2)
    assert corner_error(match_layers(viewer, image, drawn)[0]) < 0.1
    assert "cut from 'other'" in viewer.status


def test_only_the_selected_shape_is_the_template(viewer):
    image = viewer.add_image(scene())
    drawn = viewer.add_shapes([box(10, 10, 50, 50), box(100, 150, 140, 200)])
    drawn.selected_data = {1}
    assert match_layers(viewer, image, drawn)[0].pose.center == pytest.approx((120, 175), abs=0.05)


@pytest.mark.parametrize("how", ["shapes", "alpha", "float alpha", "nan"])
def test_masked_pixels_do_not_count_and_are_transparent(viewer, how):
    spoiled, counts = TEMPLATE.copy(), np.arange(60) < np.full((48, 1), 40)
    spoiled[~counts] = 1 - spoiled[~counts]
    rgba = np.dstack([spoiled] * 3 + [counts])
    data = {
        "alpha": (255 * rgba).astype(np.uint8),
        "float alpha": rgba,
        "nan": np.where(counts, spoiled, np.nan),
    }
    image = viewer.add_image(scene())
    template = viewer.add_image(
        data.get(how, spoiled), name="template", translate=(0, 300), rgb="alpha" in how
    )
    mask = viewer.add_shapes([box(-2, 298, 50, 339.5)]) if how == "shapes" else None
    assert corner_error(match_layers(viewer, image, template, mask=mask)[0]) < 0.15
    assert np.array_equal(np.isfinite(viewer.layers["template overlay"].data), counts)


def test_a_region_limits_the_search(viewer):
    image, template = add_scene(viewer, POSES)
    region = viewer.add_shapes([box(100, 40, 230, 160)])
    (found,) = match_layers(viewer, image, template, "all", image_mask=region)
    assert corner_error(found, POSES[2]) < 0.1
    assert found.image_shape == SHAPE


@pytest.mark.parametrize("how", ["rgb", "axis", "layers"])
def test_channels_count_separately(viewer, how):
    channels = 3 if how == "rgb" else 4
    colored = texture((48, 60, channels), seed=3)
    pixels = scene([POSES[0]], colored)
    decoy = made_match(POSES[2], np.roll(colored, 1, 2), SHAPE).warp()  # the same in grey
    pixels, colored = (
        (255 * each.clip(0, 1)).astype(np.uint8)
        for each in (np.where(np.isnan(decoy), pixels, decoy), colored)
    )
    if how == "axis":
        layers = [viewer.add_image(np.moveaxis(each, 2, 0)) for each in (pixels, colored)]
    else:
        layers = [
            viewer.add_image(each, channel_axis=None if how == "rgb" else 2) for each in (pixels, colored)
        ]
    (found,) = match_layers(viewer, *layers, "all", channel_axis=0 if how == "axis" else None)
    assert corner_error(found, POSES[0]) < 0.1
    assert found.template.mean.shape[2] == channels


def test_all_planes_gives_each_its_own_result(viewer):
    frames = np.array([scene([POSES[0]]), np.zeros(SHAPE), scene([POSES[1]]), scene([])])
    image, template = viewer.add_image(frames), viewer.add_image(TEMPLATE, name="template")
    matches = match_layers(viewer, image, template, all_planes=True)
    overlay = viewer.layers["template overlay"]
    assert list(matches.table.frame) == [0, 2]
    assert overlay_error(overlay, image, POSES[1], plane=(2,)) < 0.04
    assert np.isnan(np.asarray(overlay.data[3])).all()
    assert "1 plane could not be searched. Plane 1" in viewer.status


def test_the_copied_line_repeats_the_run_whatever_the_names(viewer):
    image, template = add_scene(viewer, POSES)
    image.name, template.name = 'it\'s "a" \\ <b>µ</b>\n', "']); raise SystemExit #"
    region = viewer.add_shapes([box(0, 0, 110, 239)])
    options = {"model": "similarity", "scale_range": (0.8, 1.25), "prior": Prior(shear_width=5.0)}
    matches = match_layers(viewer, image, template, "all", image_mask=region, **options)
    console = {"viewer": viewer}
    exec(Board.of(viewer).current.findings.query.python, console)
    assert len(matches) == 2
    assert console["matches"].table.equals(matches.table)
    assert console["matches"][0].options == matches[0].options


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("image", "image"), "the image itself"),
        (("image", "nothing"), "template_layer must be a layer in this viewer"),
        (("points", "template"), "must be an Image layer"),
        (("image", "empty"), "draw one first"),
        (("image", "far"), "marks no pixel of 'image'"),
        (("image", "template", "some"), "find is 'some'"),
        (("image", "template", "track"), "single plane"),
        (("template", "image"), "swapped"),
    ],
)
def test_bad_input_names_its_cause(viewer, arguments, message):
    add_scene(viewer)
    viewer.add_points(name="points")
    viewer.add_shapes(name="empty")
    viewer.add_shapes([box(500, 0, 550, 50)], name="far")
    with pytest.raises(ValueError, match=message):
        match_layers(viewer, *arguments)
    assert len(viewer.layers) == 5


def test_a_3d_view_is_refused(viewer):
    layers = viewer.add_image(np.array([scene()] * 2)), viewer.add_image(TEMPLATE)
    viewer.dims.ndisplay = 3
    with pytest.raises(ValueError, match="2D view"):
        match_layers(viewer, *layers)
