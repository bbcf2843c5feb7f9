"""The buttons that put layers through matches."""

import npe2
import numpy as np
import pytest
import tifffile
from made_layers import (
    POSE,
    POSES,
    SHAPE,
    TEMPLATE,
    add_scene,
    as_saved,
    box,
    scene,
    show_made,
    shown_at,
    template_error,
)
from made_matches import made_match, texture
from napari.layers import Labels
from scipy import ndimage
from skimage import transform

from napari_affine_match import Pose, Wave, match_layers
from napari_affine_match.gui.display import VIEWS, View, canvas, export_layers
from napari_affine_match.gui.widgets.results_panel import ResultsPanel
from napari_affine_match.gui.widgets.track_widget import TrackWidget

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
    assert template_error(resampled, image) < 0.04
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


def saved(layer, tmp_path):
    """What File > Save writes."""
    (path,) = layer.save(str(tmp_path / "layer.tif"))
    return tifffile.imread(path)


@pytest.fixture
def writers(npe2pm):
    npe2pm.register(npe2.PluginManifest.from_distribution("napari"))


def assert_aligned(pixels, image, covered=0.06, tolerance=0.04):
    assert pixels.shape == image.shape
    assert np.isfinite(pixels).mean() > covered
    assert np.nanpercentile(np.abs(pixels - image), 95) < tolerance


@pytest.mark.parametrize("view", VIEWS)
def test_the_overlay_is_saved_as_the_aligned_template(viewer, panel, writers, tmp_path, view):
    image, template = add_scene(viewer, scale=(2, 2), translate=(5, 5))
    panel.store.set_view(View(view))
    match_layers(viewer, image, template)
    assert_aligned(saved(viewer.layers["template overlay"], tmp_path), image.data)
    assert template_error(as_saved(viewer.layers["template overlay"]), image) < 0.04


@pytest.mark.parametrize("large", [False, True])
def test_warped_layers_are_saved_on_the_images_grid(viewer, warp, writers, tmp_path, monkeypatch, large):
    if large:
        monkeypatch.setattr(export_layers, "_MOST_AT_ONCE", 100)
        monkeypatch.setattr(canvas, "_LARGEST", 100)
        monkeypatch.setattr(canvas, "_TILE", 64)
    image, template = add_scene(viewer)
    match_layers(viewer, image, template)
    warped = warp(template)
    assert warped.multiscale == large
    assert_aligned(saved(warped, tmp_path), image.data)
    labels = saved(warp(viewer.add_labels(np.full(TEMPLATE.shape, 7), translate=BESIDE)), tmp_path)
    assert np.array_equal(labels, 7 * np.isfinite(saved(warped, tmp_path)))


def test_a_layer_too_large_to_save_is_refused(viewer, writers, tmp_path, monkeypatch):
    match_layers(viewer, *add_scene(viewer))
    monkeypatch.setattr(canvas, "MOST_PIXELS", 1000)
    with pytest.raises(ValueError, match="too many for napari to save"):
        saved(viewer.layers["template overlay"], tmp_path)
    assert not list(tmp_path.iterdir())


TWO = texture((48, 60, 2), seed=3)


@pytest.mark.parametrize("channel_axis", [0, None])
def test_every_channel_of_a_slider_comes_out(viewer, panel, warp, press, channel_axis):
    image = viewer.add_image(np.moveaxis(scene(template=TWO), 2, 0))
    template = viewer.add_image(np.moveaxis(TWO, 2, 0), translate=(0, *BESIDE))
    viewer.dims.set_point(0, 1)
    match_layers(viewer, image, template, channel_axis=channel_axis)
    warped = warp(template)
    assert_aligned(warped.data, image.data)
    assert np.array_equal(warped.affine.affine_matrix, np.eye(4))
    assert np.abs(warp(image, back=True).data - template.data)[:, 2:-2, 2:-2].max() < 0.03
    if channel_axis is not None:
        press(panel, panel.buttons["Resample overlay"])
        assert_aligned(viewer.layers[-1].data, image.data)
        press(panel, panel.buttons["Rectify objects"])
        assert viewer.layers[-1].data.shape == (2, 48, 60)


