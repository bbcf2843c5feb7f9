"""How alike a fitted object and the template are, at each size of detail."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

import numpy as np

from ..fit import Fit, placed
from ..image import Plane
from ..model import Array, principal_scales
from .texture import texture_agreement

_SUPPORT_CELLS = (np.arange(16) + 0.5) / 16
_COARSE_SIDE = 16  # of the grid on which look-alikes are compared: finer tells them apart, coarser cannot
_FEWEST_POINTS = 100  # in a band; the coarse comparison covers the rest
_EXACT = 3.5  # a z beyond this is out of a coincidence's reach, and counts three times
_FINEST_BAND = 0.3  # image pixels in one of a band's; a finer band holds only interpolation


@dataclass(frozen=True, eq=False)
class Likeness:
    """What the verdict rests on. A band is one octave of detail.

    Attributes
    ----------
    score, whole
        Whitened correlation on the coarse grid: over the visible part, and over all that is in view.
    shape
        The Fisher z of texture on the coarse grid.
    detail
        The significance of texture: each band's z times the root of its independent points, in quadrature.
    closeness
        The correlation of texture, averaged over the bands. Copies of one object have about the same.
    hue
        The cosine of the angle between the two's colors.
    stretch, zoom
        The logs of the ratio of the principal scales, and of their geometric mean.
    in_view, visible
        The shares of the template that are on the image's valid pixels, and also uncovered.
    support
        A small map, over the template, of where the textures agree.
    """

    score: float
    whole: float
    shape: float
    detail: float
    closeness: float
    hue: float
    stretch: float
    zoom: float
    in_view: float
    visible: float
    support: Array = field(repr=False)


def uncovered(fit: Fit) -> Array:
    """Return the (rows, cols) probability that each pixel is in view and shows the object."""
    return fit.residuals.seen * fit.residuals.visibility.uncovered(
        fit.residuals.gains[0] ** 2 * fit.grid.contrast
    )


def measure(fit: Fit) -> Likeness:
    """Compare a fit's rectified object with its template."""
    grid, colors, visible, pictures = fit.grid, len(fit.residuals.gains), uncovered(fit), _pictures(fit)
    area, seen = float(grid.support.sum()), float(fit.residuals.seen.sum())
    shares = np.square(fit.compared.rendering.slopes).sum((0, 2)) + 1e-20 if colors > 1 else np.ones(1)
    pixels = abs(np.linalg.det(fit.posterior.geometry.linear(fit.pose))) * grid.step**2
    coarse = max(math.sqrt(area) / _COARSE_SIDE, 1.0)

    stack = source = _weighted(pictures, fit.residuals.seen * grid.trust)
    points, bands, support = [], [], fit.residuals.seen
    while True:
        step = stack.step[0]
        source = stack if step * 1.2 <= coarse else source
        last = area / (2 * step) ** 2 < _FEWEST_POINTS or min(stack.shape) < 8
        if last or pixels * step**2 > _FINEST_BAND:
            ours, theirs, weight = _unweighted(stack)
            each = [texture_agreement(ours[color], theirs[color], weight) for color in range(colors)]
            points.append(seen * min(step**-2, pixels) + 1e-6)
            bands.append(shares @ [one[:4] for one in each] / shares.sum())
            bands[-1][3] *= min(pixels * step**2, 1)  # there are no more points than the image has pixels
            support = each[0].support if len(bands) == 1 or points[-1] > 2 * _COARSE_SIDE**2 else support
        if last:
            break
        stack = stack.resampled((2 * step, 2 * step))
    correlations, fisher, z, counts = np.transpose(bands)

    whole, hue = score, _ = _coarse(source, coarse, colors)
    if visible.sum() < 0.97 * seen:
        score, hue = max(_coarse(_weighted(pictures, visible * grid.trust), coarse, colors), (whole, hue))
    large, small = principal_scales(fit.pose.linear)
    return Likeness(
        score=score,
        whole=whole,
        shape=float(np.interp(-2 * math.log(_COARSE_SIDE), -np.log(points), fisher)),
        detail=math.sqrt((np.maximum(z, 0) + 2 * np.maximum(z - _EXACT, 0)) ** 2 @ counts),
        stretch=math.log(large / small),
        zoom=math.log(large * small) / 2,
        closeness=float(correlations.mean()),
        hue=hue,
        in_view=min(seen / area, 1.0),
        support=support[np.ix_(*((_SUPPORT_CELLS * n).astype(int) for n in support.shape))],
        visible=min(float(visible.sum()) / area, 1.0),
    )


def _pictures(fit: Fit) -> Array:
    """Return all the template's colors, then all the object's."""
    grid, colors, ours, theirs = (
        fit.grid,
        len(fit.residuals.gains),
        fit.compared.rendering.reference,
        fit.residuals.patch,
    )
    if len(fit.modes):
        change = (fit.modes - fit.compared.rendering.coefficients).astype(np.float32)
        ours = ours + np.tensordot(change, fit.compared.rendering.modes, 1).reshape(ours.shape)
    if len(grid.pixels) == colors:
        return np.concatenate([ours, theirs])
    # Colors that the template lacks are not fitted, but must be absent from the object too.
    others = fit.compared.patch(placed(fit.posterior.geometry, grid, fit.pose), slice(colors, None))[0]
    return np.concatenate([ours, grid.pixels[colors:], theirs, others])


def _weighted(pictures: Array, weight: Array) -> Plane:
    """Stack pictures so that resampling them mixes in nothing of what has no weight."""
    return Plane(np.concatenate([pictures * weight, weight[None]]))


def _unweighted(stack: Plane) -> tuple[Array, Array, Array]:
    pictures, half = stack.pixels[:-1] / (stack.pixels[-1] + np.float32(1e-6)), len(stack.pixels) // 2
    return pictures[:half], pictures[half:], stack.pixels[-1]


def _coarse(stack: Plane, step: float, colors: int) -> tuple[float, float]:
    """Return the correlation and the agreement in color.

    Differences between neighbors whiten a 1 / f^2 background, and less their mean they ignore shading.
    """
    *pair, weight = _unweighted(stack if step <= stack.step[0] else stack.resampled((step, step)))
    planes, parts = np.concatenate(pair, dtype=float), []
    for ahead, behind in (np.s_[1:, :], np.s_[:-1, :]), (np.s_[:, 1:], np.s_[:, :-1]):
        root = (weight[ahead] * weight[behind]).ravel()
        change = (planes[:, *ahead] - planes[:, *behind]).reshape(len(planes), -1)
        parts.append((change - (change @ root**2 / (root @ root + 1e-12))[:, None]) * root)
    detail, half = np.hstack(parts), len(planes) // 2
    products = detail @ detail.T
    own = products.diagonal()
    score = products.diagonal(half)[:colors].sum() / math.sqrt(
        own[:colors].sum() * own[half:][:colors].sum() + 1e-24
    )
    expected, found = products[:colors, :half].ravel(), products[:colors, half:].ravel()
    hue = abs(expected @ found) / math.sqrt((expected @ expected) * (found @ found)) if found.any() else 1.0
    return min(max(float(score), 0.0), 1.0), float(hue)
