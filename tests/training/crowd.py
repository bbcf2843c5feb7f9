"""The weights of "object" and "kind": whether an image holds others of the template's kind."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from napari_affine_match import Options, Template
from napari_affine_match.api.inputs import pair, prepare, read_image, read_template
from napari_affine_match.search.kind.findings import searched
from napari_affine_match.verdict import CrowdFeatures

from .crowd_scenes import MAKERS
from .regression import Choice, fit_weights

__all__ = ["MAKERS", "answers", "fit", "observe"]

AGAIN = 2  # more times that an object boxed in the image counts: to miss its whole kind is the worse error
LEAST = dict.fromkeys(("outline", "evenness", "typical", "lead", "crowd_lead", "examples"), 0)


class Observation(NamedTuple):
    """What a search measured; whether its template shows an object; whether its peaks are of that kind."""

    features: CrowdFeatures
    is_object: bool
    right: bool


def observe(scene):
    """The peaks are of the kind if the example was boxed among others. Otherwise the best has to be right."""
    source = read_image(scene.image)
    searcher = prepare(read_template(scene.template), source, Options())
    seen, crowd = searched(pair(source, searcher), source.whole, searcher.kind, 1.0, lambda: None)
    best = seen.table.to_pixels(crowd.placed[np.isfinite(crowd.odds)][:1, :2])
    misses = np.linalg.norm(np.reshape(scene.centers, (-1, 1, 2)) - best, axis=2)
    right = (misses < scene.radius).any() or (crowd.features.cut_from_here and len(misses) > 1)
    return Observation(crowd.features, isinstance(scene.template, Template), bool(right))


def fit(observations, start):
    objects = [Choice([seen.features.by_question()], [seen.is_object]) for seen in observations]
    objects += [
        each
        for each, seen in zip(objects, observations, strict=True)
        if seen.features.cut_from_here and seen.is_object
    ] * AGAIN
    kinds = [
        Choice([seen.features.by_question()], [seen.right])
        for seen in observations
        if not seen.features.cut_from_here
    ]
    return {
        name: fit_weights(choices, {name: start[name]}, LEAST, ("sliding",))[name]
        for name, choices in (("object", objects), ("kind", kinds))
    }


def answers(seen):
    return [(expit(seen.features.odds), seen.right)]
