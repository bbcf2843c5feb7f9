"""An elastic field's part in one step of the fit.

A field has hundreds of coefficients. They are summed one axis at a time and eliminated from the
normal equations, so that the rest of the step stays as small as an affine one.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..image import Grid
from ..model import Array, Elastic, Geometry, Pose, Prior
from .step import Normal

_STIFFNESS_RANGE = (3.0, 3000.0)
_LENGTH_RANGE = (0.06, 0.7)  # as shares of the template's longer side
_STIFFNESS_MOVES = 1.2 ** np.arange(-4, 7)  # in one step; the evidence is known only nearby
_LENGTH_MOVES = 1.12 ** np.arange(-2, 3)
_RIDGE = 2e-6  # of the largest curvature: outweighs the rounding of float32


@dataclass(frozen=True, eq=False)
class Field:
    """The field's Gaussian posterior, given a step in all the other unknowns.

    Attributes
    ----------
    elastic
        The field that was linearized about.
    curvature
        The data term's, by the coefficients.
    root
        ``root.T @ root`` is their covariance.
    pull, coupling
        Their best change is ``root.T @ (pull - coupling @ step)``.
    """

    elastic: Elastic
    curvature: Array
    root: Array
    pull: Array
    coupling: Array

    @classmethod
    def of(cls, elastic: Elastic, grid: Grid, normal: Normal, gains: Array, gradient: Array) -> Field:
        """Sum the field's equations, given the (colors, 2, points) image gradient."""
        from scipy.linalg import lapack

        unknowns, (rows, cols) = normal.unknowns, (axis.astype(np.float32) for axis in grid.axes)
        weighted = gradient * (normal.robust[:, None] / np.float32(normal.variance * normal.area))
        tensor = (weighted[:, :, None] * gradient[:, None]).sum(0)
        curvature = elastic.gram(rows, cols, tensor.reshape(2, 2, *grid.shape))
        sums = np.zeros((unknowns.size + 1, len(curvature)))
        for images, forces, places, gain in zip(normal.rows, weighted, unknowns.places, gains, strict=True):
            products = elastic.project(rows, cols, (images[:, None] * forces).reshape(-1, 2, *grid.shape))
            sums[np.append(places, -1)] -= products * np.append(unknowns.scaling(gain), 1)[:, None]

        hessian = curvature.astype(np.float32)
        hessian.ravel()[:: len(hessian) + 1] += elastic.prior_std**-2 + _RIDGE * curvature.diagonal().max()
        lower = lapack.spotrf(hessian.T, lower=True, overwrite_a=True)[0]
        root = lapack.strtri(lower, lower=True, overwrite_c=True)[0]
        sums[-1] -= elastic.parameters / elastic.prior_std**2
        whitened = (root @ sums.T.astype(np.float32)).astype(float)
        return cls(elastic, curvature, root, whitened[:, -1], whitened[:, :-1])

    def eliminated_from(self, normal: Normal) -> Normal:
        """Return the other unknowns' equations, with the field free to follow them."""
        return replace(
            normal,
            curvature=normal.curvature - self.coupling.T @ self.coupling,
            pull=normal.pull - self.coupling.T @ self.pull,
        )

    def completed(
        self, change: Array, others: Array, curvature: Array, prior: Prior
    ) -> tuple[Elastic, Array, Array]:
        """Extend the motion's ``change`` and ``curvature`` to the coefficients, given the ``others``' step.

        Returns the field with its updated prior, the step, and the curvature.
        """
        from scipy.linalg import block_diag

        step = np.concatenate([change, others[len(change) :]])
        own = self.root.T @ (self.pull - self.coupling @ step).astype(np.float32)
        elastic = self._likeliest_prior(self.elastic.parameters + own, prior.stiffness)
        return elastic, np.concatenate([change, own]), block_diag(curvature, self.curvature)

    def _likeliest_prior(self, coefficients: Array, stiffness: float | None) -> Elastic:
        """Return the field with the length, and unless it is given the stiffness, that the evidence favors.

        Dividing each coefficient's posterior by its prior leaves what the data alone say of it. As a
        function of the prior, the product of those has the same slope as the evidence.
        """
        elastic = self.elastic
        variance = np.einsum("ij,ij->j", self.root, self.root)
        information = np.maximum(1 / variance - elastic.prior_std**-2, 0)
        lengths = np.clip(
            elastic.length * _LENGTH_MOVES, *np.multiply(_LENGTH_RANGE, max(elastic.template_shape))
        )
        stiffnesses = (
            np.clip(elastic.stiffness * _STIFFNESS_MOVES, *_STIFFNESS_RANGE)
            if stiffness is None
            else np.array([stiffness])
        )
        spectra = np.array([replace(elastic, stiffness=1.0, length=length).prior_std for length in lengths])
        prior = (spectra / stiffnesses[:, None, None]) ** 2
        ratio = 1 + prior * information
        evidence = (prior / ratio) @ np.square(coefficients / variance) - np.log(ratio).sum(2)
        best = np.unravel_index(evidence.argmax(), evidence.shape)
        return replace(elastic, stiffness=float(stiffnesses[best[0]]), length=float(lengths[best[1]]))


def placed(geometry: Geometry, grid: Grid, pose: Pose) -> Array:
    """Return ``geometry.place`` of a grid's offsets, by the quick route for an elastic field."""
    if not isinstance(pose.deformation, Elastic):
        return geometry.place(pose, grid.offsets)
    field = pose.deformation.on_grid(*grid.axes).reshape(2, -1)
    return geometry.place(replace(pose, deformation=None), grid.offsets) + field
