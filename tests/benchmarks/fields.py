"""Time-lapses and big images with known answers: a photograph's detail, laid on an endless texture."""

import sys
from functools import cache
from pathlib import Path

import numpy as np
import scenes
from scipy import ndimage

sys.path.append(str(Path(__file__).resolve().parents[1]))
from made_movies import error, matrix, movie, paste, texture

__all__ = ["detail", "error", "matrix", "movie", "noisy", "paste", "random_pose", "terrain", "texture"]

NOISE = 0.05  # of the object's standard deviation


@cache
def detail(side, name="immunohistochemistry"):
    """A square from the middle of a bundled photograph, with zero mean and unit variance."""
    image = ndimage.gaussian_filter(scenes.sources()[name], 0.7)
    top, left = ((size - side) // 2 for size in image.shape)
    square = image[top : top + side, left : left + side]
    return ((square - square.mean()) / square.std()).astype(np.float32)


def terrain(shape, seed):
    """Noise with as much contrast in each octave from 2 to 128 pixels, as in natural images."""
    rng, total = np.random.default_rng(seed), np.zeros((1, 1), np.float32)
    for step in (128, 64, 32, 16, 8, 4, 2, 1):
        rows, cols = (-(-size // step) for size in shape)
        total = ndimage.uniform_filter(total.repeat(2, 0).repeat(2, 1), 3) if step < 128 else total
        total = total[:rows, :cols] + (step > 1) * 0.45 * rng.standard_normal((rows, cols), np.float32)
    return total


def random_pose(rng, template, center, scales=(0.5, 2)):
    """A pose of the comparison's scenes, whose principal scales are within a range."""
    while True:
        linear = scenes.random_linear(rng)
        large, small = np.linalg.svd(linear, compute_uv=False)
        if scales[0] <= small and large <= scales[1]:
            shift = center - linear @ (np.array(template.shape) - 1) / 2
            return np.vstack([np.column_stack([linear, shift]), [0, 0, 1]])


def noisy(image, seed):
    """The image as a 16-bit camera would give it."""
    noise = NOISE * np.random.default_rng(seed).standard_normal(image.shape, np.float32)
    return (2000 + 200 * (image + noise)).clip(0).astype(np.uint16)
