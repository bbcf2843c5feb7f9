"""Rough poses wherever the image's edges run as the whole template's do: FFT correlation at every angle."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import product

import numpy as np
from numpy import float32

from ...fit.structure import DETAIL, ENERGY, TemplateStructure, features, patches
from ...image import Plane, Pyramid, kernel, parallel_map
from ...model import CANDIDATE, Array, Motion, Tick, best_first, rotation_matrix, stretch_matrix

_BLOCK = 224  # grid points a side in one transform. More leaves the cache; fewer repeats more overlap
_MOST_PEAKS = 300  # kept from one block: several for each object that it could hold
_AT_ONCE = 60_000  # points in one batch of inverse transforms
_TURNS = 0.8  # angles in a half turn, for each point of the grid's side
_FINEST = 1.3  # image pixels in a grid step. A finer grid would show only interpolation, at great cost
_SMALL = 0.75  # a scale below which the grid coarsens: the prior is thin there, and the cost is greatest
_FEWEST_POINTS = 10  # a side, however small the object
_INSET = 0.25  # of the object's width: how near to the image's edge its center may lie
_LEAST_IN_VIEW = 0.4  # scales at which less of the object could lie in the image are skipped
_ENERGY_SHARE = 0.4  # beside the detail, in a look by detail
_STRETCH, _DIRECTIONS = 1.45, 6  # of the stretched views

Mirrors = tuple[bool, ...]
"""Which of the plain template (False) and its mirror image (True) are sought."""


@dataclass(frozen=True)
class Look:
    """One pass over the image.

    Attributes
    ----------
    points
        A side of the template's grid. Finer sees more, at a cost that grows with its cube.
    levels
        Scales in an octave.
    keep
        Proposals that go on to be screened, in an image of ordinary size.
    stretched
        Whether the views are stretched ones.
    by_detail
        Whether blobs of either sign and edge energy are correlated, and not orientations. Nuclei lie
        within their cells, though their edges do not meet.
    """

    points: int
    levels: float
    keep: int
    stretched: bool = False
    by_detail: bool = False


@kernel
def _multiply(image: Array, views: Array, out: Array) -> None:
    """Multiply the two complex spectra of an image by each view's two real ones, and add them."""
    first, second = image[0], image[1]
    for view in range(len(out)):
        a, b, line = views[view, 0], views[view, 1], out[view]
        for i in range(a.size):
            line[2 * i] = first[2 * i] * a[i] + second[2 * i] * b[i]
            line[2 * i + 1] = first[2 * i + 1] * a[i] + second[2 * i + 1] * b[i]


@kernel
def _keep_best(scores: Array, first: int, turned: float, best: Array, which: Array) -> float:
    """Keep each position's best score and its view, counted from 1 and negative after a half turn.

    ``scores`` interleaves each view's even and odd parts. Returns the sum of their squares.
    """
    total = float32(0)
    for view in range(len(scores)):
        line, number = scores[view], float32(first + view + 1)
        for i in range(best.size):
            even, odd = line[2 * i], line[2 * i + 1]
            total += even * even + odd * odd
            flipped = float32(turned) * odd < 0
            score = even - odd if flipped else even + odd
            which[i] = (-number if flipped else number) if score > best[i] else which[i]
            best[i] = max(score, best[i])
    return float(total)


@kernel
def _peaks(best: Array, inset: int, rows: int, cols: int, out: Array) -> int:
    """List each local maximum as its height, row and column, by a parabola on each axis."""
    count = 0
    for y in range(inset, rows - inset):
        for x in range(inset, cols - inset):
            here, up, down, left, right = (
                best[y, x],
                best[y - 1, x],
                best[y + 1, x],
                best[y, x - 1],
                best[y, x + 1],
            )
            if here > max(up, left, float32(0)) and here >= max(down, right):
                dy, dx = (
                    (down - up) / (2 * here - up - down) / 2,
                    (right - left) / (2 * here - left - right) / 2,
                )
                out[count, 0] = here + ((down - up) * dy + (right - left) * dx) / 4
                out[count, 1], out[count, 2] = y + dy, x + dx
                count += 1
    return count


def _field(pictures: Array, seen: Array | None, look: Look) -> Array:
    """Return the two planes that a look correlates, as (2, count, rows, cols)."""
    if not look.by_detail:
        return features(pictures, seen, only_orientation=True)
    planes = features(pictures, seen)
    return np.array([_ENERGY_SHARE * planes[ENERGY], planes[DETAIL][0]])


