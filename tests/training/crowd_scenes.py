"""Scenes that hold a kind of object or do not, for the weights of the search for a kind."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage as ndi
from scipy.spatial import cKDTree

from napari_affine_match import Template

from ..benchmarks.scenes import rotation
from .pictures import PHOTOGRAPHS, blob, picture, texture

SIDE = 224
REPEATING = ("brick", "coins", "grass", "gravel", "hubble_deep_field", "immunohistochemistry", "page", "text")
BLOBS = (
    "coins",
    "gravel",
    "hubble_deep_field",
    "immunohistochemistry",
    "nuclei",
    "spots",
    "grains",
)  # no mere clutter
SINGULAR = [name for name in PHOTOGRAPHS if name not in REPEATING]  # a crop of these has no kind


@dataclass(frozen=True)
class Scene:
    """`centers` are those of the objects of the template's kind, with this `radius` and these `boxes`."""

    image: np.ndarray
    template: object
    centers: np.ndarray = ()
    radius: float = 0.0
    boxes: np.ndarray = ()
    corrected: bool = False
    shows: str = "object"  # or the template is a cut of a "photograph" or a "texture"

    def crops(self, centers, boxes):
        """Return the pictures round some centers, with a margin, of those that lie inside the image."""
        return _crops(self.image, centers + 0.5, 0.65 * boxes + 1)


def _crops(image, middles, halves):
    ends = np.rint([middles - halves, middles + halves]).astype(int).swapaxes(0, 1)
    return tuple(
        image[a:c, b:d] for (a, b), (c, d) in ends if min(a, b, c - a - 8, d - b - 8, SIDE - c, SIDE - d) >= 0
    )


