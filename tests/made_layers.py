"""Scenes with known poses for the GUI's tests, and ways to read what a layer shows."""

import numpy as np
from made_matches import made_match, texture
from napari.layers import Layer
from scipy import ndimage

from napari_affine_match import Matches, Pose
from napari_affine_match.gui.display import Result, ResultStore
from napari_affine_match.gui.inputs import LayerPlane

TEMPLATE = texture((48, 60), seed=1)
POSE = Pose((90.0, 120.0), 30.0, (1.2, 1.1), 5.0)
POSES = [Pose((50.0, 55.0), 20.0), Pose((60.0, 170.0), -75.0, (1.1, 1.1)), Pose((145.0, 100.0), 160.0)]
SHAPE = (200, 240)


def scene(poses=(POSE,), template=TEMPLATE, shape=SHAPE, seed=2):
    image = texture((*shape, *template.shape[2:]), seed)
    for pose in poses:
        patch, (top, left) = made_match(pose, template, shape).warp_region()
        np.copyto(
            image[top : top + len(patch), left : left + patch.shape[1]], patch, where=np.isfinite(patch)
        )
    return image + np.random.default_rng(seed).normal(0, 0.005, image.shape)


def add_scene(viewer, poses=(POSE,), **placement):
    image = viewer.add_image(scene(poses), name="image", **placement)
    return image, viewer.add_image(TEMPLATE, name="template", translate=(0, 1000))


def show_made(viewer, image, matches):
    """Show matches that were built by hand, as if they had been opened from a file."""
    result = Result(LayerPlane.of(viewer, [image]), "template", (image.unique_id, "made"), None)
    store = ResultStore.of(viewer)
    return store.show(result.filled(Matches(matches), store.view))


def box(top, left, bottom, right):
    return np.array([(top, left), (top, right), (bottom, right), (bottom, left)], float)


def shown_at(layer, world_points, order=1):
    """The values of a layer at world points, NaN beyond it. Of RGBA, the green from 0 to 1."""
    data = np.asarray(layer.data[0] if layer.multiscale else layer.data, float)
    if getattr(layer, "rgb", False):
        data = np.where(data[..., 3] > 0, data[..., 1] / 255, np.nan)
    points = np.array([layer.world_to_data(point) for point in world_points]).T
    holes = ndimage.map_coordinates(np.isnan(data) * 1.0, points.round(6), order=order, cval=1) > 1e-3
    return np.where(holes, np.nan, ndimage.map_coordinates(np.nan_to_num(data), points.round(6), order=order))


def names(viewer):
    return [layer.name for layer in viewer.layers]


def as_saved(layer):
    """A plain layer of what napari's writers are given."""
    return Layer.create(*layer.as_layer_data_tuple())


def template_error(layer, image, pose=POSE, plane=(), template=TEMPLATE):
    """The largest difference between the template and what a layer shows where it should lie."""
    points = np.array([(row, col) for row in range(4, 44, 5) for col in range(4, 56, 5)])
    world = [image.data_to_world((*plane, *point)) for point in made_match(pose, TEMPLATE).map(points)]
    return np.abs(shown_at(layer, world) - template[tuple(points.T)]).max()


def overlay_error(overlay, image, pose=POSE, plane=()):
    """The ``template_error`` of an overlay in magenta and green: its green, which a misfit also raises."""
    low, high = np.percentile(TEMPLATE, [0.5, 99.5])
    return template_error(overlay, image, pose, plane, ((TEMPLATE - low) / (high - low)).clip(0, 1))


def corner_error(found, pose=POSE):
    corners = box(0, 0, 47, 59)
    return np.abs(found.map(corners) - made_match(pose, TEMPLATE).map(corners)).max()
