"""Which poses describe the same object, judged by how much their bodies overlap."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ..image import Outline
from ..model import Array, kernel, principal_scales, rotation_matrix

_CELLS = 32  # of a body's mask, on each side
_POINTS = 101  # on which overlap is counted
_BORROWED = 0.75  # a pose with this much of its support on other objects is pieced together from them
_SHARED = 0.15  # more overlap is allowed with all neighbors together than with any one
_SQUARE = (np.indices((_CELLS, _CELLS)).reshape(2, -1) + 0.5) * 2 / _CELLS - 1


class Body(NamedTuple):
    """What an object takes up: a mask on the square from -1 to 1, and that square's map to offsets."""

    mask: Array
    linear: Array
    center: Array

    @classmethod
    def of(cls, holds: Callable[[Array], Array], linear: Array, center: Array) -> Body:
        """Make a body from a test of (2, N) offsets."""
        return cls(holds(linear @ _SQUARE + center[:, None]).reshape(_CELLS, _CELLS), linear, center)

    @classmethod
    def inside(cls, outline: Outline) -> Body:
        """Return the body that an outline encloses."""
        linear = rotation_matrix(np.degrees(outline.angle)) * [outline.length, outline.radius]
        return cls.of(lambda offsets: outline.distance(offsets) <= 0, linear, outline.center)

    @property
    def points(self) -> Array:
        """(2, points) on the square, spread evenly over the mask."""
        inside = _SQUARE[:, self.mask.ravel()] if self.mask.any() else _SQUARE
        return inside[:, np.linspace(0, inside.shape[1] - 1, _POINTS).astype(int)]

    @property
    def offsets(self) -> Array:
        """Those points as offsets."""
        return self.linear @ self.points + self.center[:, None]


def claim(
    bodies: Sequence[Body],
    linear: Array,
    centers: Array,
    max_overlap: float,
    which: Array | None = None,
    support: Array | None = None,
) -> Array:
    """Give each pose, best first, to the earlier survivor that covers it, or else to itself.

    Parameters
    ----------
    linear, centers
        Each pose's map from offsets to the image.
    which
        Each pose's body, if there are several.
    support
        (poses, points): how much of each pose's evidence rests on each of its body's points.
    """
    if not len(centers):
        return np.zeros(0, int)
    which = np.zeros(len(centers), int) if which is None else which
    masks, frames, shifts = (np.array(part) for part in zip(*bodies, strict=True))
    centers, linear = centers + (linear @ shifts[which, :, None])[..., 0], linear @ frames[which]
    points = np.array([body.points for body in bodies])
    reach = principal_scales(linear)[0] * 2**0.5
    areas = np.abs(np.linalg.det(linear)) * masks.mean((1, 2))[which]
    # Survivors are listed by the cell of a coarse grid that holds them, so only near ones are looked at.
    side = max(2 * reach.max(), np.ptp(centers, axis=0).max() / 1024)
    cells = ((centers - centers.min(0)) / side).astype(int) + 1
    latest, (owners, earlier) = np.full(cells.max(0) + 2, -1), np.empty((2, len(centers)), int)
    rests = np.zeros((len(centers), 0)) if support is None else np.ascontiguousarray(support, float)
    poses = which, linear, np.linalg.inv(linear), centers, reach, areas, cells, rests
    _claim(masks, points, poses, float(max_overlap), latest, earlier, np.empty(_POINTS, bool), owners)
    return owners


@kernel
def _claim(
    masks: Array,
    points: Array,
    poses: tuple[Array, ...],
    most: float,
    latest: Array,
    earlier: Array,
    hidden: Array,
    owners: Array,
) -> None:
    which, linear, inverse, centers, reach, areas, cells, rests = poses
    for new in range(len(owners)):
        hidden[:], largest, owner = False, 0.0, new
        for cell in range(9):
            old = latest[cells[new, 0] + cell // 3 - 1, cells[new, 1] + cell % 3 - 1]
            while old >= 0:
                down, across = centers[new, 0] - centers[old, 0], centers[new, 1] - centers[old, 1]
                under = 0
                for i in range(_POINTS if down**2 + across**2 < (reach[new] + reach[old]) ** 2 else 0):
                    u, v = points[which[new], 0, i], points[which[new], 1, i]
                    y = down + linear[new, 0, 0] * u + linear[new, 0, 1] * v
                    x = across + linear[new, 1, 0] * u + linear[new, 1, 1] * v
                    u = (inverse[old, 0, 0] * y + inverse[old, 0, 1] * x + 1) * _CELLS / 2
                    v = (inverse[old, 1, 0] * y + inverse[old, 1, 1] * x + 1) * _CELLS / 2
                    if 0 <= u < _CELLS and 0 <= v < _CELLS and masks[which[old], int(u), int(v)]:
                        hidden[i] = True
                        under += 1
                share = min(under / _POINTS * max(areas[new] / areas[old], 1), 1)
                if share > largest:
                    largest, owner = share, old
                old = earlier[old]
        borrowed = 0.0
        for i in range(rests.shape[1]):
            borrowed += rests[new, i] * (hidden[i] - max(_BORROWED, most))
        if largest > most or hidden.sum() > (most + _SHARED) * _POINTS or borrowed > 1e-9:
            owners[new] = owner
        else:
            owners[new], earlier[new] = new, latest[cells[new, 0], cells[new, 1]]
            latest[cells[new, 0], cells[new, 1]] = new
