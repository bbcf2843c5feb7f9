"""The views of the overlay, and what is in sight after a match."""

import numpy as np
import pytest
from made_layers import POSE, SHAPE, TEMPLATE, box, names, scene, show_made, shown_at
from made_matches import made_match
from skimage import data

from napari_affine_match import Pose, match_layers
from napari_affine_match.gui.display import ResultStore, View, canvas, overlay

PICTURES = {
    "one smooth cell": data.cell,
    "bright objects": data.coins,
    "histology": data.immunohistochemistry,
}


def tint(layer):
    """How far from grey the drawn pixels are."""
    pixels = np.asarray(layer.data[0] if layer.multiscale else layer.data).astype(int)
    return np.ptp(pixels[pixels[..., 3] > 0][:, :3], axis=1)


@pytest.mark.parametrize("kind", PICTURES)
@pytest.mark.parametrize("gain", [0.4, -2.0])
def test_a_fit_is_grey_and_a_misfit_of_two_pixels_is_not(viewer, kind, gain):
    picture = PICTURES[kind]()
    image, template = viewer.add_image(picture), gain * picture[160:280, 200:360] + 600
    colors = []
    for col in (279.5, 281.5):
        show_made(viewer, image, [made_match(Pose((219.5, col)), template, picture.shape[:2])])
        colors.append(np.percentile(tint(viewer.layers["template overlay"]), 98))
    assert colors[0] < 6
    assert colors[1] > 50


def test_tiles_show_what_one_picture_would(viewer, monkeypatch):
    image, found = viewer.add_image(scene()), made_match(POSE, TEMPLATE, SHAPE)
    show_made(viewer, image, [found])
    whole = viewer.layers["template overlay"].data
    monkeypatch.setattr(overlay, "_MOST_AT_ONCE", 100)
    monkeypatch.setattr(canvas, "_LARGEST", 10)
    monkeypatch.setattr(canvas, "_TILE", 32)
    show_made(viewer, image, [found])
    fine, coarse, *_ = (np.asarray(level, int) for level in viewer.layers["template overlay"].data)
    assert np.abs(fine - whole).max() <= 1
    assert np.abs(coarse - whole[1::2, 1::2]).mean() < 2


def test_each_view_shows_its_part_of_the_template(viewer):
    pose = Pose((90.5, 120.5))
    viewer.add_image(scene([pose]), name="image")
    viewer.add_image(TEMPLATE, name="template", colormap="green", contrast_limits=(0, 2), translate=(0, 300))
    match_layers(viewer, "image", "template")
    store, layer = ResultStore.of(viewer), viewer.layers["template overlay"]
    points = np.indices(TEMPLATE.shape).reshape(2, -1).T + np.array([67, 91])

    def seen(view):
        store.set_view(view)
        return shown_at(layer, points, order=0).reshape(TEMPLATE.shape)[1:-1, 1:-1]

    assert seen(View("own colors")) == pytest.approx(TEMPLATE[1:-1, 1:-1] / 2, abs=0.01)
    assert not layer.data[..., [0, 2]].any()
    squares = np.isfinite(seen(View("checkerboard")))
    assert squares.mean() == pytest.approx(0.5, abs=0.05)
    assert np.diff(squares[3]).sum() == 5
    assert np.isfinite(seen(View("swipe", 0.25))).all(0).tolist() == [True] * 13 + [False] * 45
    steep = np.hypot(*np.gradient(TEMPLATE))[1:-1, 1:-1]
    assert steep[seen(View("edges")) > 0.5].mean() > 1.5 * steep.mean()


@pytest.mark.parametrize("how", ["layer", "channels", "drawn"])
def test_a_template_that_covers_the_image_is_hidden_and_still_serves(viewer, how):
    image, template = viewer.add_image(scene(), name="image"), viewer.add_image(TEMPLATE, name="field")
    if how == "channels":
        template = [template, viewer.add_image(TEMPLATE**2, name="second")]
    elif how == "drawn":
        template = viewer.add_shapes([box(2, 2, 45, 57)])
    for _ in range(2):
        (found,) = match_layers(viewer, image, template)
        assert found.pose.center == pytest.approx(POSE.center, abs=0.1)
        assert [layer.visible for layer in viewer.layers[:2]] == [True, False]
    assert sum("overlay" in name for name in names(viewer)) == 1


@pytest.mark.parametrize(("center", "zoom"), [((900, 900), 1), ((90, 120), 0.05), ((90, 120), 80)])
def test_a_match_is_brought_into_view(viewer, center, zoom):
    image, camera = viewer.add_image(scene()), viewer.scene.camera
    camera.center, camera.zoom = center, zoom
    show_made(viewer, image, [made_match(POSE, TEMPLATE, SHAPE)])
    points = (viewer.layers[-1].data[0] - camera.center[-2:]) * camera.zoom
    assert (np.abs(points) < np.array(viewer.canvas.size) / 2).all()
    assert np.ptp(points, axis=0).min() > 48
