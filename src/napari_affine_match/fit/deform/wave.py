"""Fitting the paper's wave, and deciding whether there is one."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from ...image import Source
from ...model import Array, Tick, Wave
from ..appearance import Comparison
from ..descent import Fit, fit
from .stages import improvement, regridded
from .wave_seeds import LEAST_CYCLES, Seeder

_COARSE_POINTS = 40  # a side, while seeding: fewer sees larger amplitudes, more sees shorter waves
_CENTERS = 6
_SEEDS = 3
_ROUNDS = 3  # of seeding, each from the best wave so far
_OCCAM = 25.0  # the log of how many distinct waves there are to choose from, with room to spare
_LEAST_IMPROVEMENT = 0.03  # share of the residual; interpolation error alone can imitate less


@dataclass(frozen=True)
class _BoundedWave(Wave):
    """A wave whose wavenumbers stay above ``least``."""

    least: float = 0.0

    def with_parameters(self, values: Array) -> _BoundedWave:
        wave = super().with_parameters(np.r_[values[:2], np.maximum(values[2:4], self.least), values[4:]])
        return _BoundedWave(wave.amplitude, wave.wavenumber, wave.center, self.least)


def fit_wave(source: Source, plain: Fit, tick: Tick) -> tuple[Fit, float]:
    """Return the fit with a wave and its ``improvement``, or ``plain`` if the evidence is against one."""
    geometry = plain.posterior.geometry

    def descend(start: Fit, compared: Comparison, steps: int, wave: Wave | None = None) -> Fit:
        pose = start.pose
        if wave is not None:
            wave = _BoundedWave(
                (0, 0), (0, 0), least=LEAST_CYCLES / max(geometry.template_shape)
            ).with_parameters(wave.parameters)
            while wave.folds(0.95 * geometry.linear(pose)):
                wave = wave.with_parameters(wave.parameters * [0.8, 0.8, 1, 1, 1, 1])
            pose = replace(pose, deformation=wave)
        return fit(plain.posterior, compared, pose, steps, tick)

    coarse = regridded(source, plain, max(_COARSE_POINTS, min(max(geometry.template_shape) // 3, 80)))
    best = base = descend(plain, coarse, 3)
    gained = 0.0
    for _ in range(_ROUNDS):
        seeder, known = Seeder.of(best), best.pose.deformation
        centers = seeder.centers(_CENTERS) + ([known.center] if isinstance(known, Wave) else [])
        ranked = sorted(map(seeder.wave, centers), key=lambda seed: -seed[0])[:_SEEDS]
        seeds = [seed for worth, seed in ranked if worth > 0.4 * ranked[0][0] and not _same(seed, known)]
        tried = [descend(best, coarse, 4, seed) for seed in seeds]
        leader = max(tried, key=lambda each: improvement(base, each), default=best)
        if improvement(base, leader) < gained + _LEAST_IMPROVEMENT / 2:
            break
        best = descend(leader, coarse, 6)
        gained = improvement(base, best)
    if best is base:
        return plain, 0.0

    best = descend(best, regridded(source, plain, 10**6), 12)
    gained = improvement(descend(plain, best.compared, 2), best)
    independent = float(best.residuals.weight.sum()) / best.normal.area
    if gained < _LEAST_IMPROVEMENT or gained * independent / 2 < _OCCAM:
        return plain, 0.0
    assert best.pose.deformation is not None
    wave = Wave.of(best.pose.deformation.parameters)
    return replace(best, pose=replace(best.pose, deformation=wave)), gained


def _same(seed: Wave, wave: object) -> bool:
    """Tell whether a descent from the seed would only find this wave again."""
    if not isinstance(wave, Wave):
        return False
    wavenumber = max(wave.wavenumber)
    return math.dist(seed.center, wave.center) * wavenumber < 0.2 and np.allclose(
        seed.wavenumber, wave.wavenumber, rtol=0.15, atol=0
    )
