"""A layer with a negative scale shows its pixels' mirror image. The search looks for what is shown."""

from __future__ import annotations

from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from ...model import Elastic, Pose, Template, Wave
from ...results import Match
from .planes import LayerPlane


def flipped_axes(template: LayerPlane, image: LayerPlane) -> tuple[int, ...]:
    """Return the template's axes to reverse, to lie against the image's pixels as it does on screen."""
    on_screen = [plane.to_screen[np.ix_(plane.axes, plane.axes)] for plane in (image, template)]
    relative = np.linalg.solve(*on_screen)
    diagonal = np.diagonal(relative)
    if np.linalg.det(relative) < 0:
        return (int(np.argmin(diagonal)),)
    return (0, 1) if np.allclose(relative, -np.diag(np.abs(diagonal))) else ()


def flip(template: Any, axes: tuple[int, ...]) -> Any:
    """Reverse some axes of a template, an array, or None."""
    if template is None or not axes:
        return template
    if not isinstance(template, Template):
        return np.flip(np.asarray(template), axes)
    pictures = {name: flip(getattr(template, name), axes) for name in ("mean", "mask", "std", "original")}
    for name in ("examples", "counterexamples"):
        pictures[name] = tuple(flip(each, axes) for each in getattr(template, name))
    return replace(template, modes=flip(template.modes, tuple(axis + 1 for axis in axes)), **pictures)


def unflipped(found: Match, axes: tuple[int, ...]) -> Match:
    """Return the match of a flipped template as one of the template itself."""
    if not axes:
        return found
    pose, signs = found.pose, np.array([-1 if axis in axes else 1 for axis in (0, 1)])
    bend = pose.deformation
    if isinstance(bend, Wave):
        bend = replace(bend, center=tuple((signs * bend.center).tolist()))
    elif isinstance(bend, Elastic):  # the odd cosines change sign
        down, across = (sign ** np.arange(bend.coefficients.shape[n]) for n, sign in enumerate(signs, 1))
        bend = replace(bend, coefficients=bend.coefficients * np.outer(down, across))
    pose = replace(
        Pose.from_linear(pose.linear * signs, pose.center),
        deformation=bend,
        perspective=tuple((signs * pose.perspective + 0.0).tolist()),
    )
    return replace(found, pose=pose, template=_flipped_back(found.template, axes))


_flipped_back = lru_cache(maxsize=8)(flip)  # so that all matches still share one template
