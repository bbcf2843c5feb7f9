"""``match_layers`` on layers as users have them."""

import numpy as np
import pytest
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
)
from made_matches import texture
from scipy import ndimage

from napari_affine_match import Prior, match_layers
from napari_affine_match.gui.display import ResultStore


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
    assert overlay_error(viewer.layers["template overlay"], image) < 0.08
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


def test_all_planes_gives_each_its_own_result(viewer):
    frames = np.array([scene([POSES[0]]), np.zeros(SHAPE), scene([POSES[1]]), scene([])])
    image, template = viewer.add_image(frames), viewer.add_image(TEMPLATE, name="template")
    matches = match_layers(viewer, image, template, all_planes=True)
    overlay = viewer.layers["template overlay"]
    assert list(matches.table.frame) == [0, 2]
    assert overlay_error(overlay, image, POSES[1], plane=(2,)) < 0.08
    assert not np.asarray(overlay.data[3]).any()
    assert "1 plane could not be searched. Plane 1" in viewer.status


def test_the_copied_line_repeats_the_run_whatever_the_names(viewer):
    image, template = add_scene(viewer, POSES)
    image.name, template.name = 'it\'s "a" \\ <b>µ</b>\n', "']); raise SystemExit #"
    region = viewer.add_shapes([box(0, 0, 110, 239)])
    options = {"model": "similarity", "scale_range": (0.8, 1.25), "prior": Prior(shear_width=5.0)}
    matches = match_layers(viewer, image, template, "all", image_mask=region, **options)
    console = {"viewer": viewer}
    exec(ResultStore.of(viewer).current.query.python, console)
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
