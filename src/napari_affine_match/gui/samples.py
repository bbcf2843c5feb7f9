"""Sample data, made from the images that scikit-image bundles, so that no download is needed."""

from __future__ import annotations

from typing import Any

import napari
import numpy as np
from qtpy.QtCore import QTimer
from scipy import ndimage
from skimage import color, data

from ..model import Array, Geometry, Pose, Wave
from .inputs import SAMPLE

LayerData = tuple[Array, dict[str, Any], str]

TISSUE_POSE = Pose((215.0, 290.0), 35.0, (1.25, 1.1), 8.0)
"""Where the field of view lies in the tissue."""
NUCLEI_POSE = Pose((300.0, 200.0), -50.0, (1.15, 1.15))
"""Where the fluorescent field lies in the brightfield image."""
FACE_POSE = Pose((118.0, 225.0), -20.0, (1.3, 1.15), 12.0, deformation=Wave((2.0, 2.0), (0.033, 0.033)))
"""Where the face's template lies in the photograph."""

_FRAMES = 40
_HIDDEN = range(24, 28)  # frames of the time-lapse in which the specimen is out of view


def tissue() -> list[LayerData]:
    """A stained section, and a field of view of it as another microscope might take it."""
    image = data.immunohistochemistry()
    field = _view(image, TISSUE_POSE, (128, 160))
    field = 0.85 * field + 20 + np.random.default_rng(0).normal(0, 4, field.shape)
    return _pair("tissue", image, "field of view", field.clip(0, 255).astype(np.uint8))


def two_modalities() -> list[LayerData]:
    """A stained section, and a field of it as a fluorescent nuclear stain might show it.

    The field is the section's hematoxylin alone: bright on dark, a little blurred, with photon noise.
    """
    image = data.immunohistochemistry()
    nuclei = ndimage.gaussian_filter(color.rgb2hed(image)[..., 0], 1)
    field = _view(np.square(nuclei / np.percentile(nuclei, 99)), NUCLEI_POSE, (150, 150))
    photons = np.random.default_rng(0).poisson(150 * field.clip(0) + 5)
    return _pair("brightfield", image, "fluorescence", photons.astype(np.uint16))


def coins() -> list[LayerData]:
    """Twenty-four coins, and a crop of one."""
    image = data.coins()
    return _pair("coins", image, "coin", image[170:220, 77:127].copy())


def face() -> list[LayerData]:
    """A photograph, and a template of its face that is turned, stretched and rippled."""
    image = color.rgb2gray(data.astronaut()).astype(np.float32)
    template = _view(image, FACE_POSE, (100, 100)) + np.random.default_rng(0).normal(0, 0.01, (100, 100))
    return _pair("astronaut", image, "face", template.astype(np.float32))


def time_lapse_pose(frame: int) -> Pose:
    """Return where the specimen's template lies in a frame of the time-lapse."""
    time = frame / (_FRAMES - 1)
    center = (110 + 90 * time + 25 * np.sin(5 * time), 90 + 140 * time)
    return Pose(center, 100 * time, (1 + 0.25 * time,) * 2)


def time_lapse() -> list[LayerData]:
    """A piece of tissue that drifts, turns, grows and bleaches, and leaves the view for four frames."""
    random = np.random.default_rng(0)
    stain = ndimage.zoom(1 - color.rgb2gray(data.immunohistochemistry())[300:492, 190:382], 0.5, order=1)
    radius = np.hypot(*(np.indices(stain.shape) - 47.5))
    specimen = stain * np.clip((44 - radius) / 3, 0, 1)
    frames = np.zeros((_FRAMES, 320, 320))
    for frame in set(range(_FRAMES)) - set(_HIDDEN):
        back = np.linalg.inv(Geometry(specimen.shape).matrix(time_lapse_pose(frame)))
        frames[frame] = (1 - frame / 100) * ndimage.affine_transform(specimen, back, output_shape=(320, 320))
    movie = random.poisson(300 * frames.clip(0) + 20).astype(np.uint16)
    return _pair("time-lapse", movie, "specimen", random.poisson(300 * specimen + 20).astype(np.uint16))


def _view(image: Array, pose: Pose, shape: tuple[int, int]) -> Array:
    """Return the template that lies at ``pose`` in an image."""
    geometry = Geometry(shape)
    points = geometry.place(pose, np.indices(shape).reshape(2, -1) - geometry.middle[:, None])
    channels = np.moveaxis(np.atleast_3d(image), 2, 0)
    planes = [ndimage.map_coordinates(plane, points, np.float32) for plane in channels]
    return np.stack(planes, -1).reshape(*shape, *image.shape[2:])


def _pair(name: str, image: Array, template_name: str, template: Array) -> list[LayerData]:
    """Return an image with its template beside it, where it hides nothing."""
    if (viewer := napari.current_viewer()) is not None:  # napari fits the view to the first layer only
        QTimer.singleShot(0, viewer.reset_view)
    width = image.shape[1] if image.shape[-1] == 3 else image.shape[-1]
    beside = {"name": template_name, "translate": (0, round(1.05 * width)), "metadata": {SAMPLE: "template"}}
    return [(image, {"name": name, "metadata": {SAMPLE: "image"}}, "image"), (template, beside, "image")]