@dataclass(frozen=True)
class Specimen:
    """A kind of object, and the clutter and noise that it is seen in.

    One of little `level` shows only by its `bands` and its grain. `hues` are those of it and of two grounds.
    One in `relief` is lit from the side.
    """

    radius: float
    oval: float
    lumpy: float
    grain: float
    rim: float
    dome: float
    clutter: float
    noise: float
    blur: float
    sign: int
    stripes: float
    level: float
    bands: tuple
    hues: np.ndarray
    relief: bool

    @classmethod
    def random(cls, rng):
        banded, colored = rng.random(2) < (0.3, 0.35)
        return cls(
            radius=rng.uniform(7, 14),
            oval=rng.uniform(1, 1.7) if rng.random() < 0.7 else rng.uniform(2, 5),
            lumpy=rng.uniform(0.01, 0.2),
            grain=rng.uniform(0.02, 0.5),
            rim=rng.uniform(0, 1.5) * (rng.random() < 0.4),
            dome=rng.uniform(0, 0.8),
            clutter=np.exp(rng.uniform(np.log(0.02), np.log(0.6))),
            noise=np.exp(rng.uniform(np.log(0.01), np.log(0.6))),
            blur=rng.uniform(0.5, 1.5),
            stripes=rng.uniform(0.2, 0.8) * (rng.random() < (0.4 if banded else 0.1)),
            level=rng.uniform(0, 0.6) if banded else 1,
            bands=(rng.uniform(0.5, 1) * banded, rng.uniform(4, 10), rng.uniform(0, 7)),
            hues=1 + rng.normal(0, 0.35, (3, 3)) if colored else np.array([1, 1, 0]),
            relief=rng.random() < 0.08,
            sign=rng.choice([-1, 1]),
        )

    def field(self, rng, name, count, debris=0, alike=False):
        """A new field on a ground of a picture's detail, and each object's center and box.

        `debris` more objects are tried, of another kind that is smaller, fainter or opposite,
        or else is `alike` in size and contrast, and unlike in being hollow.
        """
        other = replace(Specimen.random(rng), radius=self.radius * rng.uniform(0.25, 0.9))
        faint = rng.uniform(-0.8, 0.4 if other.radius > self.radius / 2 else 1)
        if alike:
            other, faint = replace(other, radius=0.9 * self.radius, rim=1.8 * (self.rim < 0.5)), 0.7
        margin, spread = int(3 * self.radius * self.oval**0.5), rng.uniform(0.05, 0.2)
        objects, centers, boxes = np.zeros((SIDE + 4 * margin,) * 2), [], []
        taken, touching = np.zeros(objects.shape, bool), rng.uniform(0, 0.25)
        for index, center in enumerate(rng.integers(0, SIDE, (count + debris, 2))):
            own, gain = (self, 1) if index < count else (other, faint)
            radius = own.radius * np.exp(spread * np.clip(rng.normal(), -2.5, 2.5))
            oval = own.oval * np.exp(rng.normal(0, spread))
            opacity, distance, grains = blob(rng, radius, oval, own.lumpy, own.grain)
            top, left = center + 2 * margin - len(opacity) // 2
            box = np.s_[top : top + len(opacity), left : left + len(opacity)]
            if taken[box][opacity > 0.5].sum() > touching * opacity.sum():
                continue
            value = own.level * (1 - own.dome * distance**2 + own.rim * (distance**6 - 0.5))
            value = gain * grains * (value + own.bands[0] * np.cos(own.bands[1] * distance + own.bands[2]))
            objects[box] += opacity * (value * np.exp(rng.normal(0, 2 * spread)) - objects[box])
            taken[box] |= opacity > 0.5
            if index < count:
                centers.append(center)
                boxes.append(np.ptp(np.argwhere(opacity > 0.5), axis=0) + 1)
        name = rng.choice(SINGULAR) if name.split()[0] in BLOBS else name
        ground = np.pad(np.rot90(picture(name), rng.integers(4)), (0, SIDE), "symmetric")
        ground = ground[rng.integers(100) :, rng.integers(100) :][:SIDE, :SIDE]
        ground = ground - ndi.gaussian_filter(ground, 25, truncate=2)
        ground *= self.clutter / ground.std()
        stripes = self.stripes * texture(rng, (SIDE, SIDE), (self.radius / rng.uniform(2, 8), SIDE / 6))
        objects = self.sign * objects[2 * margin :, 2 * margin :][:SIDE, :SIDE]
        if self.relief:
            objects = ndi.gaussian_filter(objects, 1.5, order=(1, 0)) * self.radius / 2
        layers = ndi.gaussian_filter([objects, ground + stripes, ground.T / 2], self.blur, axes=(1, 2))
        image = np.tensordot(layers, self.hues, (0, 0))
        image += self.noise * texture(rng, image.shape, 0.7)
        return image, np.reshape(centers, (-1, 2)), np.reshape(boxes, (-1, 2))

    def boxed(self, rng, name, crowd=None):
        """A field of several objects, or of a `crowd` as `field` takes it, and examples boxed hastily."""
        crops = ()
        while not crops:
            counts = crowd or (round(np.exp(rng.uniform(2, 6))), _debris(rng))
            image, centers, boxes = self.field(rng, name, *counts)
            middles = centers + 0.5 + rng.normal(0, 0.05, boxes.shape) * boxes
            crops = _crops(image, middles, boxes * rng.uniform(0.55, 0.75, (len(boxes), 1)) + 1)
        crops = crops[: rng.choice([1, 1, 1, 2, 3, 6])]
        return Scene(image, Template(crops[0], examples=crops), centers, self.radius, boxes)


def _debris(rng):
    return rng.integers(100) * rng.integers(2)


def boxed_here(rng, name):
    return Specimen.random(rng).boxed(rng, name)


def corrected(rng, name):
    return replace(boxed_here(rng, name), corrected=True)


def one_of_two_kinds(rng, name):
    return replace(Specimen.random(rng).boxed(rng, name, (rng.integers(10, 30), 80, True)), corrected=True)


def faint(rng, name):
    """Many objects that hardly rise above the clutter or the noise."""
    clutter, noise = rng.permutation([rng.uniform(0.4, 0.9), rng.uniform(0.1, 0.5)])
    specimen = replace(Specimen.random(rng), clutter=clutter, noise=noise, oval=rng.uniform(1, 1.5), level=1)
    scene = specimen.boxed(rng, name, (rng.integers(60, 300),))
    return replace(scene, template=Template(scene.template.mean))


