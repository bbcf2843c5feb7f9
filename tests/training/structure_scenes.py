"""Scenes with known answers, from which the weights for "another modality" are fitted.

The makers are like those of `intensity_scenes`. Nearly half of the scenes lack the template. None is a
drawing among its likes, since those are of one modality, and so are judged by intensity.
"""

import numpy as np
from scipy import ndimage as ndi
from scipy.spatial import cKDTree
from scipy.special import expit
from skimage import color, data

from ..benchmarks.scenes import corners, random_linear, rotation
from ..benchmarks.unlike_scenes import edge_filter, tone_curve
from .intensity_scenes import Scene, absent_field, another, cut, matrix_of, noisy
from .pictures import picture, smooth_field, stretched, texture


def _two_views(rng, name):
    """Two channels of a color picture, two stains of the tissue, or else the one picture twice."""
    if name not in ("astronaut", "chelsea", "coffee", "immunohistochemistry", "rocket") or rng.random() < 0.5:
        return picture(name), picture(name)
    photograph = getattr(data, name)()[:448, :448]
    planes = (
        color.rgb2hed(photograph)[..., ::2] if name == "immunohistochemistry" else color.rgb2lab(photograph)
    )
    return tuple(stretched(planes[..., k]) for k in rng.permutation(planes.shape[2])[:2])


def _two_stains(rng, shape=(384, 384)):
    """Cells under two of three stains: of the nucleus, of fibers in the cytoplasm, and of specks in it."""
    radius = rng.uniform(5, 13)
    sites = rng.uniform(0, shape, (round(np.prod(shape) / radius**2 / rng.uniform(15, 60)), 2))
    tree, bend = cKDTree(sites), np.array([smooth_field(rng, shape, radius) for _ in range(4)])

    def nearest(wobble):
        distances, owners = tree.query((np.indices(shape) + radius * wobble).reshape(2, -1).T, 2)
        return distances.T.reshape(2, *shape) / radius, owners[:, 0].reshape(shape)

    def each(owners, spread):
        return rng.lognormal(0, spread, len(sites))[owners]

    def grain(strength):
        return np.exp(strength * texture(rng, shape, rng.uniform(0.8, 2.5)))

    (inner, _), owners = nearest(0.15 * bend[:2])
    nucleus = expit((each(owners, 0.15) - inner) * radius / rng.uniform(0.5, 2))
    (outer, second), cells = nearest(0.15 * bend[:2] + rng.uniform(0.2, 0.6) * bend[2:])
    body = expit(4 * (rng.uniform(1.6, 3.5) * each(cells, 0.2) - outer)) * np.tanh(3 * (second - outer) + 0.3)
    stains = [
        nucleus * each(owners, 0.3) * grain(0.15),
        body * each(cells, 0.3) * grain(rng.uniform(0.1, 0.5)) * (1 - rng.uniform(0.1, 0.8) * nucleus),
        body * each(cells, 0.4) * grain(rng.uniform(0.5, 1)) * (1 - rng.uniform(0.3, 1) * nucleus),
    ]
    return [stretched(ndi.gaussian_filter(stains[k], 0.8)) for k in rng.permutation(3)[:2]]


def _modality(rng, image, other):
    """The specimen as another method shows it: only in places, among things that the first does not show."""
    kind = rng.integers(4)
    image = (tone_curve, edge_filter)[kind](rng, image) if kind < 2 else image * (-1) ** kind
    if rng.random() < 0.4:
        image = image.mean() + (image - image.mean()) * np.clip(
            smooth_field(rng, image.shape, 25) + 0.7, 0, 1
        )
    detail = [np.abs(np.diff(ndi.gaussian_filter(each, 1.5))).mean() for each in (image, other)]
    # With its own tones and little clutter, intensity would have found it.
    image = image + other * detail[0] / detail[1] * np.exp(rng.uniform(0 if kind == 2 else -2, 0.7))
    return ndi.gaussian_filter(image, rng.uniform(0.3, 1.8))


