"""A template with no ends, such as a piece of a bar or an edge, matches all along it. That is one object."""

from __future__ import annotations

import math

import numpy as np

from ..image import TemplatePlanes, gradient
from ..model import Array
from ..verdict import Finding

_SIDE = 12  # of the grid on which a template is tested: coarse enough to average noise away
_ENDLESS = 0.25  # its steepest slope along the bar, over that across it, below which it has no end
_GAP = 3.0  # template lengths between two matches on one bar
_ASIDE = 0.15  # template widths by which one may lie beside the other's line
_BEND = math.cos(math.radians(20))


def one_for_each_bar(template: TemplatePlanes, findings: list[Finding]) -> list[Finding]:
    """Of likely findings, best first, that continue one another along a bar, keep only the first."""
    likely = [index for index, found in enumerate(findings) if found.odds > 0]
    if len(likely) < 2 or (axis := _axis(template)) is None:
        return findings
    from scipy.sparse import coo_array, csgraph
    from scipy.spatial import cKDTree

    (middle, along), geometry = axis, template.geometry
    linear = np.array([geometry.linear(findings[index].pose) for index in likely])
    centers = np.array([findings[index].pose.center for index in likely]) + linear @ middle
    directions = linear @ along / np.linalg.norm(linear @ along, axis=1, keepdims=True)
    length, width = (np.abs(each) @ geometry.template_shape for each in (along, along[::-1]))
    scale = float(np.median(np.sqrt(np.abs(np.linalg.det(linear)))))

    one, other = cKDTree(centers).query_pairs(_GAP * length * scale, output_type="ndarray").T
    cosines = (directions[one] * directions[other]).sum(1)
    mean, apart = (
        (directions[one] + np.sign(cosines)[:, None] * directions[other]) / 2,
        centers[one] - centers[other],
    )
    aside = np.abs(mean[:, 0] * apart[:, 1] - mean[:, 1] * apart[:, 0])  # zero on a line, and on a circle
    joined = (np.abs(cosines) > _BEND) & (aside < _ASIDE * width * scale)
    links = coo_array((np.ones(joined.sum()), (one[joined], other[joined])), shape=(len(likely),) * 2)
    firsts = np.unique(csgraph.connected_components(links, directed=False)[1], return_index=True)[1]
    repeats = set(np.delete(likely, firsts).tolist())
    return [found for index, found in enumerate(findings) if index not in repeats]


def _axis(template: TemplatePlanes) -> tuple[Array, Array] | None:
    """Return an offset on the template's bar and the unit direction along it, or None if it has an end."""
    plain = template.for_search
    length = min(math.sqrt(plain.area), 2 * plain.thickness) / _SIDE
    grid = plain.on_grid(plain.step(max(length, *plain.geometry.template_spacing)))
    slopes = (gradient(grid.pixels[0]) * grid.support).reshape(2, -1) / np.array(grid.plane.step)[:, None]
    directions = np.linalg.eigh(slopes @ slopes.T)[1].T  # along, then across
    steepest_along, steepest_across = np.abs(directions @ slopes).max(1)
    if steepest_along >= _ENDLESS * steepest_across:
        return None
    return np.average(grid.offsets, 1, np.square(slopes).sum(0)), directions[0]
