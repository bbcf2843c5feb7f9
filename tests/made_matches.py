"""Poses, fields and matches built by hand, for tests that need no search."""

import numpy as np
from hypothesis import settings
from hypothesis import strategies as st
from scipy import ndimage

from napari_affine_match import Elastic, Match, Options, Pose, Template
from napari_affine_match.model.geometry import Geometry

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=60)


def poses(**fields):
    """A Hypothesis strategy."""
    center, scale = st.floats(-1e4, 1e4), st.floats(0.2, 5)
    affine = st.tuples(center, center), st.floats(-180, 180), st.tuples(scale, scale), st.floats(-70, 70)
    return st.builds(Pose, *affine, st.booleans(), **fields)


def differences(function, values, step=1e-6):
    """Central finite differences, with one row for each value."""
    return np.array(
        [(function(values + e) - function(values - e)) / (2 * step) for e in np.eye(len(values)) * step]
    )


def elastic(seed=0):
    """A field on a 40 x 56 template, drawn from its own prior."""
    field = Elastic(np.zeros((2, 5, 6)), (40, 56), 15.0, 12.0)
    return field.with_parameters(np.random.default_rng(seed).normal(0, field.prior_std))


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
