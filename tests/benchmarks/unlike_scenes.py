"""Pairs with exact truth: one picture, and what another modality might make of it."""

import zlib

import numpy as np
from scipy import ndimage as ndi
from scipy.interpolate import CubicSpline

from .scenes import Scene, place, sources


def ranks(picture):
    """Each pixel's rank, from 0 to 1, so that a curve's turns fall where the picture has values."""
    shares = np.linspace(0, 1, 33)
    return (np.interp(picture, np.quantile(picture, shares) + 1e-9 * shares, shares) + picture) / 2


def tone_curve(rng, picture):
    """A smooth curve that turns round one to three times."""
    turns = rng.integers(1, 4)
    knots = np.linspace(0, 1, turns + 2) + np.r_[0, rng.uniform(-0.08, 0.08, turns), 0]
    levels = (np.arange(turns + 2) + rng.integers(2)) % 2 + rng.uniform(-0.25, 0.25, turns + 2)
    return CubicSpline(knots, levels, bc_type="natural")(ranks(picture))


def edge_filter(rng, picture):
    """Gradient magnitude, as dark field shows; the Laplacian, as phase contrast; or a slope, as DIC."""
    sigma, angle = rng.uniform(0.8, 1.8), rng.uniform(0, 2 * np.pi)
    down, across = (ndi.gaussian_filter(picture, sigma, order) for order in ((1, 0), (0, 1)))
    kind = rng.integers(4)
    if kind < 2:
        return np.hypot(down, across) ** rng.uniform(0.5, 1)
    return (
        ndi.gaussian_laplace(picture, sigma) if kind == 2 else np.cos(angle) * down + np.sin(angle) * across
    )


def either(rng, picture):
    return (tone_curve, edge_filter)[rng.integers(2)](rng, picture)


def blurred(rng, picture):
    return ndi.gaussian_filter(either(rng, picture), rng.uniform(1, 2.5))


def noisy(rng, picture):
    changed = either(rng, picture)
    return changed + rng.normal(0, rng.uniform(0.2, 0.6) * changed.std(), changed.shape)


FAMILIES = {"tone curve": tone_curve, "edge filter": edge_filter, "blurred": blurred, "noisy": noisy}


def unlike(family, count, seed=0, folder=None):
    """Templates cut from a picture at any affine pose, to be sought in that picture after a change."""
    images, rng = sources(folder), np.random.default_rng([seed, zlib.crc32(family.encode())])
    for number in range(count):
        name = rng.choice(list(images))
        if (placed := place(rng, images[name], "clean")) is not None:
            pictures = FAMILIES[family](rng, images[name]), placed[0]
            image, template = (each + rng.normal(0, 0.02 * each.std(), each.shape) for each in pictures)
            yield Scene(f"{family}-{number}-{name}", np.float32(image), np.float32(template), placed[1])
