"""Matches built by hand at a known pose, for tests that need no search."""

import numpy as np
from scipy import ndimage

from napari_affine_match import Match, Options, Template
from napari_affine_match.model.geometry import Geometry


def texture(shape, seed=0, blur=2.0):
    """Smooth noise from 0 to 1, blurred along the first two axes."""
    values = ndimage.gaussian_filter(np.random.default_rng(seed).random(shape), blur, axes=(0, 1))
    return (values - values.min()) / np.ptp(values)


def made_match(pose, template=None, image_shape=(160, 180), **fields):
    if not isinstance(template, Template):
        template = Template(texture((40, 56)) if template is None else template)
    defaults = {
        "geometry": Geometry(template.mean.shape[:2]),
        "options": Options(),
        "covariance": np.diag([0.01, 0.04, 0.09, 1e-6, 4e-6, 0.25]),
        "probability": 0.99,
        "score": 0.9,
        "visible_fraction": 1.0,
        "ambiguous": False,
    }
    return Match(pose=pose, template=template, image_shape=image_shape, **defaults | fields)
