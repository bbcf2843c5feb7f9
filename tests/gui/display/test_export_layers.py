"""The buttons that put layers through matches."""

import numpy as np
import pytest
from made_layers import (
    POSE,
    POSES,
    SHAPE,
    TEMPLATE,
    add_scene,
    box,
    overlay_error,
    scene,
    show_made,
    shown_at,
)
from made_matches import made_match, texture
from napari.layers import Labels
from scipy import ndimage
from skimage import transform

from napari_affine_match import Pose, Wave, match_layers
from napari_affine_match.gui.widgets.results_panel import ResultsPanel

BESIDE = (0, 1000)  # where ``add_scene`` puts the template


@pytest.fixture
def panel(opened):
    return opened(ResultsPanel)


@pytest.fixture
def warp(viewer, panel, press):
    """Choose a layer in the menu, and return the new one."""

    def choose(layer, back=False):
        menu = panel.buttons["Warp layer"].menu()
        menu.aboutToShow.emit()
        next(each for each in menu.actions()[back].menu().actions() if each.text() == layer.name).trigger()
        press(panel, False)
        return viewer.layers[-1]

    return choose


def test_the_matrix_means_the_same_to_napari_scipy_and_skimage(viewer, panel, press):
    image, template = add_scene(viewer)
    (found,) = match_layers(viewer, image, template)
    press(panel, panel.buttons["Resample overlay"])
    resampled = viewer.layers[-1]
    assert resampled.data.shape == SHAPE
    assert np.array_equal(resampled.affine.affine_matrix, np.eye(3))
    assert overlay_error(resampled, image) < 0.04
    assert np.allclose(viewer.layers["template overlay"].affine.affine_matrix, found.matrix)
    inside = ndimage.binary_erosion(np.isfinite(resampled.data), iterations=2)
    by_scipy = ndimage.affine_transform(TEMPLATE, np.linalg.inv(found.matrix), output_shape=SHAPE, order=1)
    by_skimage = transform.warp(TEMPLATE, found.to_skimage().inverse, output_shape=SHAPE)
    for other in (by_scipy, by_skimage):
        assert np.abs(other - resampled.data)[inside].max() < 1e-4


@pytest.mark.parametrize("poses", [[POSE], POSES])
def test_layers_on_the_template_go_onto_the_objects(viewer, warp, poses):
    image, template = add_scene(viewer, poses, scale=(2, 2), translate=(5, 5))
    match_layers(viewer, image, template, "all")
    paint = np.zeros(TEMPLATE.shape, np.uint16)
    paint[10:20, 10:20], paint[20:30, 10:20] = 7, 900
    spots = sorted(image.data_to_world(made_match(pose, TEMPLATE).map((14, 15))) for pose in poses)

    labels = warp(viewer.add_labels(paint.copy(), translate=BESIDE))
    assert isinstance(labels, Labels)
    assert set(np.unique(labels.data)) == {0, 7, 900}
    assert set(shown_at(labels, spots, order=0)) == {7}
    channel = warp(viewer.add_image(TEMPLATE[5:, 5:] * 3, translate=np.add(BESIDE, 5)))
    assert shown_at(channel, spots) == pytest.approx([3 * TEMPLATE[14, 15]] * len(poses), abs=0.1)
    points = warp(viewer.add_points([(14, 1015)], features={"kind": ["tip"]}))
    assert np.abs(np.subtract(sorted(map(points.data_to_world, points.data)), spots)).max() < 0.2
    assert list(points.features.kind) == ["tip"] * len(poses)
    source = viewer.add_shapes([box(10, 1010, 18, 1020)], shape_type="ellipse")
    shapes = warp(source)
    assert (
        np.abs(np.subtract(sorted(shapes.data_to_world(each.mean(0)) for each in shapes.data), spots)).max()
        < 0.2
    )
    assert np.array_equal(source.data[0], box(10, 1010, 18, 1020))


def test_layers_on_the_image_go_onto_the_template(viewer, panel, warp, press):
    image = viewer.add_image(scene(POSES))
    matches = [made_match(pose, TEMPLATE, SHAPE) for pose in POSES]
    show_made(viewer, image, matches)
    press(panel, panel.buttons["Rectify objects"])
    stack = viewer.layers[-1]
    assert stack.data.shape == (3, 48, 60)
    assert np.abs(stack.data - TEMPLATE)[:, 2:-2, 2:-2].max() < 0.03
    assert stack.extent.world[0, -1] > SHAPE[1]
    labels = warp(viewer.add_labels((np.indices(SHAPE)[0] > 100).astype(np.uint8) * 4 + 1), back=True)
    assert [set(np.unique(each)) for each in labels.data] == [{1}, {1}, {5}]
    points = warp(viewer.add_points([matches[2].map((5, 6)), (190, 230)]), back=True)
    assert points.data == pytest.approx(np.array([(2, 5, 6)]))


def test_only_the_selected_match_is_used_and_colors_stay_colors(viewer, warp):
    colored = texture((48, 60, 3), seed=3)
    image = viewer.add_image((255 * scene(POSES, colored).clip(0, 1)).astype(np.uint8))
    show_made(viewer, image, [made_match(pose, colored, SHAPE) for pose in POSES]).select([1])
    assert warp(image, back=True).rgb
    assert viewer.layers[-1].data.shape == (48, 60, 4)
    assert np.abs(viewer.layers[-1].data[..., :3] / 255 - colored)[2:-2, 2:-2].max() < 0.03


def test_a_deformation_bends_shapes(viewer, warp):
    found = made_match(Pose((90.0, 100.0), deformation=Wave((2.0, 2.0), (0.04, 0.04))), TEMPLATE, SHAPE)
    show_made(viewer, viewer.add_image(scene()), [found])
    line = warp(viewer.add_shapes([[(20, 0), (20, 59)]], shape_type="line")).data[0]
    assert found.unmap(line)[:, 0] == pytest.approx(20, abs=1e-3)
    assert np.ptp(line[:, 0]) > 3


def test_a_layer_that_is_not_on_the_template_is_refused(viewer, panel, warp):
    image, template = add_scene(viewer)
    match_layers(viewer, image, template)
    assert warp(image).name == "template outline"
    assert "lies elsewhere" in panel.runner.status.text()