@pytest.mark.parametrize("how", ["axis", "axis first", "one channel", "layers"])
def test_every_channel_is_stabilized(viewer, opened, panel, press, how):
    poses = [Pose((90.0 + 4 * frame, 120.0 - 3 * frame)) for frame in range(3)]
    movie = np.moveaxis([scene([pose], TWO) for pose in poses], 3, 1)
    drawn = viewer.add_shapes([box(67, 91, 113, 149)])
    axis = int(how != "axis first")
    image = viewer.add_image(
        np.moveaxis(movie, 1, axis), channel_axis=1 if how == "layers" else None, units="um"
    )
    drawn.units = ("um", "um")
    viewer.dims.set_point(range(viewer.dims.ndim - 2), [0] * (viewer.dims.ndim - 2))
    match_layers(viewer, image, drawn, "track", channel_axis=axis if "axis" in how else None)

    def added(action):
        count = len(viewer.layers)
        action()
        press(panel, False)
        new = [np.asarray(layer.data) for layer in viewer.layers[count:]]
        assert len(new) == (2 if how == "layers" else 1)
        return np.stack(new, 1) if how == "layers" else new[0]

    still = np.moveaxis(added(opened(TrackWidget).stabilize), axis, 1)
    assert still.shape == movie.shape
    assert np.abs(still - movie[0])[..., 70:110, 95:145].max() < 0.05
    assert np.abs(added(panel.rectify) - movie[0, :, 67:114, 91:150])[..., 2:-2, 2:-2].max() < 0.05
    if how != "one channel":
        assert_aligned(np.moveaxis(added(panel.resample), axis, 1), movie, covered=0.05)


def test_each_plane_of_a_stack_goes_through_its_own_match(viewer, panel, warp):
    image = viewer.add_image(np.array([scene([pose]) for pose in POSES] + [scene([])]), scale=(2, 1, 1))
    template = viewer.add_image(TEMPLATE, translate=BESIDE)
    matches = match_layers(viewer, image, template, all_planes=True)
    places = np.random.default_rng(0).uniform((-0.4, 5, 5), (3.4, 40, 50), (83, 3))
    placed = {"scale": (2, 1, 1), "translate": (0, *BESIDE)}
    points = warp(viewer.add_points(places, features={"id": range(83)}, **placed))
    (matched,) = np.nonzero(places[:, 0] < 2.5)
    assert f"Left out: {83 - len(matched)} marks" in panel.runner.status.text()
    assert points.features.id.tolist() == matched.tolist()
    truth = [(z, *matches[round(z)].map(point)) for z, *point in places[matched]]
    assert points.data == pytest.approx(np.array(truth))
    back = warp(points, back=True)
    assert back.data == pytest.approx(np.column_stack([places[:, 0].round(), places[:, 1:]])[matched])
    assert warp(viewer.add_points(places[:2] * (0, 1, 1), **placed)).data[:, 0].tolist() == [0, 0, 1, 1, 2, 2]
    stack = warp(viewer.add_image(TEMPLATE * np.arange(1, 5)[:, None, None], **placed))
    assert_aligned(stack.data / np.arange(1, 5)[:, None, None], image.data, covered=0.04)


def test_a_stack_goes_whole_through_one_match(viewer, warp):
    image, template = add_scene(viewer)
    (found,) = match_layers(viewer, image, template)
    placed = {"scale": (2, 1, 1), "translate": (0, *BESIDE)}
    points = warp(viewer.add_points([(0, 5, 6), (3, 7, 8)], **placed))
    assert points.data_to_world(points.data[1]) == pytest.approx((6, *found.map((7, 8))))
    stack = warp(viewer.add_image(np.array([TEMPLATE, 2 * TEMPLATE]), **placed))
    assert_aligned(stack.data, np.array([image.data, 2 * image.data]), tolerance=0.06)
    assert stack.extent.world[:, 0].tolist() == [0, 2]
