"""Scenes whose true map is known and is not affine, made from scikit-image's bundled photographs."""

import argparse
import time
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import ndimage
from skimage import color, data, exposure, io, transform, util

from napari_affine_match import Pose, Wave
from napari_affine_match.api.matching import warm_up
from napari_affine_match.model.pose import rotation_matrix

PHOTOGRAPHS = ("astronaut", "camera", "chelsea", "coffee", "coins", "gravel", "immunohistochemistry")
TABLE_1 = Pose.from_paper((0, 0), 30.47, (1.3077, 1.1923), 27)
NOISE = 0.01


class Scene(NamedTuple):
    image: np.ndarray
    template: np.ndarray
    truth: np.ndarray  # (rows, cols, 2): where each template pixel lies in the image

    def error(self, found):
        """The mean distance in image pixels between the found and the true map."""
        if found is None:
            return np.inf
        points = np.moveaxis(np.indices(self.template.shape), 0, -1)
        return np.linalg.norm(found.map(points) - self.truth, axis=-1).mean()


@cache
def photograph(name):
    return grey(getattr(data, name)())


def grey(image):
    return color.rgb2gray(image[..., :3]) if image.ndim == 3 else util.img_as_float(image)


def offsets(side):
    return np.indices((side, side)) - (side - 1) / 2


def random_linear(rng):
    """Any rotation, with principal scales from 0.8 to 1.4."""
    return (
        rotation_matrix(rng.uniform(0, 360)) * rng.uniform(0.8, 1.4, 2) @ rotation_matrix(rng.uniform(0, 180))
    )


def wave_field(wave, side):
    """Equation (2), written out again so that the truth does not rest on the code that is measured."""
    distance = np.hypot(*(offsets(side) - np.reshape(wave.center, (2, 1, 1))))
    return np.array(
        [a * np.cos(2 * np.pi * k * distance) for a, k in zip(wave.amplitude, wave.wavenumber, strict=True)]
    )


def random_wave(rng, linear, side):
    """Amplitudes to 3 px and 1 to 5 cycles a template, different on the two axes, without folds."""
    while True:
        amplitude, wavenumber = rng.uniform(0.5, 3, 2) * rng.choice([-1, 1], 2), rng.uniform(1, 5, 2) / side
        if 2 * np.pi * np.hypot(*amplitude * wavenumber) < 0.95 * np.linalg.svd(linear)[1][1]:
            return Wave(tuple(amplitude), tuple(wavenumber), tuple(rng.uniform(-0.4, 0.4, 2) * side))


def random_field(rng, side, largest):
    """Noise smoothed over a tenth to a quarter of the side, with a given largest length."""
    width = rng.uniform(0.1, 0.25) * side
    field = ndimage.gaussian_filter(rng.normal(size=(2, 2 * side, 2 * side)), width, mode="wrap", axes=(1, 2))
    field = field[:, :side, :side]
    return field * largest / np.hypot(*field).max()


def scene(rng, image, linear, field):
    """Cut a template through the map from a place with detail in every quarter, and add noise to both."""
    side = field.shape[1]
    shape = np.tensordot(linear, offsets(side), 1) + field
    low, high = 3 - shape.min((1, 2)), np.array(image.shape) - 4 - shape.max((1, 2))
    for attempt in range(1000):
        truth = shape + rng.uniform(low, high)[:, None, None]
        rough = ndimage.map_coordinates(image, truth, order=1)
        if rough.reshape(2, side // 2, 2, -1).std((1, 3)).min() > 0.06 * 0.99**attempt:
            break
    pair = image, ndimage.map_coordinates(image, truth, order=3)
    return Scene(
        *((each + rng.normal(0, NOISE, each.shape)).astype(np.float32) for each in pair),
        np.moveaxis(truth, 0, -1),
    )


def resampled(image, linear, center, shape, **options):
    """The picture whose middle shows ``center``, and whose steps are ``linear`` of the image's."""
    offset = center - linear @ (np.array(shape) - 1) / 2
    return ndimage.affine_transform(image, linear, offset, shape, **options)


def in_clutter(rng, image, picture):
    """Paste a 25 px picture on part of an image, at any rotation and scale 1 to 1.8. Also return its pose."""
    top, left = rng.integers(np.subtract(image.shape, 128))
    scale = rng.uniform(1, 1.6) * rng.uniform(1, 1.125, 2)
    pose = Pose(tuple(rng.uniform(34, 94, 2)), rng.uniform(-180, 180), tuple(scale))
    back = np.linalg.inv(pose.linear)
    middle = 12 + back @ np.subtract(63.5, pose.center)
    placed = resampled(picture, back, middle, (128, 128), order=1, cval=np.nan)
    scene = np.where(np.isnan(placed), image[top : top + 128, left : left + 128], placed)
    return scene + rng.normal(0, 0.01, scene.shape), pose


def command_line(description):
    """Return a random generator and the images to use, in turn, as the command line asks."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--count", type=int, default=42, help="scenes for each figure")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--images", type=Path, help="a folder of images, instead of the bundled photographs")
    given = parser.parse_args()
    pictures = [photograph(name) for name in PHOTOGRAPHS]
    if given.images:
        pictures = [grey(io.imread(path))[:512, :512] for path in sorted(given.images.iterdir())]
        pictures = [exposure.rescale_intensity(each) for each in pictures if min(each.shape) >= 300]
    warm_up()
    return np.random.default_rng(given.seed), [pictures[n % len(pictures)] for n in range(given.count)]


def without_object(rng, made):
    """Return the scene's image with another photograph over the object."""
    low, high = made.truth.min((0, 1)).astype(int), made.truth.max((0, 1)).astype(int) + 1
    image, box = made.image.copy(), np.s_[low[0] : high[0], low[1] : high[1]]
    image[box] = transform.resize(photograph(rng.choice(["moon", "text", "grass", "brick"])), image.shape)[
        box
    ]
    return image


def summary(errors, limit=0.2):
    return (
        f"median error {np.median(errors):.3f} px, under {limit} px in {np.mean(np.less(errors, limit)):.0%}"
    )


def timed(function, *arguments, **options):
    start = time.perf_counter()
    return function(*arguments, **options), time.perf_counter() - start
