"""The verdict for a learned template whose instances differ too much for the general one.

Detail (first and second derivatives) is taken to be normal about zero in background, and about the
template with its modes in the object, with a variance that changes freely from place to place. The log
likelihood ratio is then the mean log of the local detail's energy over the local residual's. Clutter
that shares only a strong outline gains little, because most places gain nothing.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ..fit import Fit
from ..image import Grid, Pyramid, TemplatePlanes, blur, gradient, sample_under
from ..model import CANDIDATE, Array, Geometry, Pose, principal_scales

_SIDE = 25  # of the grid: instances of a class share little finer detail
_BATCH = 256  # poses at a time, which bounds memory
_MODE_PRIOR = 0.2  # a mode's precision, as a share of the mean's: lower lets clutter borrow the modes
_LOOSE = 0.6  # a class whose instances are expected to reach this ratio is left to the general verdict
_LEAST_SHARE = 0.3  # and so is one whose modes hold less of its variance, which is then mostly noise
_LEAST_PROMISE = 28.0  # and one so plain that this ratio, times its details, would not beat clutter

# A logistic regression on faces in clutter.
_BASE, _PER_DETAIL = 10.2, 0.25
_PER_SMALL = 8.0  # for each factor e by which the object has fewer pixels than the grid
_PER_STRETCH = 10.0  # for each squared log of stretch, which clutter needs and objects seldom have
_PER_HIDDEN = 15.0


@dataclass(frozen=True, eq=False)
class Kind:
    """A learned template on a small grid.

    Attributes
    ----------
    basis
        (1 + modes, details, points): the detail of the mean, then of each mode.
    support, precision
        (points,): the mask, and that over the variance between instances.
    details
        About how many independent details the mean has.
    loose
        Whether this verdict suits the class better than the general one.
    """

    geometry: Geometry
    grid: Grid
    basis: Array
    support: Array
    precision: Array
    details: float
    loose: bool


def loose_kind(template: TemplatePlanes) -> Kind | None:
    """Return the model of a template that is learned from instances that differ greatly, or else None."""
    if template.variance is None or len(template.modes) < 2:
        return None
    kind = _kind(template)
    return kind if kind.loose else None


def learned_evidence(pyramid: Pyramid, kind: Kind, candidates: Array) -> Array:
    """Return the log of how much likelier each candidate is to be an instance than background."""
    ratio, in_view = np.zeros((2, len(candidates)))
    large, small = principal_scales(candidates["linear"] * kind.grid.plane.step)
    for start in range(0, len(candidates), _BATCH):
        batch = slice(start, start + _BATCH)
        patches, seen = sample_under(pyramid, kind.grid, candidates[batch])
        seen = seen.reshape(len(seen), -1)
        ratio[batch], in_view[batch] = (
            _ratio(kind, patches[0], seen),
            seen @ kind.support / kind.support.sum(),
        )
    shortfall = -np.log(np.minimum(large, 1) * np.minimum(small, 1))
    stretch = np.log(np.divide(*principal_scales(candidates["linear"] / kind.geometry.pixel_ratio)))
    return (
        _BASE
        - math.log(len(kind.basis))
        + _PER_DETAIL * kind.details * ratio
        - _PER_SMALL * shortfall
        - _PER_STRETCH * stretch**2
        - _PER_HIDDEN * (1 - in_view)
    )


def evidence_of(kind: Kind, fit: Fit, pose: Pose) -> float:
    """Return ``learned_evidence`` at a pose near a fit's, from the pixels that the fit has read."""
    candidate = np.zeros(1, CANDIDATE)
    candidate["linear"], candidate["center"], candidate["sign"] = (
        fit.posterior.geometry.linear(pose),
        pose.center,
        fit.compared.sign,
    )
    plane = fit.compared.crop.plane.first_channel()
    return float(learned_evidence(Pyramid(lambda _: plane), kind, candidate)[0])


def _kind(template: TemplatePlanes) -> Kind:
    length = max(math.sqrt(template.area) / _SIDE, *template.geometry.template_spacing)
    grid = template.leading.on_grid(template.step(length))
    assert grid.variance is not None
    support, variance = grid.support.ravel(), blur(grid.variance, 2.0, 2.0).ravel()
    precision = support / (0.05 + variance / (np.average(variance, weights=support) + 1e-20))
    basis = _detail(np.concatenate([grid.pixels, grid.modes[:, 0]]))
    energy = _locally(np.square(basis).sum(1), grid.shape)
    # The modes hold only part of the variation, and the rest is taken to be like them.
    share = np.square(grid.modes[:, 0]).sum(0).ravel() @ support / (variance @ support + 1e-20)
    expected = np.average(
        np.log1p(energy[0] * min(share, 1) / (energy[1:].sum(0) + 1e-20)), weights=precision**0.5
    )
    spectrum = np.abs(np.fft.fft2((basis[0] * precision**0.25).reshape(-1, *grid.shape))) ** 2
    spectrum = blur(np.fft.fftshift(spectrum.sum(0) / (spectrum.max() + 1e-30)).astype(np.float32), 1.0, 1.0)
    details = float(spectrum.sum() ** 2 / (np.square(spectrum).sum() + 1e-30) * support.mean())
    loose = bool(share > _LEAST_SHARE and expected < _LOOSE and expected * details > _LEAST_PROMISE)
    return Kind(template.geometry, grid, basis, support, precision.astype(np.float32), details, loose)


def _ratio(kind: Kind, patches: Array, seen: Array) -> Array:
    """Return the mean log of each patch's local energy over that of what the template leaves of it."""
    detail, basis = _detail(patches), kind.basis.reshape(len(kind.basis), -1)
    weighted = (kind.basis * kind.precision).reshape(basis.shape)
    gram = (weighted @ basis.T).astype(float)
    gram += np.diag(np.r_[0, np.full(len(gram) - 1, _MODE_PRIOR * gram[0, 0])] + 1e-20)
    amounts = detail.reshape(len(detail), -1) @ (np.linalg.solve(gram, weighted).T.astype(np.float32))
    residual = detail - (amounts * (amounts[:, :1] > 0) @ basis).reshape(detail.shape)
    before, after = (_locally(np.square(each).sum(1), kind.grid.shape) + 1e-10 for each in (detail, residual))
    weight = np.sqrt(kind.precision * kind.support)
    return (np.log(before / after) * seen) @ weight / weight.sum()


def _detail(planes: Array) -> Array:
    """Return (planes, 5, points): both first derivatives, then the second ones, weighted to count alike."""
    down, across = gradient(planes)
    bends = [2 * gradient(down, 0), 2 * gradient(across, 1), 8**0.5 * gradient(down, 1)]
    return np.stack([down, across, *bends], 1).reshape(len(planes), 5, -1)


def _locally(values: Array, shape: tuple[int, int]) -> Array:
    return blur(values.reshape(-1, *shape), 1.0, 1.0).reshape(values.shape)
