"""A close look at one match: its residuals, and the posterior around it as in the paper's Figure 1."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..execution import with_gains
from ..fit import Crop, Fit
from ..fit.structure import edge_pictures
from ..image import Source, parallel_map, single_threaded_blas
from ..model import PARAMETERS, Array, Pose, Progress, affine_penalty, data_term
from ..results import Match
from ..verdict import uncovered
from .inputs import pair, prepare, read_image

_CHI_95 = math.sqrt(-2 * math.log(0.05))  # the radius that holds 95% of a 2D standard normal
_NEAR = 5.0  # standard deviations each way
_WIDE_ROOM = 2.5  # how many times the template's size a wide surface may reach


@dataclass(frozen=True, eq=False)
class Surfaces:
    """The negative log posterior and its two terms over two parameters, with all else at the estimate.

    Attributes
    ----------
    names, axes
        The two parameters, and their values along the surfaces' first and second axes.
    data, prior, posterior
        In nats above each one's lowest value.
    estimate
        The match's own two values.
    ellipse
        (N, 2) points round the 95% region. Empty if either parameter is fixed or undetermined.
    """

    names: tuple[str, str]
    axes: tuple[Array, Array]
    data: Array
    prior: Array
    posterior: Array
    estimate: Array
    ellipse: Array


@dataclass(frozen=True, eq=False)
class Inspection:
    """What a match rests on. The four pictures cover the template's area, with NaN where there is no data.

    Attributes
    ----------
    template, rectified
        The template, and the object on its grid, with any channels last.
    residual
        The object less the fitted template, in the image's units, in the template's strongest color.
    visible
        The probability that each pixel shows the object. Like ``residual``, it is on the grid of the
        fit, which for a large template is coarser than the template's.
    compared
        For a match by structure, the template's edges and the object's, as RGB in which hue is direction.
        ``residual`` is then the length of their difference, and ``visible`` only what is in view. Else None.
    """

    match: Match
    template: Array
    rectified: Array
    residual: Array
    visible: Array
    compared: tuple[Array, Array] | None
    _source: Source = field(repr=False)
    _fit: Fit = field(repr=False)

    def grid_lines(self, count: int = 9) -> Array:
        """Return (lines, points, 2): a square grid on the template, as the deformation alone moves it."""
        found, shape = self.match, np.array(self.match.geometry.template_shape)
        down = np.stack(np.meshgrid(np.linspace(0, 1, count), np.linspace(0, 1, 65), indexing="ij"), -1)
        placed = found.map(np.concatenate([down, down[..., ::-1]]) * (shape - 1))
        return replace(found, pose=replace(found.pose, deformation=None)).unmap(placed)

    def surfaces(
        self,
        first: str = "scale_row",
        second: str = "scale_col",
        *,
        wide: bool = False,
        size: int = 31,
        progress: Progress = lambda _: None,
    ) -> Surfaces:
        """Compute Figure 1 for two of row, col, rotation, scale_row, scale_col and shear.

        They span a few standard deviations, or if ``wide``, the whole basin as in the paper, with ``size``
        points along each axis. ``progress`` is as in `match`.
        """
        if first == second or not {first, second} <= set(PARAMETERS):
            raise ValueError(
                f"Choose two different ones of {', '.join(PARAMETERS)}, not {first!r} and {second!r}."
            )
        found, chosen = self.match, [PARAMETERS.index(first), PARAMETERS.index(second)]
        estimate, covariance = found.pose.parameters[chosen], found.covariance[np.ix_(chosen, chosen)]
        widest, near = self._widest[chosen], _NEAR * np.sqrt(covariance.diagonal())
        known = (near > 0) & (near < widest)
        reach = np.where(known & (not wide), near, widest)
        down, across = np.linspace(estimate - reach, estimate + reach, size).T
        cost = self._data_term(wide or not known.all())

        def line(index: int) -> list[tuple[float, float]]:
            progress(index / size)
            values = np.tile(found.pose.parameters, (size, 1))
            values[:, chosen[0]], values[:, chosen[1]] = down[index], across
            poses = map(found.pose.with_parameters, values)
            return [(cost(at), affine_penalty(at.scale, at.shear, found.options.prior).value) for at in poses]

        with single_threaded_blas():
            data, prior = np.array(parallel_map(line, range(size))).transpose(2, 0, 1)
        ellipse = np.zeros((0, 2))
        if near.all() and not {first, second} & set(found.undetermined):
            variances, directions = np.linalg.eigh(covariance)
            turn = np.linspace(0, math.tau, 97)
            ellipse = np.c_[np.cos(turn), np.sin(turn)] * np.abs(variances) ** 0.5 @ directions.T
            ellipse = estimate + _CHI_95 * ellipse
        data, prior, posterior = (each - each.min() for each in (data, prior, data + prior))
        return Surfaces((first, second), (down, across), data, prior, posterior, estimate, ellipse)

    @cached_property
    def _widest(self) -> Array:
        """How far each parameter is varied, each way, in a wide surface."""
        pose, (low, high) = self.match.pose, self.match.geometry.bounds(self.match.pose)
        shear = min(45, 0.9 * (90 - abs(pose.shear)))
        return np.array([*(high - low) / 4, 180, *0.95 * np.array(pose.scale), shear])

    def _data_term(self, wide: bool) -> Callable[[Pose], float]:
        """Return equation (8) in nats, with the fit's weights, threshold and appearance."""
        fitted, geometry = self._fit, self.match.geometry
        crop, model, unit = fitted.compared.crop, fitted.residuals.patch - fitted.residuals.values, 1.0
        offsets, bend = fitted.grid.offsets, self.match.pose.deformation
        moved = 0.0 if bend is None else bend.displacement(offsets)  # the same at every pose

        def patch(crop: Crop, pose: Pose) -> Array:
            points = geometry.place(replace(pose, deformation=None), offsets) + moved
            return replace(fitted.compared, crop=crop).patch(points)[0]

        if wide:
            side = round(_WIDE_ROOM * max(geometry.template_shape))
            room = replace(geometry, template_shape=(side, side))
            crop = fitted.compared.appearance.read(self._source, fitted.grid, fitted.pose, room)
            # Each crop has its own zero and unit, which structure does not see.
            unit = 1.0 if self.compared else crop.plane.unit / fitted.compared.crop.plane.unit
            shift = unit * patch(crop, fitted.pose) - patch(fitted.compared.crop, fitted.pose)
            model = model + np.median(shift, (1, 2), keepdims=True)
        threshold, weight = fitted.residuals.threshold, fitted.residuals.weight
        nats = threshold**2 / (fitted.normal.variance * fitted.normal.area)
        return lambda pose: nats * data_term(unit * patch(crop, pose) - model, threshold, weight)