def packed(rng, name):
    """Cells that lie side by side and leave no ground, as in a colony or an epithelium."""
    radius, oval, angle = rng.uniform(10, 14), rng.uniform(1, 4.5), rng.uniform(0, np.pi)
    frame = rotation(angle) * 2 * radius * [oval**0.5, oval**-0.5]
    sites = np.indices((61, 61)) - 30 + np.array([1, 0])[:, None, None] * rng.random(61)
    sites = sites.reshape(2, -1).T + rng.normal(0, rng.uniform(0.03, 0.15), (61**2, 2))
    pixels = (np.indices((SIDE, SIDE)).reshape(2, -1).T - SIDE / 2) @ np.linalg.inv(frame).T
    distances, nearest = cKDTree(sites).query(pixels, 2, p=3)
    walls = np.exp(-np.square(np.diff(distances)[:, 0] / rng.uniform(0.15, 0.35))).reshape(SIDE, SIDE)
    image = walls * np.exp(rng.uniform(0.1, 0.6) * texture(rng, walls.shape, radius / 2))
    image = ndi.gaussian_filter(image, 0.8) + rng.uniform(0.01, 0.1) * texture(rng, walls.shape, 0.7)
    centers = sites[np.unique(nearest[:, 0])] @ frame.T + SIDE / 2
    boxes = np.tile(np.hypot(*frame.T) + 1, (len(centers), 1))
    scene = Scene(image * rng.choice([-1, 1]), None, rng.permutation(centers), radius, boxes)
    return replace(scene, template=Template(scene.crops(scene.centers, boxes)[0]))


def rare_kind(rng, name):
    """From one object to four, among others of another kind or among debris."""
    return Specimen.random(rng).boxed(rng, name, (rng.integers(1, 5), rng.integers(80), rng.random() < 0.5))


def boxed_elsewhere(rng, name, count=None):
    specimen = Specimen.random(rng)
    count = round(np.exp(rng.uniform(0, 6))) if count is None else count
    image, centers, _ = specimen.field(rng, name, count, _debris(rng))
    return Scene(image * rng.uniform(0.6, 1.6), specimen.boxed(rng, name).template, centers, specimen.radius)


def empty_field(rng, name):
    return boxed_elsewhere(rng, name, 0)


def object_in_a_photograph(rng, name):
    return Scene(
        picture(rng.choice(SINGULAR))[:SIDE, :SIDE] * 2, Specimen.random(rng).boxed(rng, name).template
    )


def _crop(rng, image):
    while True:
        shape = np.rint(np.exp(rng.uniform(3.1, 4.5) + rng.normal(0, 0.2, 2))).astype(int)
        top, left = rng.integers(0, image.shape - shape)
        if (crop := image[top : top + shape[0], left : left + shape[1]]).std() > 0.02:
            return crop


def crop_of_this_photograph(rng, name):
    image = picture(name if name in SINGULAR else rng.choice(SINGULAR))
    image = image[rng.integers(len(image) - SIDE) :][:SIDE]
    return Scene(image, _crop(rng, image), shows="photograph")


def crop_of_this_texture(rng, name):
    image = 0.15 * texture(rng, (rng.integers(180, 400),) * 2, np.exp(rng.uniform(0, 2)))
    return Scene(image, _crop(rng, image), shows="texture")


def crop_of_another(rng, name):
    """Of a photograph, or of a smooth texture."""
    other = picture(rng.choice([each for each in SINGULAR if each != name]))
    other = other if rng.random() < 0.7 else 0.15 * texture(rng, (160, 160), rng.uniform(1, 5))
    return Scene(picture(name)[:SIDE, :SIDE], _crop(rng, other), shows="photograph")


MAKERS = {
    boxed_here: 3,
    faint: 2,
    packed: 1,
    corrected: 1,
    one_of_two_kinds: 1,
    rare_kind: 2,
    boxed_elsewhere: 5,
    empty_field: 1,
    object_in_a_photograph: 1,
    crop_of_this_photograph: 2,
    crop_of_this_texture: 3,
    crop_of_another: 5,
}
"""How many scenes of each kind are in one round."""
