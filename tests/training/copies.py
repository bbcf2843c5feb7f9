"""The weights of "faint_copies": the rows of `match_all`, where no one copy is sure by itself."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage as ndi
from scipy.special import expit

from napari_affine_match import Options
from napari_affine_match.api.inputs import pair, prepare, read_image, read_template
from napari_affine_match.verdict import DECISIVE
from napari_affine_match.verdict.counting.every import among_others, one_fit_each
from napari_affine_match.verdict.weights import weighed

from ..benchmarks.scenes import rotation
from .intensity_scenes import Scene, absent_field, another, cut, drawing, matrix_of, noisy, place
from .pictures import picture
from .regression import Choice, fit_weights

__all__ = ["MAKERS", "answers", "fit", "observe"]


def faint_copies(rng, name):
    """From none to nine copies of a part of one picture, laid on another under strong noise."""
    shape, matrix = place(rng, picture(name), "rigid", largest=40)
    template, image, truths = cut(picture(name), matrix, shape), another(rng, name, (210, 210)), []
    for cell in rng.permutation(9)[: rng.choice([0, 0, 1, 3, 6, 9])]:
        center = 35 + 70 * np.array(divmod(cell, 3)) + rng.uniform(-5, 5, 2)
        truths.append(matrix_of(rotation(rng.uniform(0, 7)) * rng.uniform(0.85, 1.2), center, shape))
        copy = ndi.affine_transform(
            template, np.linalg.inv(truths[-1]), output_shape=image.shape, order=1, cval=np.nan
        )
        image = np.where(np.isnan(copy), image, copy)
    return Scene(
        noisy(rng, image, np.exp(rng.uniform(-1, 1.4) if truths else rng.uniform(-3, 1.4)) * template.std()),
        template,
        truths,
        True,
    )


MAKERS = {faint_copies: 3, drawing: 1, absent_field: 1}


class Observation(NamedTuple):
    """The fit of each object that a search found, and which of them are copies."""

    fits: list
    right: list


def observe(scene):
    source = read_image(scene.image)
    searcher = prepare(
        read_template(scene.template), source, Options(look_alikes=False, **scene.options)
    ).for_all
    findings = searcher.search(pair(source, searcher), source.whole, lambda _: None)
    fits = one_fit_each(searcher.verdict, findings, source.shape)
    fits = [] if any(found.odds > DECISIVE for found in fits) else fits
    return Observation(fits, [scene.is_right(searcher.geometry.matrix(found.pose)) for found in fits])


def fit(observations, start):
    choices = [
        Choice([{"faint_copies": features}], [right])
        for seen in observations
        for features, right in zip(among_others(seen.fits), seen.right, strict=True)
    ]
    return fit_weights(choices, {"faint_copies": start["faint_copies"]})


def answers(seen):
    return [
        (expit(weighed("faint_copies", features)), right)
        for features, right in zip(among_others(seen.fits), seen.right, strict=True)
    ]
