"""What a pose alone says: its prior, and whether it is in range."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from ..fit import Fit, Posterior, fit, pose_covariance
from ..image import TemplatePlanes
from ..model import SAME_POSE, Motion, Options, Pose, Tick, gumbel_mixture, wald, wrap_angle
from .differences import SLIP
from .finding import DECISIVE

_PRIOR_WRONG = 0.1  # the chance that `Prior` does not hold, so that any allowed value is as likely


def pose_log_prior(template: TemplatePlanes, options: Options, pose: Pose, shape: tuple[int, int]) -> float:
    """Return Laplace's estimate of the prior mass round a pose: each density times one pose's width."""
    motion, prior, (low, high) = options.motion, options.prior, template.scales(options.motion)
    spans = [*shape, min(motion.rotation_range[1] - motion.rotation_range[0], 360)]
    spans += [scale * math.log(high / low) for scale in pose.scale]
    spans += [2 * math.degrees(math.atan(motion.max_stretch**0.5 - motion.max_stretch**-0.5))]
    densities = 1 / (np.array(spans) + 1e-9)
    penalties = [wald(scale, prior.scale_precision)[0] for scale in pose.scale]
    penalties += [gumbel_mixture(pose.shear, prior.shear_mode, prior.shear_width)[0]]
    densities[3:] = (1 - _PRIOR_WRONG) * np.exp(np.negative(penalties)) + _PRIOR_WRONG * densities[3:]
    leverage = Posterior(template.geometry, motion, prior).leverage(pose)[:6]
    masses = densities[: len(leverage)] * 2 * SAME_POSE * template.side_at(pose) / leverage
    return float(np.log(np.minimum(masses, 1)).sum()) - math.log(2) * (
        options.allow_mirror + options.allow_inverted
    )


def within_limits(fitted: Fit, limits: Motion, tick: Tick) -> tuple[Fit, bool]:
    """Return a fit that keeps to the limits, and whether the object clearly lies outside them.

    ``fitted`` was free to pass them, since a fit that is held at a limit cannot tell that it is wrong.
    """
    posterior, inside = replace(fitted.posterior, motion=limits), limits.nearest(fitted.pose)
    change = (inside.parameters - fitted.pose.parameters)[:6]
    change[2] = wrap_angle(change[2])
    if np.abs(change).max() < 1e-9:
        return replace(fitted, posterior=posterior), False
    moved = np.hypot(
        *((posterior.geometry.linear(inside) - posterior.geometry.linear(fitted.pose)) @ fitted.grid.probes)
    )
    deviations = np.abs(change) / np.sqrt(pose_covariance(fitted).diagonal() + 1e-12)
    outside = moved.mean() > SLIP and deviations.max() ** 2 / 2 > DECISIVE
    return fit(posterior, fitted.compared, inside, tick=tick), bool(outside)
