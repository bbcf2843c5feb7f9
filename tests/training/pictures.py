"""Pictures that a plain clone has: those that scikit-image bundles, and drawn imitations of microscopy."""

from functools import cache

import numpy as np
from scipy import ndimage as ndi
from scipy.spatial import cKDTree
from skimage import color, data, transform

SIDE = 448
FOLDS = 4
PHOTOGRAPHS = (
    "astronaut", "brick", "camera", "cell", "chelsea", "coffee", "coins", "gravel",
    "hubble_deep_field", "immunohistochemistry", "moon", "page", "retina", "rocket", "text",
)  # fmt: skip


def texture(rng, shape, sigma):
    field = ndi.gaussian_filter(rng.normal(size=shape), sigma, truncate=3)
    return field / field.std()


def smooth_field(rng, shape, length):
    """Like `texture`, but quick when the length is large."""
    coarse = rng.normal(size=[max(round(n / length / 2), 1) + 2 for n in shape])
    return ndi.zoom(coarse, np.divide(shape, coarse.shape), order=2)


def stretched(picture):
    low, high = np.percentile(picture, [0.1, 99.9])
    return np.clip((picture - low) / (high - low), 0, 1).astype(np.float32)


def blob(rng, radius, oval, lumpy, grain):
    """One cell: its opacity and its brightness, on a square with the cell at the middle."""
    rows, cols = np.indices((2 * int(2 * radius) + 1,) * 2) - int(2 * radius)
    z = (rows + 1j * cols) * np.exp(1j * rng.uniform(0, np.pi))
    z = z.real / oval**0.5 + 1j * z.imag * oval**0.5
    edge = 1 + sum(
        lumpy * rng.normal() / k * np.cos(k * np.angle(z) + rng.uniform(0, 7)) for k in (2, 3, 4, 5)
    )
    distance = np.abs(z) / (radius * edge)
    return (
        np.clip((1 - distance) * radius + 0.5, 0, 1),
        distance,
        1 + grain * texture(rng, z.shape, radius / 9),
    )


def cells(rng, shape, count, spacing=0.9):
    """A field of cells of one kind on a dark ground, their centers, and their typical radius."""
    radius, oval, lumpy = rng.uniform(7, 20), rng.uniform(1, 1.7), rng.uniform(0.02, 0.14)
    grain, rim, dome = rng.uniform(0.04, 0.3), rng.uniform(0, 1) * (rng.random() < 0.4), rng.uniform(0, 0.6)
    margin = int(4 * radius)
    field, centers = np.zeros(np.add(shape, 2 * margin)), np.zeros((0, 2), int)
    for center in rng.integers(0, shape, (count, 2)):
        if np.hypot(*(centers - center).T).min(initial=np.inf) < 2 * spacing * radius * oval**0.5:
            continue
        own = radius * np.exp(np.clip(rng.normal(0, 0.12), -0.3, 0.3))
        opacity, distance, grains = blob(rng, own, oval * np.exp(rng.normal(0, 0.1)), lumpy, grain)
        value = grains * (1 - dome * distance**2 + rim * distance**6 - rim / 2) * np.exp(rng.normal(0, 0.2))
        top, left = center + margin - len(opacity) // 2
        part = field[top : top + len(opacity), left : left + len(opacity)]
        part += opacity * (value - part)
        centers = np.vstack([centers, center])
    return ndi.gaussian_filter(field[margin:-margin, margin:-margin], 0.8), centers, radius * oval**0.5


def _nuclei(rng, shape):
    return cells(rng, shape, round(np.exp(rng.uniform(3.7, 6))))[0]


def _spots(rng, shape):
    sites = (rng.random(shape) < np.exp(rng.uniform(-6.7, -4.5))) * rng.lognormal(0, 0.6, shape)
    return ndi.gaussian_filter(sites, rng.uniform(1.2, 3))


