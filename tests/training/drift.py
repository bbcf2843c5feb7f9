"""The weights of "drift", from pairs of frames of one size."""

import numpy as np
from scipy.special import expit

from napari_affine_match.image import Source, without_camera
from napari_affine_match.verdict import drift_features, weighed

from .intensity_scenes import two_frames
from .regression import Choice, fit_weights

__all__ = ["MAKERS", "answers", "fit", "observe"]


def whole_frames(rng, name):
    return two_frames(rng, name, cropped=0)


MAKERS = {whole_frames: 10}


def observe(scene):
    """A shift is right if it is within half a pixel of the scene's."""
    image, template = (each.read(each.whole) for each in (Source([scene.image]), Source([scene.template])))
    if (scenes := without_camera(image, template, np.zeros(2, int))) is None:
        return Choice([], [])
    drift = scenes.drift()
    right = any(np.linalg.norm(truth[:2, 2] - drift.shift) < 0.5 for truth in scene.truths)
    return Choice([{"drift": drift_features(drift)}], [right])


def fit(observations, start):
    return fit_weights([seen for seen in observations if seen.right], {"drift": start["drift"]})


def answers(seen):
    return [(expit(weighed("drift", row["drift"])), seen.right[0]) for row in seen.candidates]
