"""The weights of "learned": one unseen member of a class that was learned from examples, in clutter."""

from functools import cache

import numpy as np
from skimage import data

from napari_affine_match import Template, learn_template
from napari_affine_match.verdict.hypotheses import features

from ..benchmarks.bent_scenes import in_clutter
from .crowd_scenes import Specimen
from .intensity import FALLING, LEAST, _choice, answers, observe
from .intensity_scenes import Scene, matrix_of
from .pictures import picture
from .regression import fit_weights

__all__ = ["MAKERS", "answers", "fit", "observe"]


@cache
def _faces(count):
    return learn_template(data.lfw_subset()[100 - count : 100], aligned=True)


def face(rng, name):
    """A face, or in one scene of four something else. The first of each are left for the tests."""
    present, template = rng.random() < 0.75, _faces(20)
    shown = data.lfw_subset()[rng.integers(56, 80) if present else rng.integers(130, 200)]
    image, pose = in_clutter(rng, picture("coffee" if name == "astronaut" else name), shown)
    return _scene(image, template, [matrix_of(pose.linear, pose.center, (25, 25))] * present)


@cache
def _cells(seed):
    rng = np.random.default_rng(seed)
    specimen, crops = Specimen.random(rng), []
    while len(crops) < 3:
        crops += specimen.boxed(rng, "moon").template.examples
    return specimen, learn_template(crops)


def cell(rng, name):
    specimen, template = _cells(rng.integers(12))
    image, centers, _ = specimen.field(rng, name, rng.choice([0, 2, 3, 4]))
    return _scene(image, template, [matrix_of(np.eye(2), center, template.mean.shape) for center in centers])


def _scene(image, template: Template, truths):
    return Scene(image, template, truths, by_center=True, look_alike=True)


MAKERS = {face: 3, cell: 1}


def fit(observations, start):
    choices = []
    for seen in observations:
        rows = [
            features(found, 1.0, seen.verdict.log_prior(found.pose, seen.shape)) for found in seen.findings
        ]
        choices.append(_choice(seen, rows, seen.right))
    return fit_weights(choices, {"learned": start["learned"]}, LEAST, FALLING)
