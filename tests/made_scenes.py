"""Templates cut from a photograph at known poses, without the package's own search."""

import numpy as np
from scipy import ndimage
from skimage import color, data

from napari_affine_match import Pose

PHOTO = color.rgb2gray(data.astronaut())
TILTED = Pose((130.3, 221.7), rotation=137, scale=(1.25, 0.85), shear=14)


def matrix_of(pose, shape):
    shift = pose.center - pose.linear @ (np.array(shape[:2]) - 1) / 2
    return np.vstack([np.column_stack([pose.linear, shift]), [0, 0, 1]])


def cut(image, pose, shape=(96, 96)):
    """The template that lies at this pose in a grey or channels-last image."""
    if image.ndim == 3:
        return np.stack([cut(channel, pose, shape) for channel in np.moveaxis(image, -1, 0)], -1)
    return ndimage.affine_transform(image.astype(float), matrix_of(pose, shape), output_shape=shape)


def lay(image, template, pose, mask=None):
    """A copy of a grey or channels-last image with the template's masked pixels drawn at this pose."""
    if image.ndim == 3:
        return np.stack([lay(image[..., k], template[..., k], pose, mask) for k in range(image.shape[2])], -1)
    back = np.linalg.inv(matrix_of(pose, template.shape))
    mask = np.ones(template.shape) if mask is None else mask.astype(float)
    cover = ndimage.affine_transform(mask, back, output_shape=image.shape, order=1, mode="grid-constant")
    drawn = ndimage.affine_transform(template.astype(float), back, output_shape=image.shape, mode="nearest")
    return np.where(cover > 0.5, drawn, image)


def miss(found, pose):
    """The mean distance in pixels between the corners of a match and those of a true pose."""
    assert found is not None
    rows, cols = np.array(found.geometry.template_shape) - 1
    corners = [[0, 0, rows, rows], [0, cols, cols, 0], [1, 1, 1, 1]]
    return np.linalg.norm((found.matrix - matrix_of(pose, (rows + 1, cols + 1))) @ corners, axis=0).mean()


def noisy(image, std, seed=0):
    return image + np.random.default_rng(seed).normal(0, std, image.shape)
