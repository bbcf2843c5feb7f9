"""Objects drawn at known poses on a textured background, without the package's own code."""

import numpy as np
from scipy import ndimage


def texture(shape, seed, widths=(1.5, 4, 10)):
    """Smoothed noise with detail of several sizes, and unit variance."""
    rng = np.random.default_rng(seed)
    layers = [
        width * ndimage.gaussian_filter(rng.standard_normal(shape, np.float32), width) for width in widths
    ]
    total = sum(layers)
    return total / total.std()


def matrix(template, center, rotation=0.0, scale=1.0):
    cos, sin = np.cos(np.radians(rotation)), np.sin(np.radians(rotation))
    linear = scale * np.array([[cos, -sin], [sin, cos]])
    shift = center - linear @ (np.array(template.shape) - 1) / 2
    return np.vstack([np.column_stack([linear, shift]), [0, 0, 1]])


def corners(pose, template):
    rows, cols = np.array(template.shape[:2]) - 1
    return (pose @ [[0, 0, rows, rows], [0, cols, cols, 0], [1, 1, 1, 1]])[:2].T


def paste(image, template, pose):
    """Draw the template into the image, with two pixels of its edge repeated round it."""
    box = corners(pose, template)
    low = np.maximum(box.min(0) - 8, 0).astype(int)
    high = np.minimum(box.max(0) + 8, image.shape).astype(int)
    region = image[low[0] : high[0], low[1] : high[1]]
    back = np.linalg.inv(pose)
    points = np.tensordot(back[:2, :2], np.indices(region.shape) + low[:, None, None], 1) + back[:2, 2:, None]
    inside = ((points > -2) & (points < np.array(template.shape)[:, None, None] + 1)).all(0)
    region[inside] = ndimage.map_coordinates(template, points[:, inside], mode="nearest")
    return image


def error(found, pose, template):
    """The mean distance in pixels between the found and the true corners."""
    return np.linalg.norm(corners(found, template) - corners(pose, template), axis=1).mean()


def movie(template, poses, shape=(256, 256), others=(), gains=None, noise=0.05, seed=0):
    """One frame for each pose, or None for no object. ``others`` holds (picture, poses) of more objects."""
    rng, background = np.random.default_rng(seed), 0.7 * texture(shape, seed + 1000)
    frames = np.empty((len(poses), *shape), np.float32)
    for index, frame in enumerate(frames):
        frame[:] = background
        for picture, path in (*others, (template, poses)):
            if path[index] is not None:
                paste(frame, picture, path[index])
        frame[:] *= 1 if gains is None else gains[index]
        frame[:] += noise * rng.standard_normal(shape, np.float32)
    return frames
