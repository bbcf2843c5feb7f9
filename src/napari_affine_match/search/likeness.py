"""How alike a fitted object and the template are, at each size of detail."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ..model.types import Array
from .agreement import PAD, WORK_ROWS, agreement, flatten
from .fit import Fit
from .plane import Plane

_COARSE_SIDE = 16  # of the grid on which look-alikes are compared: finer tells them apart, coarser cannot
_FEWEST_POINTS = 100  # in a band; the coarse comparison covers the rest


@dataclass(frozen=True)
class Likeness:
    """What the verdict rests on.

    Attributes
    ----------
    score, whole
        Whitened correlation on a coarse grid: over the visible part, and over all that is in view.
    hue
        The cosine of the angle between the two's colors.
    features
        About how many independent coarse details the template has.
    bands
        For each octave of detail, finest first: its points, and local correlation's mean Fisher z.
    in_view, visible
        The shares of the template that are on the image's valid pixels, and also uncovered.
    """

    score: float
    whole: float
    hue: float
    features: float
    bands: tuple[tuple[float, float], ...]
    in_view: float
    visible: float


def uncovered(fit: Fit) -> Array:
    """Return the (rows, cols) probability that each pixel is in view and shows the object."""
    return fit.seen * fit.visibility.uncovered(fit.gains[0] ** 2 * fit.grid.contrast)


def measure(fit: Fit) -> Likeness:
    """Compare a fit's rectified object with its template."""
    grid, colors, visible = fit.grid, len(fit.gains), uncovered(fit)
    ours, theirs = fit.appearance.reference, fit.patch
    if len(fit.modes):
        change = (fit.modes - fit.appearance.coefficients).astype(np.float32)
        ours = ours + np.tensordot(change, fit.appearance.modes, 1).reshape(ours.shape)
    if len(grid.pixels) > colors:  # colors that the template lacks must be absent from the object too
        points = fit.prepared.geometry.place(fit.pose, grid.offsets)
        others = fit.crop.patch(grid, points, slice(colors, None))[0] * np.float32(fit.sign)
        ours, theirs = np.concatenate([ours, grid.pixels[colors:]]), np.concatenate([theirs, others])
    area = float(grid.support.sum())
    weights = np.array([fit.seen * grid.trust, visible * grid.trust])
    total = len(ours)
    stack = Plane(np.concatenate([np.concatenate([ours, theirs]) * weights[0], weights[:1]]))
    shares = np.square(fit.appearance.slopes).sum((0, 2)) + 1e-20
    pixels = abs(np.linalg.det(fit.prepared.geometry.linear(fit.pose))) * grid.step**2
    in_view = float(fit.seen.sum()) / area

    bands, coarse, source = [], max(math.sqrt(area) / _COARSE_SIDE, 1.0), stack
    while True:
        step = stack.step[0]
        source = stack if step * 1.2 <= coarse else source
        if pixels * step**2 > 0.3:  # a finer band holds only interpolation
            flat = flatten(_unweighted(stack.pixels))
            work, stride = np.zeros((WORK_ROWS, flat.shape[1]), np.float32), stack.shape[1] + PAD
            each = [
                agreement(flat[k], flat[total + k], flat[-1], flat[-1], stride, work) for k in range(colors)
            ]
            bands.append((area * in_view * min(step**-2, pixels), float(shares @ each / shares.sum())))
        if area / (2 * step) ** 2 < _FEWEST_POINTS or min(stack.shape) < 8:
            break
        stack = stack.resampled((2 * step, 2 * step))

    whole, hue, features = _coarse(source, coarse, colors)
    score = whole
    if visible.sum() < 0.97 * fit.seen.sum():
        clear = Plane(np.concatenate([np.concatenate([ours, theirs]) * weights[1], weights[1:]]))
        score, hue, _ = _coarse(clear, coarse, colors)
    return Likeness(score, whole, hue, features, tuple(bands), in_view, float(visible.sum()) / area)


def _unweighted(stack: Array) -> Array:
    """Divide weighted planes by their weight, which is the last plane and stays."""
    return np.concatenate([stack[:-1] / (stack[-1:] + np.float32(1e-6)), stack[-1:]])


def _coarse(stack: Plane, step: float, colors: int) -> tuple[float, float, float]:
    """Return the correlation, the agreement in color, and the number of details.

    Differences between neighbors whiten a 1 / f^2 background, and less their mean they ignore shading.
    """
    planes = _unweighted((stack if step <= stack.step[0] else stack.resampled((step, step))).pixels).astype(
        float
    )
    parts = []
    for ahead, behind in ((planes[:, 1:], planes[:, :-1]), (planes[:, :, 1:], planes[:, :, :-1])):
        weight, change = (
            (ahead[-1] * behind[-1]).ravel(),
            (ahead[:-1] - behind[:-1]).reshape(len(planes) - 1, -1),
        )
        parts.append((change - (change @ weight / (weight.sum() + 1e-9))[:, None]) * np.sqrt(weight))
    ours, theirs = np.split(np.hstack(parts), 2)
    score = np.vdot(ours[:colors], theirs[:colors]) / (
        np.linalg.norm(ours[:colors]) * np.linalg.norm(theirs[:colors]) + 1e-12
    )
    expected, found = ours @ ours[0], theirs @ ours[0]
    hue = abs(expected @ found) / (np.linalg.norm(expected) * np.linalg.norm(found)) if found.any() else 1.0
    energy = np.square(ours).sum(0)
    return min(max(float(score), 0.0), 1.0), float(hue), float(energy.sum() ** 2 / (energy @ energy + 1e-30))