@lru_cache(256)
def _waves(length: int, size: int) -> tuple[Array, Array]:
    """Return the (length, size) cosines and sines of a transform, about the middle of ``size`` samples."""
    phase = math.tau * np.outer(np.arange(length), np.arange(size) - size // 2) / length
    return np.cos(phase).astype(float32), np.sin(phase).astype(float32)


@dataclass(frozen=True, eq=False)
class _Views:
    """The template's two planes under several linear maps, on a grid whose step is ``length``.

    If ``turned``, each also stands for itself after a half turn, which only mirrors the field.
    ``fields`` is (views, 2, 2, rows, cols): for both planes, the sums and the differences of the rows
    below and above the middle, which halves the work of a transform.
    """

    linear: Array
    fields: Array
    length: float
    turned: bool
    look: Look

    @classmethod
    def of(cls, template: TemplateStructure, motion: Motion, mirrors: Mirrors, look: Look) -> _Views:
        (low, high), turns = motion.rotation_range, round(_TURNS * look.points)
        turned = high - low > 180
        count = turns if turned else max(math.ceil((high - low) / 180 * turns), 1)
        angles = low + min(high - low, 180) * (np.arange(count) + 0.5) / count
        shapes = [np.eye(2)]
        if look.stretched:
            ratio = min(_STRETCH, motion.max_stretch)
            shapes = [stretch_matrix(ratio, 180 * k / _DIRECTIONS) for k in range(_DIRECTIONS)]
        flips = [np.diag([1, -1 if mirrored else 1]) for mirrored in mirrors]
        linear = np.array([rotation_matrix(a) @ s @ m for m, s, a in product(flips, shapes, angles)])
        length = template.side / look.points
        size = math.ceil(0.65 * max(template.planes.extent) / length) * 2 + 1
        strides = np.linalg.inv(linear) * np.array(template.planes.step(length))[:, None]
        middles = np.tile(template.middle, (len(linear), 1))
        fields = _field(*patches(template.pyramid, strides, middles, (size, size)), look)
        if look.by_detail:
            reversed_detail = fields * np.array([1, -1], float32)[:, None, None, None]
            linear, fields = np.concatenate([linear, linear]), np.concatenate([fields, reversed_detail], 1)
        fields /= np.sqrt(np.square(fields).sum((0, 2, 3), keepdims=True)) + 1e-6
        below, above = fields[:, :, size // 2 :], fields[:, :, size // 2 :: -1]
        folded = np.array([below + above, below - above]).transpose(2, 1, 0, 3, 4).copy()
        folded[..., 0, :] /= 2
        return cls(linear, folded, length, turned, look)

    def correlate(self, field: Array, margin: int) -> tuple[Array, Array, float]:
        """Return the best score at each point of a (2, rows, cols) field, its view, and the sum of squares.

        A view's Hartley transform is real, and one complex inverse transform then gives the correlations
        with its even part and with its odd part: two angles for the price of one.
        """
        from scipy import fft

        shape = [fft.next_fast_len(size + margin, True) for size in field.shape[1:]]
        area, size = math.prod(shape), self.fields.shape[-1]
        spectra = fft.fft2(field, shape).view(float32).reshape(2, -1)
        down = np.hstack([wave[:, size // 2 :] for wave in _waves(shape[0], size)])
        cos, sin = _waves(shape[1], size)
        across = np.array([(cos - sin).T, -(cos + sin).T])
        best, which, total = np.zeros(area, float32), np.ones(area, float32), 0.0
        batch = max(_AT_ONCE // area, 1)
        for first in range(0, len(self.fields), batch):
            rows = (self.fields[first : first + batch] @ across).reshape(-1, 2, size + 1, shape[1])
            products = np.empty((len(rows), 2 * area), float32)
            _multiply(spectra, (down @ rows).reshape(-1, 2, area), products)
            scores = fft.ifft2(products.view(np.complex64).reshape(-1, *shape), overwrite_x=True)
            parts = scores.reshape(len(rows), -1).view(float32)
            total += _keep_best(np.ascontiguousarray(parts), first, float(self.turned), best, which)
        return best.reshape(shape), which.reshape(shape), total / len(self.fields)


class Proposer:
    """Proposes poses of one template, and keeps its views."""

    def __init__(self, template: TemplateStructure, motion: Motion, mirrors: Mirrors) -> None:
        self._template, self._motion, self._mirrors = template, motion, mirrors
        self._views: dict[Look, _Views] = {}

    def propose(self, image: Pyramid, shape: tuple[int, int], look: Look, keep: int, tick: Tick) -> Array:
        """Return the best candidates in a region of this shape. Their ``screening`` is a log posterior."""
        scales, spacing = self._scales(shape, look.levels), self._template.geometry.image_spacing
        jobs = []
        for index, scale in enumerate(scales):
            views = self._views_for(look, scale)
            step = scale * views.length / spacing[0], scale * views.length / spacing[1]
            octave = image.finer_than((step[0] / 2, step[1] / 2))
            overlap = max(self._template.planes.extent) / views.length
            jobs += [(index, views, block, step) for block in _blocks(octave, step, overlap)]

        def search(job: tuple[int, _Views, Plane, tuple[float, float]]) -> tuple[Array, float, int]:
            tick()
            return self._in_block(*job[1:], scales[job[0]], keep)

        results, found = parallel_map(search, jobs), []
        for index, scale in enumerate(scales):
            peaks, squares, counts = zip(
                *(r for r, job in zip(results, jobs, strict=True) if job[0] == index), strict=True
            )
            level = np.concatenate(peaks)
            # Half the squared z score. A smaller object has more places to be, and each is less likely.
            level["screening"] = level["screening"] ** 2 * sum(counts) / (
                2 * sum(squares) + 1e-9
            ) + 2 * math.log(scale)
            found.append(level)
        return best_first(np.concatenate(found))[:keep]

    def _views_for(self, look: Look, scale: float) -> _Views:
        template = self._template
        pixels = template.side * scale / max(template.geometry.image_spacing)
        most = min(
            look.points * math.sqrt(scale / min(_SMALL, self._motion.scale_range[1])),
            pixels / _FINEST,
            template.side / min(template.geometry.template_spacing),
        )
        key = replace(look, points=min(look.points, max(int(most), _FEWEST_POINTS)))
        if key not in self._views:
            self._views[key] = _Views.of(template, self._motion, self._mirrors, key)
        return self._views[key]

    def _scales(self, shape: tuple[int, int], per_octave: float) -> list[float]:
        planes = self._template.planes
        low, high = planes.scales(self._motion)
        room = math.prod(shape) * math.prod(planes.geometry.image_spacing)
        high = max(min(high, math.sqrt(room / planes.area / _LEAST_IN_VIEW)), low)
        count = max(math.ceil(math.log2(high / low) * per_octave - 0.2), 1)
        return [low * (high / low) ** ((k + 0.5) / count) for k in range(count)]

    def _in_block(
        self, views: _Views, block: Plane, step: tuple[float, float], scale: float, keep: int
    ) -> tuple[Array, float, int]:
        """Return a block's best peaks, the sum of its squared scores, and how many positions had data."""
        valid = None if block.valid is None else np.ascontiguousarray(block.valid)
        block = replace(block, pixels=np.ascontiguousarray(block.pixels), valid=valid)
        fine, extent = block.resampled((step[0] / 2, step[1] / 2)), self._template.planes.extent
        rows, cols = fine.shape[0] // 2, fine.shape[1] // 2
        seen = None if fine.valid is None else fine.valid[:, : 2 * rows : 2, : 2 * cols : 2] ** 4
        picture = np.ascontiguousarray(fine.pixels[:, None, : 2 * rows, : 2 * cols])
        inset = max(min(int(_INSET * min(extent) / views.length), (min(rows, cols) - 1) // 2), 1)
        margin = max(round(max(extent) / views.length / 2) - inset, 1)
        best, which, squares = views.correlate(_field(picture, seen, views.look)[:, 0], margin)
        peaks = np.empty((rows * cols // 2 + 1, 3))
        peaks = peaks[: _peaks(best, inset, rows, cols, peaks)]
        peaks = peaks[np.argsort(-peaks[:, 0])[: min(keep, _MOST_PEAKS)]]
        view = which[tuple(np.rint(peaks[:, 1:]).astype(int).T)].astype(int)
        found = np.zeros(len(peaks), CANDIDATE)
        found["linear"] = views.linear[np.abs(view) - 1] * (scale * np.sign(view))[:, None, None]
        found["linear"] *= self._template.geometry.pixel_ratio
        found["center"] = (peaks[:, 1:] + 0.25) * step + fine.origin
        found["sign"], found["screening"] = 1, peaks[:, 0]
        return found, squares, rows * cols if seen is None else int(seen.sum())


def _blocks(plane: Plane, step: tuple[float, float], overlap: float) -> list[Plane]:
    """Cut a plane into equal blocks of a grid with this step, which share ``overlap`` of its points."""
    spans = []
    for size, own, length in zip(plane.shape, plane.step, step, strict=True):
        shared, most = overlap * length / own, _BLOCK * length / own
        count = max(math.ceil((size - shared) / (most - shared)), 1)
        starts = np.linspace(0, size - shared, count + 1)
        spans.append([slice(int(starts[k]), math.ceil(starts[k + 1] + shared)) for k in range(count)])
    return [
        replace(
            plane,
            pixels=plane.pixels[:, rows, cols],
            valid=None if plane.valid is None else plane.valid[:, rows, cols],
            origin=(
                plane.origin[0] + rows.start * plane.step[0],
                plane.origin[1] + cols.start * plane.step[1],
            ),
        )
        for rows, cols in product(*spans)
    ]
