"""The weights of the rows of `match_all`, each of which is weighed beside the others."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import ndimage as ndi
from scipy.special import expit

from napari_affine_match import Options
from napari_affine_match.api.inputs import pair, prepare, read_image, read_template
from napari_affine_match.verdict.counting.every import among_copies, one_fit_each, strongest

from ..benchmarks.scenes import rotation
from .intensity_scenes import (
    Scene,
    _changed,
    _polygon,
    absent_field,
    another,
    cut,
    drawing,
    matrix_of,
    noisy,
    only_noise,
    place,
)
from .pictures import picture, texture
from .regression import Choice, fit_weights

__all__ = ["MAKERS", "answers", "fit", "observe"]


class Heap(Scene):
    """A scene whose objects overlap."""


def _laid(part, pose, shape):
    return ndi.affine_transform(part, np.linalg.inv(pose), output_shape=shape, order=1, cval=np.nan)


def copies(rng, name, changed=False):
    """From none to nine copies of a part of one picture, laid on another beside other parts, under noise."""
    shape, matrix = place(rng, picture(name), "rigid", largest=56 if changed else 40)
    template, image, truths = cut(picture(name), matrix, shape), another(rng, name, (210, 210)), []
    count, others = rng.choice([0, 1, 3, 6, 9, 9]), rng.choice([0, 9])
    for index, cell in enumerate(rng.permutation(9)[: count + others]):
        center = 35 + 70 * np.array(divmod(cell, 3)) + rng.uniform(-5, 5, 2)
        pose = matrix_of(rotation(rng.uniform(0, 7)) * rng.uniform(0.85, 1.2), center, shape)
        truths += [pose] if index < count else []
        part = template if index < count else another(rng, name, shape)
        laid = _laid(_changed(rng, part, 2 * max(shape)) if changed else part, pose, image.shape)
        image = np.where(np.isnan(laid), image, laid)
    noise = np.exp(rng.uniform(-4, -1) if changed else rng.uniform(-0.5, 1.5))
    image = ndi.gaussian_filter(image, rng.choice([0, 0, 1.2]))
    return Scene(noisy(rng, image, noise * template.std()), template, truths, True)


def changed_copies(rng, name):
    return copies(rng, name, changed=True)


def only_itself(rng, name):
    """A cut of a picture or of a smooth texture, whose other places are a little like it."""
    image = texture(rng, (200, 200), rng.uniform(1, 7)) if rng.random() < 0.5 else picture(name)[:200, :200]
    shape, matrix = place(rng, image, "translation", largest=64)
    return Scene(image, cut(image, matrix, shape), [matrix], True)


def heap(rng, name):
    """Flat parts that overlap, as a back light shows them. Some are of another shape."""
    own, other = (_polygon(rng, sides, 70, False) for sides in rng.permutation([6, 8, 10])[:2])
    image, truths = np.zeros((220, 220)), []
    for index in range(rng.integers(3, 8)):
        pose = matrix_of(rotation(rng.uniform(0, 7)), rng.uniform(40, 180, 2), own.shape)
        truths += [pose] if index % 3 < 2 else []
        image = np.fmax(image, _laid(own if index % 3 < 2 else other, pose, image.shape))
    return Heap(noisy(rng, image, np.exp(rng.uniform(-6, -3))), own, truths, True)


MAKERS = {copies: 3, changed_copies: 2, only_itself: 2, heap: 1, drawing: 4, absent_field: 1, only_noise: 1}


class Observation(NamedTuple):
    """The fit of each object that a search found, and which of them are copies."""

    fits: list
    right: list
    overlapping: bool


def observe(scene):
    source = read_image(scene.image)
    searcher = prepare(
        read_template(scene.template), source, Options(look_alikes=False, **scene.options)
    ).for_all
    findings = searcher.search(pair(source, searcher), source.whole, lambda _: None)
    fits = one_fit_each(searcher.verdict, findings, source.shape)
    return Observation(
        fits,
        [scene.is_right(searcher.geometry.matrix(found.pose)) for found in fits],
        isinstance(scene, Heap),
    )


def fit(observations, start):
    """Heaps show only what is "overlapped", which is asked only of the fits that fail alone."""
    choices = {}
    for seen in observations:
        for name, features in among_copies(seen.fits).items():
            rows = zip(pd.DataFrame(features).to_dict("records"), seen.fits, seen.right, strict=True)
            choices.setdefault(name, []).extend(
                Choice([{name: row}], [right])
                for row, found, right in rows
                if (found.odds < 0 if name == "overlapped" else not seen.overlapping)
            )
    return {name: fit_weights(own, {name: start[name]})[name] for name, own in choices.items()}


def answers(seen):
    return list(zip(expit(strongest(among_copies(seen.fits))), seen.right, strict=True))