def inspect_match(
    found: Match, image: Any, *, image_mask: Any = None, channel_axis: int | None = None
) -> Inspection:
    """Look closely at a match, given the image that it was found in. Only the part round the object is read.

    ``image_mask`` is as it was for the search. The match remembers its channel axis and channel.
    """
    if channel_axis is None and found.searched and not (found.searched.rgb or found.searched.path):
        channel_axis = found.channel_axis  # RGB, with any alpha, and files say for themselves
    stored = read_image(image, image_mask, channel_axis)
    if stored.shape != tuple(found.image_shape):
        raise ValueError(
            f"image has shape {stored.shape}, but the match was found in one of {found.image_shape}."
        )
    spacings = found.geometry.image_spacing, found.geometry.template_spacing
    searcher = prepare(found.template, stored, found.options, *spacings)
    source, searcher = with_gains(pair(stored, searcher), searcher, found.channel_gains)
    rectified = found.rectify(stored.levels[0])
    if stored.channel_axis is not None:
        rectified = np.moveaxis(rectified, stored.channel_axis, 2)[..., : -1 if stored.alpha else None]
    # The pose is at its minimum already, so the steps only find the appearance again.
    steps = 0 if found.options.method == "simplex" else 6
    with single_threaded_blas():
        if found.appearance == "structure":
            fitted = searcher.structure.examiner.fitter.compared_at(source, found.pose)
            residual, visible = np.hypot(*fitted.residuals.values[:2]), fitted.residuals.seen
        else:
            sign = -1.0 if found.inverted else 1.0
            fitted = searcher.stages.examiner.fit(source, found.pose, sign, steps)
            residual = sign * fitted.compared.crop.plane.unit * fitted.residuals.values[0]
            visible = uncovered(fitted)
    return Inspection(
        found,
        found.template.mean,
        rectified,
        np.where(fitted.residuals.seen > 0, residual, np.nan),
        np.where(fitted.grid.support > 0, visible, np.nan),
        edge_pictures(fitted) if found.appearance == "structure" else None,
        source,
        fitted,
    )