def _filaments(rng, shape):
    field = np.zeros(shape)
    for _ in range(rng.integers(15, 90)):
        turns = rng.uniform(0, 7) + np.cumsum(rng.normal(0, 0.05, rng.integers(60, 500)))
        path = rng.uniform(0, shape) + np.cumsum(0.7 * np.c_[np.cos(turns), np.sin(turns)], 0)
        inside = path[((path >= 0) & (path < shape)).all(1)].astype(int)
        np.add.at(field, tuple(inside.T), rng.lognormal(0, 0.6))
    return ndi.gaussian_filter(field, rng.uniform(0.9, 2.5)) * np.exp(0.25 * texture(rng, shape, 3))


def _grains(rng, shape):
    seeds = rng.uniform(0, shape, (rng.integers(60, 700), 2))
    points = np.indices(shape) + 1.5 * np.array([texture(rng, shape, 6) for _ in range(2)])
    distances, nearest = cKDTree(seeds).query(points.reshape(2, -1).T, 2)
    walls = np.exp(-np.square(np.diff(distances)[:, 0] / rng.uniform(1.5, 4)))
    return (walls + rng.uniform(0, 0.4) * rng.normal(size=len(seeds))[nearest[:, 0]]).reshape(shape)


def _clouds(rng, shape):
    slope = rng.uniform(0, 0.8)
    return np.tanh(sum(texture(rng, shape, sigma) * (sigma / 12) ** slope for sigma in (1, 2.5, 6, 12)) / 2)


def _pores(rng, shape):
    """Dots of one size, evenly spread, so that any few of them are repeated somewhere."""
    apart = rng.uniform(8, 18)
    sites = rng.uniform(0, shape, (round(3 * np.prod(shape) / apart**2), 2))
    tree, kept = cKDTree(sites), np.ones(len(sites), bool)
    for index, near in enumerate(tree.query_ball_point(sites, apart)):
        kept[[other for other in near if other > index and kept[index]]] = False
    distance = cKDTree(sites[kept]).query(np.indices(shape).reshape(2, -1).T)[0].reshape(shape)
    ribs = np.exp(-np.square(4 * texture(rng, shape, 1.5 * apart))) * (rng.random() < 0.6)
    dots = np.tanh(np.maximum(distance / apart - rng.uniform(0.1, 0.2), 0) * rng.uniform(4, 9))
    return ndi.gaussian_filter(-np.maximum(dots, ribs) - 0.2 * ribs, 0.8)


def _phases(rng, shape):
    """Islands of one material in another, with bright rims."""
    depth = texture(rng, shape, rng.uniform(6, 16))
    depth = np.abs(depth) - rng.uniform(0.15, 0.4) if rng.random() < 0.6 else depth
    rims = rng.uniform(0, 1) * np.exp(-np.square(8 * depth))
    return ndi.gaussian_filter((depth < 0) + rims, 1) + rng.uniform(0.01, 0.08) * texture(rng, shape, 1.5)


DRAWN = {each.__name__[1:]: each for each in (_nuclei, _spots, _filaments, _grains, _clouds, _pores, _phases)}
NAMES = (*PHOTOGRAPHS, *(f"{kind} {number}" for kind in DRAWN for number in range(4)))


@cache
def picture(name):
    """A grey picture from 0 to 1, of at most SIDE x SIDE."""
    if name in PHOTOGRAPHS:
        image = getattr(data, name)()
        image = color.rgb2gray(image) if image.ndim == 3 else image / 255
        if min(image.shape) >= 2 * SIDE:
            image = transform.downscale_local_mean(image, 2)
        top, left = (max(0, (n - SIDE) // 2) for n in image.shape)
        return stretched(image[top : top + SIDE, left : left + SIDE])
    rng, shape = np.random.default_rng(NAMES.index(name)), (SIDE, SIDE)
    field = stretched(DRAWN[name.split()[0]](rng, shape))
    haze = rng.uniform(0, 0.04) * smooth_field(rng, shape, 40)
    grain = rng.uniform(0.005, 0.06) * np.sqrt(field + 0.1) * texture(rng, shape, 0.5)
    return stretched((field + haze + grain) * (1 if rng.random() < 0.75 else -1))


def one_scene(job):
    """Return the fold of a scene's picture, and what a search of it shows."""
    observe, maker, seed = job
    rng = np.random.default_rng(seed)
    number = rng.integers(len(NAMES))
    return number % FOLDS, observe(maker(rng, NAMES[number]))
