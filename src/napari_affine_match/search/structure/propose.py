"""Rough poses wherever the image's structure is like the whole template's, at any angle and scale."""

from __future__ import annotations

import math
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy import float32

from ...fit.structure import TemplateStructure, as_poses
from ...image import Box, Pyramid, parallel_map
from ...model import CANDIDATE, Array, Motion, Tick, best_first, joined, kernel
from .views import Look, Mirrors, Views

_BLOCK = 224  # grid points a side in one transform. More leaves the cache; fewer repeats more overlap
_MOST_PEAKS = 300  # kept from one block: several for each object that it could hold
_FINEST = 1.3  # image pixels in a grid step. A finer grid would show only interpolation, at great cost
_SMALL = 0.75  # a scale below which the grid coarsens: the prior is thin there, and the cost is greatest
_FEWEST_POINTS = 10  # a side, however small the object
_INSET = 0.25  # of the object's width: how near to the image's edge its center may lie
_LEAST_IN_VIEW = 0.4  # scales at which less of the object could lie in the image are skipped


class _Block(NamedTuple):
    """A part of the image to correlate at one scale: its grid's shape, and its step and middle in pixels."""

    views: Views
    scale: float
    shape: tuple[int, int]
    step: Array
    middle: Array


@kernel
def _peaks(best: Array, inset: int, rows: int, cols: int, out: Array) -> int:
    """List each local maximum as its height, row and column, by a parabola on each axis."""
    count = 0
    for y in range(inset, rows - inset):
        above, line, below = best[y - 1], best[y], best[y + 1]
        for x in range(inset, cols - inset):
            here, up, down, left, right = line[x], above[x], below[x], line[x - 1], line[x + 1]
            if (here > max(up, left, float32(0))) & (here >= max(down, right)):
                dy = (down - up) / (2 * here - up - down) / 2
                dx = (right - left) / (2 * here - left - right) / 2
                out[count, 0] = here + ((down - up) * dy + (right - left) * dx) / 4
                out[count, 1], out[count, 2] = y + dy, x + dx
                count += 1
    return count


class Proposer:
    """Proposes poses of one template, and keeps its views."""

    def __init__(self, template: TemplateStructure, motion: Motion, mirrors: Mirrors) -> None:
        self._template, self._motion, self._mirrors = template, motion, mirrors
        self._views: dict[Look, Views] = {}

    def propose(self, image: Pyramid, box: Box, look: Look, keep: int, tick: Tick) -> Array:
        """Return the best candidates in a region. Their ``screening`` is a log posterior."""
        scales = self._scales(box, look.levels)
        looks = [self._look_at(look, scale) for scale in scales]
        new = list(set(looks) - set(self._views))
        made = parallel_map(lambda each: Views.of(self._template, self._motion, self._mirrors, each), new)
        self._views.update(zip(new, made, strict=True))
        blocks = [
            block
            for each, scale in zip(looks, scales, strict=True)
            for block in self._blocks(box, self._views[each], scale)
        ]

        def search(block: _Block) -> tuple[Array, float, float]:
            tick()
            return self._in_block(image, block, look, min(keep, _MOST_PEAKS))

        found, squares, counts = zip(*parallel_map(search, blocks), strict=True)
        levels = [scales.index(block.scale) for block in blocks]
        variances = np.bincount(levels, squares) / (np.bincount(levels, counts) + 1e-9) + 1e-9
        for peaks, level in zip(found, levels, strict=True):
            # Half the squared z score. A smaller object has more places to be, and each is less likely.
            peaks["screening"] = peaks["screening"] ** 2 / (2 * variances[level]) + 2 * math.log(
                scales[level]
            )
        return best_first(joined(*found))[:keep]

    def _scales(self, box: Box, per_octave: float) -> list[float]:
        planes = self._template.planes
        low, high = planes.scales(self._motion)
        high = max(min(high, math.sqrt(self._template.room(box) / _LEAST_IN_VIEW)), low)
        count = max(math.ceil(math.log2(high / low) * per_octave - 0.2), 1)
        return [low * (high / low) ** ((k + 0.5) / count) for k in range(count)]

    def _look_at(self, look: Look, scale: float) -> Look:
        """Return the look with no more points than are worth having at a scale."""
        template = self._template
        most = min(
            look.points * math.sqrt(scale / min(_SMALL, self._motion.scale_range[1])),
            template.side * scale / max(template.geometry.image_spacing) / _FINEST,
            template.side / min(template.geometry.template_spacing),
        )
        return replace(look, points=min(look.points, max(int(most), _FEWEST_POINTS)))

    def _blocks(self, box: Box, views: Views, scale: float) -> list[_Block]:
        """Cut a region into equal blocks, which overlap by the template's size."""
        step = scale * views.length / np.array(self._template.geometry.image_spacing)
        shared, shape, middles = max(self._template.planes.extent) / views.length, [], []
        for start, end, length in zip(box[:2], box[2:], step.tolist(), strict=True):
            points = (end - start - 1) / length
            count = max(math.ceil((points - shared) / (_BLOCK - shared)), 1)
            stride = (points - shared) / count
            shape.append(max(int(stride + shared), 4))
            middles.append([start + length * ((k + 0.5) * stride + shared / 2) for k in range(count)])
        return [
            _Block(views, scale, (shape[0], shape[1]), step, np.array(each)) for each in product(*middles)
        ]

    def _in_block(self, image: Pyramid, block: _Block, look: Look, keep: int) -> tuple[Array, float, float]:
        """Return a block's best peaks, the sum of its squared scores, and how many positions had data."""
        views, extent, (rows, cols) = block.views, self._template.planes.extent, block.shape
        pose = as_poses(np.diag(block.step)[None], block.middle)
        (field,), seen = look.features(image, pose, block.shape)
        inset = max(min(int(_INSET * min(extent) / views.length), (min(rows, cols) - 1) // 2), 1)
        margin = max(round(max(extent) / views.length / 2) - inset, 1)
        best, which, squares = views.correlate(look.weighted(field), margin)
        peaks = np.empty((rows * cols // 2 + 1, 3))
        peaks = peaks[: _peaks(best, inset, rows, cols, peaks)]
        peaks = peaks[np.argsort(-peaks[:, 0])[:keep]]
        view = which[tuple(np.rint(peaks[:, 1:]).astype(int).T)].astype(int)
        found = np.zeros(len(peaks), CANDIDATE)
        found["linear"] = views.linear[np.abs(view) - 1] * (block.scale * np.sign(view))[:, None, None]
        found["linear"] *= self._template.geometry.pixel_ratio
        found["center"] = (peaks[:, 1:] - ((rows - 1) / 2, (cols - 1) / 2)) * block.step + block.middle
        found["sign"], found["screening"] = 1, peaks[:, 0]
        return found, squares, seen
