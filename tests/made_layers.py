"""Scenes with known poses for the GUI's tests, and ways to read what a layer shows."""

import numpy as np
from made_matches import made_match, texture
from scipy import ndimage

from napari_affine_match import Matches, Pose
from napari_affine_match.gui.display import Outcome, ResultStore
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
    outcome = Outcome(LayerPlane.of(viewer, [image]), "template", (image.unique_id, "made"))
    return ResultStore.of(viewer).show(outcome.filled(Matches(matches)))


def box(top, left, bottom, right):
    return np.array([(top, left), (top, right), (bottom, right), (bottom, left)], float)


def shown_at(layer, world_points, order=1):
    """The values of an Image or Labels layer at world points, NaN beyond it."""
    data = np.asarray(layer.data[0] if layer.multiscale else layer.data, float)
    points = np.array([layer.world_to_data(point) for point in world_points]).T
    holes = ndimage.map_coordinates(np.isnan(data) * 1.0, points.round(6), order=order, cval=1) > 1e-3
    return np.where(holes, np.nan, ndimage.map_coordinates(np.nan_to_num(data), points.round(6), order=order))


def overlay_error(overlay, image, pose=POSE, plane=()):
    """The largest difference between the template and what the overlay shows where it should lie."""
    points = np.array([(row, col) for row in range(4, 44, 5) for col in range(4, 56, 5)])
    placed = made_match(pose, TEMPLATE).map(points)
    world = [image.data_to_world((*plane, *point)) for point in placed]
    return np.abs(shown_at(overlay, world) - TEMPLATE[tuple(points.T)]).max()


def corner_error(found, pose=POSE):
    corners = box(0, 0, 47, 59)
    return np.abs(found.map(corners) - made_match(pose, TEMPLATE).map(corners)).max()