def _place(rng, image, rows):
    """A template's shape and pose in the first rows: the most detailed of a few, as a user would take."""
    detail, places = np.abs(image - ndi.gaussian_filter(image, 6)), []
    while len(places) < 3:
        side, aspect = np.exp(rng.uniform(np.log(40), np.log(170))), np.exp(rng.normal(0, 0.2))
        shape = round(side * aspect**0.5), round(side / aspect**0.5)
        linear = rotation(rng.uniform(0, 7)) @ np.diag(
            np.exp(rng.uniform(-0.45, 0.45) + rng.normal(0, 0.03, 2))
        )
        linear = random_linear(rng) if rng.random() < 0.15 else linear
        matrix = matrix_of(linear, rng.uniform(0, (rows, image.shape[1])), shape)
        box = corners(matrix, shape).astype(int)
        if box.min() >= 0 and (box < (rows, image.shape[1])).all():
            (top, left), (bottom, right) = box.min(0), box.max(0)
            places.append((detail[top:bottom, left:right].mean(), shape, matrix))
    return max(places, key=lambda place: place[0])[1:]


def other_modality(rng, name, present=True, stained=False):
    """A part of one picture of a specimen, sought in an unlike one, which may be a little bent."""
    first, second = _two_stains(rng) if stained else _two_views(rng, name)
    if not stained:
        second = _modality(rng, second, another(rng, name, second.shape)[::-1])
    if rng.random() < 0.5:
        first, second = second, first
    shape, matrix = _place(rng, first, len(first) if present else len(first) * 0.55)
    template = cut(first, matrix, shape)
    if not present:  # the rest of the same specimen, or another one. Parts of the grass are cloned
        rest = second[int(corners(matrix, shape)[:, 0].max()) :]
        second = rest if rng.random() < 0.6 and name != "grass" else another(rng, name, (448, 448))
    elif rng.random() < 0.4:
        size = np.sqrt(np.linalg.det(matrix) * np.prod(shape))
        bend = (
            np.array([smooth_field(rng, second.shape, size / 2) for _ in range(2)])
            * size
            * rng.uniform(0, 0.02)
        )
        second = ndi.map_coordinates(second, np.indices(second.shape) + bend, order=1, mode="nearest")
    if present and rng.random() < 0.2:  # cut by the image's edge
        rows = corners(matrix, shape)[:, 0]
        second = second[: int(rows.max() - rng.uniform(0, 0.35) * np.ptp(rows))]
    image, template = (
        noisy(rng, each, each.std() * np.exp(rng.uniform(-4.5, -1))) for each in (second, template)
    )
    return Scene(image, template, [matrix] * present)


def absent_modality(rng, name):
    return other_modality(rng, name, present=False)


def other_stain(rng, name):
    return other_modality(rng, name, present=rng.random() < 0.75, stained=True)


def no_room(rng, name):
    """An upright part that nearly fills the image, so that there is no other pose to compare with."""
    first, second = _two_views(rng, name)
    second, side = _modality(rng, second, another(rng, name, second.shape)[::-1]), rng.integers(40, 150)
    (top, left), present = rng.integers(0, np.array(first.shape) - side - 8), rng.random() < 0.5
    image = (second if present else another(rng, name, second.shape))[top:, left:][: side + 8, : side + 8]
    template = first[top + 4 :, left + 4 :][:side, :side]
    image, template = (
        noisy(rng, each, each.std() * np.exp(rng.uniform(-3, 0))) for each in (image, template)
    )
    truth = np.array([[1, 0, 4], [0, 1, 4], [0, 0, 1]])
    return Scene(image, template, [truth] * present, options={"model": "translation"})


MAKERS = {other_modality: 6, other_stain: 2, absent_modality: 2, absent_field: 4, no_room: 1}
"""Each maker, and how many of its scenes go into a round."""
