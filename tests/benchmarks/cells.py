"""Made movies of cells that crawl, crowd and change their shape and texture, under three microscopes."""

import numpy as np
from scipy import ndimage

KINDS = ("fluorescence", "phase contrast", "DIC")


def crawling(count, radius, rng, frames=30, side=256, pace=0.25, lasting=0.85):
    """Return each frame's optical thickness, and each cell's (frames, 4) center, height and width.

    ``pace`` is a step in radii. Outlines are renewed within about five frames, and ``lasting`` is the
    correlation of a cell's texture from one frame to the next.
    """
    grid = np.indices((side, side))

    def drifted(old, new, kept=0.85):
        return kept * old + np.sqrt(1 - kept**2) * new

    def texture():
        field = ndimage.gaussian_filter(rng.normal(size=(count, 96, 96)), (0, 1.5, 1.5))
        return field / field.std()

    places = rng.uniform(1.5 * radius, side - 1.5 * radius, (count, 2))
    speeds, lobes, inner = rng.normal(size=(count, 2)), rng.normal(size=(count, 4, 2)), texture()
    sizes, heights = radius * rng.uniform(0.8, 1.2, count), rng.uniform(0.6, 1.2, count)
    movie, truth = [], np.full((count, frames, 4), np.nan)
    for frame in range(-10, frames):
        speeds, lobes = (
            drifted(speeds, rng.normal(size=speeds.shape)),
            drifted(lobes, rng.normal(size=lobes.shape)),
        )
        places += pace * radius * (0.5 * speeds + 0.5 * rng.normal(size=speeds.shape))
        apart = places[:, None] - places
        distance = np.hypot(*apart.T)[..., None] + 1e-9
        places += 0.4 * (apart / distance * np.maximum(1.9 * radius - distance, 0)).sum(1)
        if frame < 0:
            continue
        inner, depths, values = drifted(inner, texture(), lasting), [], []
        for place, size, lobe, own in zip(places, sizes, lobes, inner, strict=True):
            down, across = np.float32(grid - place[:, None, None])
            angle = np.arctan2(down, across)
            waves = sum(
                a * np.cos(k * angle) / k + b * np.sin(k * angle) / k
                for k, (a, b) in enumerate(lobe.tolist(), 2)
            )
            depths.append(1 - np.hypot(down, across) / (size * np.exp(0.3 * waves)))
            values.append(own[np.int32(down + 48) % 96, np.int32(across + 48) % 96])
        owner, (second, first) = np.argmax(depths, 0), np.maximum(np.sort(depths, 0)[-2:], 0)
        grain = np.take_along_axis(np.array(values), owner[None], 0)[0]
        movie.append(heights[owner] * np.tanh(4 * (first - second)) * (1 + 0.2 * grain))
        for cell in range(count):
            inside = np.argwhere((owner == cell) & (first > 0))
            if len(inside) > 0.5 * np.pi * sizes[cell] ** 2:
                truth[cell, frame] = *inside.mean(0), *np.ptp(inside, axis=0)
    return np.array(movie), truth


def seen_by(kind, thickness, rng):
    """Return the movie that one kind of microscope records, with debris on the glass and noise."""
    sharp = ndimage.gaussian_filter(thickness, (0, 0.8, 0.8))
    if kind == "phase contrast":
        sharp = 2 * (ndimage.gaussian_filter(thickness, (0, 4, 4)) - sharp)
    elif kind == "DIC":
        sharp = 3 * (np.gradient(sharp, axis=1) + np.gradient(sharp, axis=2))
    debris = 0.3 * ndimage.gaussian_filter(rng.normal(size=sharp.shape[1:]), 2)
    return np.float32(sharp + debris + rng.normal(0, 0.06, sharp.shape))
