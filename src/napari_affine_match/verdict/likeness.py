"""How alike a fitted object and the template are: every measure that the verdict rests on."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

import numpy as np

from ..fit import Fit, placed
from ..image import Plane, blur
from ..model import Array, kernel
from .differences import differences
from .texture import texture_agreement

_SUPPORT_CELLS = (np.arange(16) + 0.5) / 16
_COARSE_SIDE = 16  # of the grid on which scores are taken: finer tells look-alikes apart, coarser cannot
_NEGLIGIBLE = 0.022  # of the contrast: a residual that resampling alone may leave


@dataclass(frozen=True, eq=False, kw_only=True)
class Likeness:
    """What is measured of a fit. A band is one octave of detail.

    Attributes
    ----------
    score, whole_score
        Whitened correlation on a coarse grid: without the cover, and over all that is in view.
    fine_score
        The local correlation of texture, averaged over the bands. Copies of one object have about the same.
    texture
        Its significance: each band's Fisher z times the root of its independent points, in quadrature.
    excess
        The log of the residual's smooth part over what white noise would have: 0 if only noise is left.
    hue
        The cosine of the angle between the two's colors.
    in_view, visible
        The shares of the template that are on the image's valid pixels, and also not covered.
    covered, unexplained, worst, swapped, flat_ink
        See ``Differences``.
    support
        A small map, over the template, of where the textures agree.
    """

    score: float
    whole_score: float = 0.0
    fine_score: float = 0.0
    texture: float = 0.0
    excess: float = 0.0
    hue: float = 1.0
    in_view: float = 1.0
    visible: float = 1.0
    covered: float = 0.0
    unexplained: float = 0.0
    worst: float = 0.0
    swapped: float = 0.0
    flat_ink: float = 0.0
    support: Array = field(default_factory=lambda: np.ones((len(_SUPPORT_CELLS),) * 2), repr=False)


def uncovered(fit: Fit) -> Array:
    """Return the (rows, cols) probability that each pixel is in view and not covered."""
    cover = differences(fit).cover
    return fit.residuals.seen if cover is None else fit.residuals.seen - cover


def measure(fit: Fit) -> Likeness:
    """Compare a fit's rectified object with its template."""
    grid, seen, colors, pictures = fit.grid, fit.residuals.seen, len(fit.residuals.gains), _pictures(fit)
    area, in_view = grid.area, min(float(seen.sum()) / grid.area, 1.0)
    shares = np.square(fit.compared.rendering.slopes).sum((0, 2)) + 1e-20 if colors > 1 else np.ones(1)
    pixels = fit.posterior.geometry.magnification(fit.pose) * grid.step**2
    coarse = max(math.sqrt(area) / _COARSE_SIDE, 1.0)

    stack = source = _weighted(pictures, seen * grid.trust)
    bands: list[Array] = []
    while True:
        step = stack.step[0]
        source = stack if step * 1.2 <= coarse else source
        last = area / step**2 < 2 * _COARSE_SIDE**2 or min(stack.shape) < 8
        if last or pixels * (2 * step) ** 2 > 1:  # a finer band holds only interpolation
            ours, theirs, weight = _unweighted(stack)
            each = [texture_agreement(ours[color], theirs[color], weight) for color in range(colors)]
            if not bands or area * in_view * min(step**-2, pixels) > 2 * _COARSE_SIDE**2:
                support = each[0].support
            bands.append(shares @ [(one.correlation, one.z, one.points) for one in each])
            bands[-1][2] *= min(pixels * step**2, 1)  # there are no more points than the image has pixels
        if last:
            break
        stack = stack.resampled((2 * step, 2 * step))
    correlations, z, points = np.transpose(bands) / shares.sum()

    whole_score, hue = score, _ = _coarse(source, coarse, colors)
    cover, *differing = differences(fit)
    if cover is not None:
        score, hue = max(
            _coarse(_weighted(pictures, (seen - cover) * grid.trust), coarse, colors), (score, hue)
        )
    covered, unexplained, worst, swapped, flat_ink = differing
    return Likeness(
        score=score,
        whole_score=whole_score,
        fine_score=float(correlations.mean()),
        texture=math.sqrt(np.square(np.maximum(z, 0)) @ points),
        excess=_excess(fit, pixels),
        hue=hue,
        in_view=in_view,
        visible=in_view * (1 - covered),
        covered=covered,
        unexplained=unexplained,
        worst=worst,
        swapped=swapped,
        flat_ink=flat_ink,
        support=support[np.ix_(*((_SUPPORT_CELLS * n).astype(int) for n in support.shape))],
    )


def _excess(fit: Fit, pixels: float) -> float:
    """A Gaussian of variance 2 passes ``1 / 8 pi`` of white noise.

    Noise is white only from one of the image's pixels to the next, so the Gaussian widens with those.
    """
    residual = fit.residuals.values[0] * fit.residuals.seen
    floor = (_NEGLIGIBLE * fit.residuals.gains[0]) ** 2 * fit.grid.contrast * residual.size + 1e-20
    variance = 2 / min(pixels, 1)
    smooth = blur(residual, variance, variance)
    white = np.vdot(residual, residual) / (8 * math.pi)
    return max(math.log((np.vdot(smooth, smooth) + floor) / (white + floor)), 0.0)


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


@kernel
def _products(stack: Array) -> Array:
    """Return the products of a weighted stack's whitened pictures.

    Differences between neighbors whiten a 1 / f^2 background, and less their mean they ignore shading.
    """
    count, height, width = stack.shape
    products, change = np.zeros((count - 1, count - 1)), np.ones(count)
    for down in range(2):
        sums = np.zeros((count, count))
        for y in range(height - down):
            for x in range(width - 1 + down):
                here, there = stack[-1, y, x], stack[-1, y + down, x + 1 - down]
                for j in range(count - 1):
                    change[j] = stack[j, y + down, x + 1 - down] / (there + 1e-6) - stack[j, y, x] / (
                        here + 1e-6
                    )
                for j in range(count):
                    for k in range(count):
                        sums[j, k] += (here * there) ** 2 * change[j] * change[k]
        for j in range(count - 1):
            for k in range(count - 1):
                products[j, k] += sums[j, k] - sums[j, -1] * sums[k, -1] / (sums[-1, -1] + 1e-12)
    return products


def _coarse(stack: Plane, step: float, colors: int) -> tuple[float, float]:
    """Return the correlation and the agreement in color."""
    products = _products((stack if step <= stack.step[0] else stack.resampled((step, step))).pixels)
    half = len(products) // 2
    own = products.diagonal()
    score = products.diagonal(half)[:colors].sum() / math.sqrt(
        max(own[:colors].sum() * own[half:][:colors].sum(), 1e-24)
    )
    expected, found = products[:colors, :half].ravel(), products[:colors, half:].ravel()
    hue = abs(expected @ found) / math.sqrt((expected @ expected) * (found @ found)) if found.any() else 1.0
    return min(max(float(score), 0.0), 1.0), float(hue)
