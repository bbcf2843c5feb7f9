"""From a rough pose to a finding: fit it, measure the fit, and weigh the measures."""

from __future__ import annotations

from dataclasses import dataclass

from ..fit import Appearance, Fit, Posterior, fit, pose_covariance
from ..fit.deform import deform
from ..image import Source
from ..model import Pose, Tick
from .finding import Finding
from .hypotheses import Verdict
from .likeness import measure
from .poses import within_limits


@dataclass(frozen=True, eq=False)
class Examiner:
    """Fits a pose under one appearance, and judges the fit."""

    posterior: Posterior
    appearance: Appearance
    verdict: Verdict

    def fit(
        self, source: Source, start: Pose, sign: float = 1.0, steps: int = 12, tick: Tick = lambda: None
    ) -> Fit:
        """Descend from a pose, without adding a deformation."""
        start = self.posterior.motion.nearest(start)
        return fit(self.posterior, self.appearance.compare(source, start, sign), start, steps, tick)

    def examine(
        self, source: Source, start: Pose, sign: float = 1.0, tick: Tick = lambda: None, steps: int = 12
    ) -> Finding:
        """Fit and judge the object near a pose, with any deformation that the options ask for.

        Its odds are those of a pose with no lead over the background. With 0 steps the pose is only judged.
        """
        verdict = self.verdict
        plain, outside = within_limits(
            self.fit(source, start, sign, steps, tick), verdict.options.limits, tick
        )
        bent, convincing = deform(source, plain, verdict.options.deformation if steps else None, tick)
        found = Finding(
            pose=bent.pose,
            inverted=sign < 0,
            modes=tuple(bent.modes.tolist()),
            covariance=pose_covariance(bent),
            likeness=measure(bent if convincing else plain),
            out_of_range=outside,
        )
        return verdict.weigh(found, source.shape)
