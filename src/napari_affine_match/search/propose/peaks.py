"""The first stage: rough poses wherever a disc of the image resembles one of the template."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ...image import Plane, Pyramid, TemplatePlanes, parallel_map
from ...model import CANDIDATE, Array, Motion, Options, Pair, Tick
from .bank import Bank, Look, evened, make_bank
from .chains import chained
from .correlate import best_discs, end_to_end
from .upright import upright

_LINKS = 1.5  # times the root of the positions searched: the peaks of each disc that may join a chain
_SEEDS = 0.08  # the share of those that start one
_CHAIN_WORTH = 3  # chains rank so much better than peaks that this many times fewer are screened
_SPARSE = 0.25  # a mask that covers less of its bounding box is sparse
_FEW_PIXELS = 200**2  # fewer are resampled sooner than another thread wakes
_LEAST_IN_VIEW = 0.4  # scales at which less of the object could lie in the image are skipped


@dataclass(frozen=True, eq=False)
class Peaks:
    """Peaks of correlation, best first. Slicing works out which view made each, and so gives candidates.

    Attributes
    ----------
    pixels, levels
        All the levels end to end, and for each its first index, width, scale, origin and step.
    found
        The peaks, as ``best_discs`` gives them.
    """

    template: TemplatePlanes
    bank: Bank
    pixels: Array
    levels: Array
    found: Array

    def __len__(self) -> int:
        return len(self.found)

    def __getitem__(self, part: slice) -> Array:
        bank, taps, peaks = self.bank, self.bank.disc.taps, self.found[part]
        discs, middle = peaks["disc"], peaks["position"][:, None]
        levels = self.levels[self.levels[:, 0].searchsorted(middle[:, 0], "right") - 1]
        first, width = levels[:, :1].astype(int), levels[:, 1:2].astype(int)
        offsets = taps[0] * width + taps[1]
        even, odd = bank.disc.describe(self.pixels.take(middle + offsets), self.pixels.take(middle - offsets))
        views, turns = np.empty(len(discs), int), np.ones(len(discs))
        for disc in range(len(bank.anchors)):
            mine = np.flatnonzero(discs == disc)
            of_even, of_odd = even[mine] @ bank.even[disc].T, odd[mine] @ bank.odd[disc].T
            views[mine] = best = (of_even + (np.abs(of_odd) if bank.turned else of_odd)).argmax(1)
            if bank.turned:
                turns[mine] = np.copysign(1, of_odd[np.arange(len(mine)), best])
        found, anchors = np.zeros(len(discs), CANDIDATE), bank.anchors[discs]
        linear = (
            bank.views[views] * (turns * levels[:, 2])[:, None, None] * self.template.geometry.pixel_ratio
        )
        places = np.concatenate(np.divmod(middle - first, width), 1) * levels[:, 5:] + levels[:, 3:5]
        found["linear"], found["center"] = linear, places - (linear @ anchors[:, :, None])[..., 0]
        found["sign"], found["anchor"], found["agreement"] = bank.signs[views], anchors, peaks["score"]
        found["reach"] = (bank.disc.radius + 0.5) * max(self.template.step(bank.length))
        return found


Proposals = Peaks | Array
"""Anything that has a length, and gives candidates when it is sliced."""


class Proposer:
    """Proposes poses of one template. It keeps the bank that each look needs."""

    def __init__(self, template: TemplatePlanes, options: Options) -> None:
        self._given, self._template, self._options = template, template.for_search, options
        self._banks: dict[Look, Bank] = {}

    def upright(self, pyramid: Pyramid, keep: int) -> Array:
        """Return the best poses with no turn and no change of scale, if the mask is a sparse one."""
        is_sparse = self._given.area < _SPARSE * math.prod(self._given.extent)
        return upright(pyramid, self._given, self._options, keep) if is_sparse else np.zeros(0, CANDIDATE)

    def propose(
        self, pyramid: Pyramid, shape: tuple[int, int], look: Look, keep: int, tick: Tick
    ) -> Proposals:
        """Return the ``keep`` best peaks in a region of this shape, best first."""
        if look not in self._banks:
            self._banks[look] = make_bank(self._template, self._options, look)
        template, bank = self._template, self._banks[look]
        margin = bank.disc.reach + 1
        scales = _scales(template, self._options.motion, shape, look.levels).tolist()
        pixel = bank.length / np.array(template.geometry.image_spacing)
        levels = _levels(pyramid, np.outer(scales, pixel), margin, look.even)
        pixels, starts = end_to_end([level.pixels[0] for level in levels])
        shapes, count = [level.shape for level in levels], len(bank.anchors)
        found = best_discs(pixels, starts, shapes, bank.disc, (bank.even, bank.odd), bank.turned, tick)
        links = count * round(_LINKS * math.sqrt(pixels.size)) * bank.chained
        table = [
            (start, level.shape[1], scale, *level.origin, *level.step)
            for level, scale, start in zip(levels, scales, starts, strict=True)
        ]
        peaks = Peaks(template, bank, pixels, np.array(table), _strongest(found, count, max(keep, links)))
        if not bank.chained:
            return peaks
        seeds = max(keep // _CHAIN_WORTH, round(_SEEDS * links))
        found = chained(
            peaks[:], peaks.found["disc"], bank.anchors, seeds, template.geometry, self._options.motion
        )
        return found[: keep // _CHAIN_WORTH + 1]


def _levels(pyramid: Pyramid, steps: Array, margin: int, even: bool) -> list[Plane]:
    """Return the image at each (row, col) step."""
    jobs = [(pyramid.finer_than((down, across)), (down, across)) for down, across in steps.tolist()]

    def level(job: tuple[Plane, Pair]) -> Plane:
        plane = job[0].resampled(job[1], margin)
        return evened(plane) if even else plane

    return list((map if jobs[0][0].pixels.size < _FEW_PIXELS and not even else parallel_map)(level, jobs))


def _strongest(peaks: Array, count: int, keep: int) -> Array:
    """Take the discs' best peaks in turn, so that a plain disc does not crowd out the rest."""
    chosen, most, scores = [], -(-keep // count), peaks["score"]
    for disc in range(count):
        mine = np.flatnonzero(peaks["disc"] == disc)
        mine = mine[np.argpartition(-scores[mine], most)[:most]] if len(mine) > most else mine
        chosen.append(mine[np.argsort(-scores[mine], kind="stable")])
    turns = np.concatenate([np.arange(len(mine)) for mine in chosen])
    return peaks.take(np.concatenate(chosen)[turns.argsort(kind="stable")])


def _scales(template: TemplatePlanes, motion: Motion, shape: tuple[int, int], per_octave: float) -> Array:
    """Return the middles of equal steps through the scale range, in logs."""
    low, high = template.scales(motion)
    room = math.prod(shape) * math.prod(template.geometry.image_spacing)
    high = max(min(high, math.sqrt(room / template.area / _LEAST_IN_VIEW)), low)
    count = max(math.ceil(math.log2(high / low) * per_octave - 0.2), 1)
    return low * (high / low) ** ((np.arange(count) + 0.5) / count)
