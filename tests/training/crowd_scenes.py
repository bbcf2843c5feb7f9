"""Scenes that hold a kind of object or do not, from which the weights for "object" and "kind" are fitted."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage as ndi

from napari_affine_match import Template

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
    """`centers` are those of the objects of the template's kind, which are `radius` across."""

    image: np.ndarray
    template: object
    centers: np.ndarray = ()
    radius: float = 0.0


@dataclass(frozen=True)
class Specimen:
    """A kind of object, and the clutter and noise that it is seen in."""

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

    @classmethod
    def random(cls, rng):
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
            sign=rng.choice([-1, 1]),
        )

    def field(self, rng, name, count):
        """A new field on a ground of a picture's detail, and each object's center and box."""
        margin = int(3 * self.radius * self.oval**0.5)
        objects, centers, boxes = np.zeros((SIDE + 4 * margin,) * 2), [], []
        taken = np.zeros(objects.shape, bool)
        for center in rng.integers(0, SIDE, (count, 2)):
            radius = self.radius * np.exp(np.clip(rng.normal(0, 0.12), -0.3, 0.3))
            opacity, distance, grains = blob(rng, radius, self.oval, self.lumpy, self.grain)
            top, left = center + 2 * margin - len(opacity) // 2
            box = np.s_[top : top + len(opacity), left : left + len(opacity)]
            if taken[box][opacity > 0.5].mean() > 0.1:
                continue
            value = grains * (1 - self.dome * distance**2 + self.rim * (distance**6 - 0.5))
            objects[box] += opacity * (value * np.exp(rng.normal(0, 0.2)) - objects[box])
            taken[box] |= opacity > 0.5
            centers.append(center)
            boxes.append(np.ptp(np.argwhere(opacity > 0.5), axis=0) + 1)
        name = rng.choice(SINGULAR) if name.split()[0] in BLOBS else name
        ground = np.pad(np.rot90(picture(name), rng.integers(4)), (0, SIDE), "symmetric")
        ground = ground[rng.integers(100) :, rng.integers(100) :][:SIDE, :SIDE]
        ground = ground - ndi.gaussian_filter(ground, 25, truncate=2)
        image = (
            self.sign * objects[2 * margin :, 2 * margin :][:SIDE, :SIDE]
            + self.clutter * ground / ground.std()
        )
        image = ndi.gaussian_filter(image, self.blur) + self.noise * texture(rng, image.shape, 0.7)
        return image, np.reshape(centers, (-1, 2)), np.reshape(boxes, (-1, 2))

    def boxed(self, rng, name):
        """A field of several objects, and one example or a few, boxed hastily."""
        crops = []
        while not crops:
            image, centers, boxes = self.field(rng, name, round(np.exp(rng.uniform(2, 6))))
            middles = centers + 0.5 + rng.normal(0, 0.05, boxes.shape) * boxes
            halves = boxes * rng.uniform(0.55, 0.75, (len(boxes), 1)) + 1
            ends = np.rint([middles - halves, middles + halves]).astype(int).swapaxes(0, 1)
            crops = [image[a:c, b:d] for (a, b), (c, d) in ends if min(a, b) >= 0 and max(c, d) <= SIDE]
        crops = crops[: rng.choice([1, 1, 1, 2, 3, 6])]
        return image, centers, Template(crops[0], examples=tuple(crops))


def boxed_here(rng, name):
    specimen = Specimen.random(rng)
    image, centers, template = specimen.boxed(rng, name)
    return Scene(image, template, centers, specimen.radius)


def boxed_elsewhere(rng, name, count=None):
    specimen = Specimen.random(rng)
    count = round(np.exp(rng.uniform(0, 6))) if count is None else count
    image, centers, _ = specimen.field(rng, name, count)
    return Scene(image * rng.uniform(0.6, 1.6), specimen.boxed(rng, name)[2], centers, specimen.radius)


def empty_field(rng, name):
    return boxed_elsewhere(rng, name, 0)


def object_in_a_photograph(rng, name):
    return Scene(picture(rng.choice(SINGULAR))[:SIDE, :SIDE] * 2, Specimen.random(rng).boxed(rng, name)[2])


def _crop(rng, image):
    while True:
        shape = np.rint(rng.uniform(24, 90) * np.exp(rng.normal(0, 0.2, 2))).astype(int)
        top, left = rng.integers(0, image.shape - shape)
        if (crop := image[top : top + shape[0], left : left + shape[1]]).std() > 0.02:
            return crop


def crop_of_this_photograph(rng, name):
    """Rare, because what is boxed to find all of it is nearly always an object."""
    image = picture(name if name in SINGULAR else rng.choice(SINGULAR))
    image = image[rng.integers(len(image) - SIDE) :][:SIDE]
    return Scene(image, _crop(rng, image))


def crop_of_another(rng, name):
    """Of a photograph, or of a smooth texture."""
    other = picture(rng.choice([each for each in SINGULAR if each != name]))
    other = other if rng.random() < 0.7 else 0.15 * texture(rng, (160, 160), rng.uniform(1, 5))
    return Scene(picture(name)[:SIDE, :SIDE], _crop(rng, other))


MAKERS = {
    boxed_here: 8,
    boxed_elsewhere: 5,
    empty_field: 1,
    object_in_a_photograph: 1,
    crop_of_this_photograph: 1,
    crop_of_another: 3,
}
"""How many scenes of each kind are in one round."""
