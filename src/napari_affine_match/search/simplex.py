"""The paper's own search (section 4): exhaustive translation, then Nelder and Mead's simplex.

It minimizes equation (10) on raw intensities, in the paper's order ``S R U``. It is a reference: it
needs the object to be about upright, and as bright as the template.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from ..fit import Posterior
from ..image import Source, parallel_map, sample, spline_coefficients, split_alpha
from ..model import Array, Pair, Pose, Progress, Template, Tick, Wave, affine_penalty, data_term, smooth_huber
from ..verdict import Examiner, Finding

MAX_PIXELS = 4096 * 4096
"""The largest image that the simplex method searches."""

_ROUGH_POINTS, _FINE_POINTS = 400, 10_000  # template pixels summed over while searching, and at the end
_STARTS = 10  # translations tried together: more survives a larger turn, in more time
_HUBER_WIDTH = 0.3  # tau, in standard deviations of the template, when it is not given
_IMPOSSIBLE = 1e300  # SciPy subtracts costs, so not infinity
_WAVE_WORTH = 0.9  # a wave is reported if it lowers the objective to this share


def simplex_search(
    source: Source, template: Template, examiner: Examiner, most: int, progress: Progress
) -> list[Finding]:
    """Return the best pose or, if ``most`` is over 1, poses from worse starts until none is new."""
    if (pixels := math.prod(source.shape)) > MAX_PIXELS:
        raise ValueError(
            f"image has {pixels:,} pixels, but the simplex limit is {MAX_PIXELS:,}. "
            "Crop it, or use method='pyramid'."
        )
    options, geometry = examiner.verdict.options, examiner.posterior.geometry
    whole = _Objective.of(source, template, replace(examiner.posterior, motion=options.limits))
    fine, rough = whole.thinned(_FINE_POINTS), whole.thinned(_ROUGH_POINTS)
    # A turn moves the edge too far for a fine texture to match, but not the middle.
    middle = whole.middle(_ROUGH_POINTS)
    findings, taken = list[Finding](), list[Pair]()
    apart = min(geometry.template_shape) / 4

    def polished(guess: _Guess) -> Finding:
        cost, guess = fine.minimum(guess, 0.1, partial(progress, 0.8))
        if options.deformation == "wave":
            wave = np.repeat([0, options.prior.wavenumber_std / 2, 0], 2)
            start = guess._replace(values=np.r_[guess.values, wave])
            bent_cost, bent = fine.minimum(start, 0.3, partial(progress, 0.9))
            guess = bent if bent_cost < _WAVE_WORTH * cost else guess
        return examiner.examine(source, guess.pose, steps=0)

    for mirrored in (False, True)[: 1 + options.allow_mirror]:
        upright, tick = options.motion.nearest(Pose(mirrored=mirrored)), partial(progress, 0.3)
        by_middle = (middle.minimum(start, 0.5, tick)[1] for start in middle.translations(upright, tick))
        starts = chain.from_iterable(zip(rough.translations(upright, tick), by_middle, strict=False))
        while batch := list(islice(starts, _STARTS)):
            minima = [rough.minimum(start, 1.0, tick) for start in batch]
            if most == 1:
                findings.append(polished(min(minima, key=lambda minimum: minimum[0])[1]))
                break
            count = len(taken)
            for _, guess in sorted(minima, key=lambda minimum: minimum[0]):
                if all(math.dist(guess.pose.center, center) > apart for center in taken):
                    findings.append(polished(guess))
                    if findings[-1].odds > 0:
                        taken.append(findings[-1].pose.center)
            if len(taken) == count:
                break
    return findings


class _Guess(NamedTuple):
    """The paper's parameters: translation, rotation, scales and shear, then any wave's."""

    values: Array
    mirrored: bool

    @property
    def pose(self) -> Pose:
        x, y, rotation, scale_x, scale_y, shear = self.values[:6].tolist()
        wave = Wave.of(self.values[6:]) if len(self.values) > 6 else None
        pose = Pose.from_paper((x, y), rotation, (scale_x, scale_y), shear)
        return replace(pose, mirrored=self.mirrored, deformation=wave)


@dataclass(frozen=True, eq=False)
class _Objective:
    """Equation (10), with all intensities in units of ``tau``."""

    posterior: Posterior
    image: Array  # (channels, rows, cols). Zero, which is its median, wherever it has no data
    coefficients: Array  # of its spline
    offsets: Array  # (2, N): the template's pixels
    values: Array  # (channels, N)
    weight: float = 1.0  # how many template pixels each of those stands for

    @classmethod
    def of(cls, source: Source, template: Template, posterior: Posterior) -> _Objective:
        raw, opaque = np.asarray(source.levels[0]), np.array(True)
        raw = raw[None] if source.channel_axis is None else np.moveaxis(raw, source.channel_axis, 0)
        raw, opaque = split_alpha(raw) if source.alpha else (raw, opaque)
        valid = np.isfinite(raw).all(0) & opaque & (source.mask is None or np.asarray(source.mask, bool))
        image, mean = (
            np.where(valid, raw.astype(float), np.nan).transpose(1, 2, 0),
            np.atleast_3d(template.mean),
        )
        if image.shape[2] != mean.shape[2]:
            image, mean = _grey(image), _grey(mean)
        inside = np.isfinite(mean).all(2)
        middle = np.median(image[valid], 0) if valid.any() else 0.0
        threshold = posterior.huber_threshold or _HUBER_WIDTH * mean[inside].std(0, dtype=float).max()
        planes = np.nan_to_num(np.moveaxis((image - middle) / threshold, 2, 0))
        planes = planes.clip(-1e12, 1e12).astype(np.float32, order="C")
        offsets = (np.argwhere(inside) - posterior.geometry.middle).T
        values = ((mean[inside] - middle) / threshold).T.astype(np.float32)
        return cls(posterior, planes, spline_coefficients(planes, (0.0, 0.0)), offsets, values)

    def thinned(self, most: int) -> _Objective:
        """Return the same sum over at most this many template pixels, scattered evenly."""
        count = self.values.shape[1]
        if count <= most:
            return self
        kept = np.sort(np.random.default_rng(0).choice(count, most, replace=False))
        return replace(self, offsets=self.offsets[:, kept], values=self.values[:, kept], weight=count / most)

    def middle(self, most: int) -> _Objective:
        """Return the sum over only this many template pixels, those nearest its center."""
        kept = np.sort(np.argsort(np.hypot(*self.offsets), kind="stable")[:most])
        return replace(self, offsets=self.offsets[:, kept], values=self.values[:, kept])

    def translations(self, pose: Pose, tick: Tick) -> Iterator[_Guess]:
        """Yield the pose at each local minimum of (8) over all whole-pixel translations, best first."""
        from scipy.ndimage import minimum_filter

        shifts = np.round(self.posterior.geometry.linear(pose) @ self.offsets).astype(int)
        reach, (rows, cols) = int(np.abs(shifts).max()), self.image.shape[1:]
        padded = np.pad(self.image, [(0, 0), (reach, reach), (reach, reach)])

        def band(top: int) -> Array:
            tick()
            total = np.zeros((min(64, rows - top), cols), np.float32)
            corners = np.add(shifts.T, (reach + top, reach)).tolist()
            for (row, col), value in zip(corners, self.values.T, strict=True):
                window = padded[:, row : row + len(total), col : col + cols]
                total += smooth_huber(window - value[:, None, None], 1.0).sum(0)
            return total

        cost = np.vstack(parallel_map(band, range(0, rows, 64)))
        minima = np.argwhere(cost == minimum_filter(cost, max(reach // 3, 3)))
        upright = replace(pose, mirrored=False)
        for center in minima[np.argsort(cost[tuple(minima.T)], kind="stable")]:
            yield _Guess(np.hstack([*upright.shifted(center).to_paper()]), pose.mirrored)

    def minimum(self, start: _Guess, reach: float, tick: Tick) -> tuple[float, _Guess]:
        """Run the simplex, twice since it can collapse early. ``reach`` scales its first steps."""
        from scipy.linalg import block_diag
        from scipy.optimize import minimize

        posterior, size = self.posterior, max(self.posterior.geometry.template_shape)
        steps = posterior.motion.basis[:6] * np.array([0.04 * size, 0.04 * size, 8, 0.1, 0.1, 6])[:, None]
        if len(start.values) > 6:
            wave_steps = [posterior.prior.amplitude_std, posterior.prior.wavenumber_std, size / 2]
            steps = block_diag(steps, np.diag(np.repeat(wave_steps, 2)))

        def cost(vector: Array) -> float:
            tick()
            return self.cost(_Guess(start.values + steps @ vector, start.mirrored))

        vector, ends = np.zeros(steps.shape[1]), {"xatol": 0.03 * reach, "fatol": math.inf, "adaptive": True}
        for _ in range(2):
            corners = vector + reach * np.eye(len(vector) + 1, len(vector))
            result = minimize(cost, vector, method="Nelder-Mead", options=ends | {"initial_simplex": corners})
            vector = result.x
        return float(result.fun), _Guess(start.values + steps @ vector, start.mirrored)

    def cost(self, guess: _Guess) -> float:
        """Equation (10). Off the image, the template meets background, so leaving gains it nothing."""
        geometry, prior = self.posterior.geometry, self.posterior.prior
        _, _, _, scale_x, scale_y, shear = guess.values[:6].tolist()
        if min(scale_x, scale_y) <= 0 or abs(shear) >= 90:
            return _IMPOSSIBLE
        pose = self.posterior.motion.nearest(guess.pose)
        total = affine_penalty((scale_y, scale_x), shear, prior).value
        if isinstance(pose.deformation, Wave):
            if pose.deformation.folds(geometry.linear(pose)):
                return _IMPOSSIBLE
            total += pose.deformation.penalty(prior).value
        points = geometry.place(pose, self.offsets)
        half = np.array(self.image.shape[1:])[:, None] / 2
        patch = sample(self.coefficients, points) * (np.abs(points + 0.5 - half) <= half).all(0)
        return total + data_term(patch - self.values, 1.0, self.weight)


def _grey(picture: Array) -> Array:
    from skimage.color import rgb2gray

    return rgb2gray(picture)[..., None] if picture.shape[2] == 3 else picture.mean(2, keepdims=True)
