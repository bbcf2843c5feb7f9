"""The overlay: the templates drawn on their objects, in a way that shows whether they fit."""

from __future__ import annotations

import weakref
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import ndimage

from ...model import Array, Template
from ...results import Match, Matches
from ..inputs import LayerPlane, all_channels, crop, grey, translation
from .canvas import Brush, Canvas, drawn, spans_frames
from .entry import Entry
from .template_layers import contrast_limits

VIEWS = {
    "magenta and green": "A misfit shows as green and magenta fringes.",
    "own colors": "The template, as its layer shows it.",
    "checkerboard": "Lines should cross the squares unbroken.",
    "swipe": "Lines should cross the seam unbroken.",
    "edges": "The template's edges should lie on the image's.",
}
"""The ways to draw the overlay, and how to read each."""

_COMPOSITE, _OWN = "magenta and green", "own colors"
_IN_PART = ("checkerboard", "swipe")
_IN_OWN_COLORS = (_OWN, *_IN_PART)
_MOST_AT_ONCE = 2560**2  # pixels; a larger overlay is drawn as it comes into view
_MOST_KEPT = 4 * _MOST_AT_ONCE  # pixels in the patches that are kept, to draw the overlay again quickly
_SQUARES = 6  # of the checkerboard, across an object
_TONE_SAMPLES = 96  # pixels a side from which the image's tones are matched to the template's
_TONES = np.linspace(0.005, 0.995, 17)  # the quantiles that are matched
_CHROMA = 1.0  # 0.5 is plain magenta and green; more shows a smaller misfit, and more of the noise
_FAINT = 0.35  # the opacity over a look-alike, which differs anyway and must itself be seen
_EDGE_SHARE = 0.25  # of the template's pixels that are steep enough to hold an edge
_EDGE, _HALO = np.array([(255, 235, 0, 255), (0, 0, 0, 110)], np.uint8).view(np.uint32)[:, 0]


class View(NamedTuple):
    """One of the ``VIEWS``, and the share of each object that a swipe covers.

    While the overlay is ``dragged``, it must carry none of the image's pixels along.
    """

    kind: str = _COMPOSITE
    swipe: float = 0.5
    dragged: bool = False


class Overlay:
    """Draws matches in RGBA, and keeps each one's patch. A pixel is packed in one number until the end.

    ``templates`` are the planes that each label's template came from, whose settings are its own colors.
    """

    def __init__(self, image: LayerPlane, templates: Mapping[Any, LayerPlane]) -> None:
        self._image, self._templates = image, templates
        self._patches: weakref.WeakKeyDictionary[Entry, dict[Any, Array]] = weakref.WeakKeyDictionary()
        self._tones: weakref.WeakKeyDictionary[Entry, Any] = weakref.WeakKeyDictionary()
        self._pictures: dict[tuple[Template, bool], Template] = {}

    def canvas(self, entries: Sequence[Entry], shown: Sequence[Entry], view: View) -> Canvas:
        """Draw ``shown``, the first on top, on a canvas that has room for all ``entries``."""
        plane, paint = self._image, partial(self._paint, view, _MOST_KEPT / len(entries))
        brush = Brush(paint, np.zeros((), np.uint32), _unpacked)
        if spans_frames(entries, plane):
            levels = drawn(brush, shown, np.array([(0, 0), plane.shape]), plane.frames, at_once=False)
            placement = plane.placement(np.eye(3), all_frames=True)
            return Canvas([plane.embed(level, all_frames=True) for level in levels], placement)
        plane = plane.at(entries[0].match.frame)
        if len(shown) == 1 and view.kind in _IN_OWN_COLORS and _is_affine(shown[0].match, plane):
            return self._at_own_resolution(shown[0], view)
        boxes = np.array([entry.box for entry in {*entries, *shown}])
        box = np.array([boxes[:, 0].min(0), np.maximum(boxes[:, 1].max(0), boxes[:, 0].min(0) + 1)])
        pixels = max(np.prod(box[1] - box[0]), np.prod(boxes[:, 1] - boxes[:, 0], 1).sum() / 4)
        levels = drawn(brush, shown, box, None, at_once=pixels <= _MOST_AT_ONCE)
        return Canvas([plane.embed(level) for level in levels], plane.placement(translation(box[0])))

    def prepare(self, entries: Sequence[Entry], shown: Sequence[Entry], view: View) -> None:
        """Draw the patches that napari will ask for first: those of the coarsest level."""
        if not spans_frames(entries, self._image):
            np.asarray(self.canvas(entries, shown, view).levels[-1])

    def in_own_colors(self, found: Match) -> Array:
        """Return a match's template as RGBA, on its own grid."""
        return _unpacked(_packed(self._picture(found, colored=True).mean))

    def _at_own_resolution(self, entry: Entry, view: View) -> Canvas:
        """Leave the resampling to napari, so that a template finer than the image keeps its detail."""
        found = entry.match
        rows, cols = np.ogrid[: found.geometry.template_shape[0], : found.geometry.template_shape[1]]
        points = (down * rows + across * cols + shift for down, across, shift in found.matrix[:2])
        pixels = _packed(self._picture(found, colored=True).mean) * _uncovered(entry, view, *points)
        return Canvas([_unpacked(pixels)], self._image.placement(found.matrix))

    def _paint(self, view: View, room: float, entry: Entry, rows: slice, cols: slice) -> Array:
        """Return an entry's patch, and keep it if it has no more than ``room`` pixels."""
        kind = "template" if view.dragged and view.kind == _COMPOSITE else view.kind
        kind = _OWN if kind in _IN_OWN_COLORS else kind
        known = self._patches.setdefault(entry, {})
        key = kind, rows.start, rows.stop, cols.start, cols.stop, rows.step
        if (patch := known.get(key)) is None:
            patch = self._patch(kind, entry, rows, cols)
            if patch.size + sum(each.size for each in list(known.values())) > room:
                known.clear()
            if patch.size <= room:
                known[key] = patch
        return patch * _uncovered(entry, view, *np.ogrid[rows, cols]) if view.kind in _IN_PART else patch

    def _patch(self, kind: str, entry: Entry, rows: slice, cols: slice) -> Array:
        template = self._warped(entry, rows, cols, colored=kind == _OWN)
        if kind == _OWN:
            return _packed(template)
        if kind == "edges":
            return _edges(template)
        if kind == "template":
            return _packed(template[..., None] * (0, 1, 0), opacity=0.5)
        image = self._under(entry, rows, cols)
        if (np.add(image.shape, 1) * rows.step > entry.box[1] - entry.box[0]).all():
            tones = _matched_tones(template, image)
        elif (tones := self._tones.get(entry)) is None:  # a tile, which must agree with its neighbors
            step = -(-np.ptp(entry.box, axis=0).max() // _TONE_SAMPLES)
            whole = [slice(start, stop, int(step)) for start, stop in entry.box.T.tolist()]
            tones = _matched_tones(self._warped(entry, *whole), self._under(entry, *whole))
            self._tones[entry] = tones
        image = np.interp(image, *tones).astype(np.float32)
        middle, half = (template + image) / 2, _CHROMA * (template - image)
        colors = np.stack([middle - half, middle + half, middle - half], -1)
        return _packed(colors, opacity=_FAINT if entry.match.look_alike else 1.0)

    def _warped(self, entry: Entry, rows: slice, cols: slice, *, colored: bool = False) -> Array:
        found = replace(entry.match, template=self._picture(entry.match, colored=colored))
        shape = len(range(rows.stop)[rows]), len(range(cols.stop)[cols])
        return Matches([found]).render((rows.start, cols.start), shape, rows.step)

    def _under(self, entry: Entry, rows: slice, cols: slice) -> Array:
        """Return the image in grey, or in the one channel that shows the template."""
        plane = self._image.at(entry.match.frame)
        pixels = np.atleast_3d(np.asarray(crop(plane.pixels(), (rows, cols))))
        found = entry.match
        channel = found.options.channel if found.found_channel is None else found.found_channel
        if isinstance(channel, int) and plane.has_channels:
            return pixels[..., channel].astype(float)
        return pixels[..., : 3 if plane.rgb else None].mean(2, dtype=float)

    def _picture(self, found: Match, *, colored: bool) -> Template:
        """Return a template from 0 to 1: in grey, or in its own colors."""
        template, source = found.template, self._templates.get(found.label)
        if (template, colored) not in self._pictures:
            values = self._colored(template, source) if colored else _stretched(grey(template))
            self._pictures[template, colored] = Template(values, template.mask)
        return self._pictures[template, colored]

    def _colored(self, template: Template, source: LayerPlane | None) -> Array:
        plane, mean = source or self._image, all_channels(template)
        if plane.rgb and mean.shape[2] == 3:
            return _stretched(mean, plane.styles[0])
        channels = np.moveaxis(mean, 2, 0) if len(plane.styles) == mean.shape[2] else [grey(template)]
        own = source is not None and len(channels) == mean.shape[2]
        colors = np.zeros((*mean.shape[:2], 3), np.float32)
        for channel, style in zip(channels, plane.styles, strict=False):
            table = style["colormap"].map(np.linspace(0, 1, 256))[:, :3].astype(np.float32)
            colors += table[np.nan_to_num(255 * _stretched(channel, style if own else None)).astype(np.uint8)]
        colors[np.isnan(grey(template))] = np.nan
        return colors


def _matched_tones(template: Array, image: Array) -> Any:
    """Return the curve that gives the object the template's histogram, reversed if its contrast is."""
    step = -(-max(image.shape) // _TONE_SAMPLES)
    template, image = template[::step, ::step], image[::step, ::step]
    if not (known := np.isfinite(template) & np.isfinite(image)).any():
        return _TONES, _TONES
    template, image = template[known], image[known]
    places = (_TONES * len(image)).astype(int)
    reverse = (template - template.mean()) @ (image - image.mean()) < 0
    return np.sort(image)[places], np.sort(template)[places][:: -1 if reverse else 1]


def _stretched(values: Array, style: dict[str, Any] | None = None) -> Array:
    """Return values from 0 to 1, by a layer's contrast limits and gamma, or else by their own range."""
    low, high = contrast_limits(values) if style is None else style["contrast_limits"]
    scaled = ((values - low) / (high - low)).astype(np.float32).clip(0, 1)
    return scaled if style is None else scaled ** style["gamma"]


def _packed(colors: Array, opacity: float = 1.0) -> Array:
    """Turn (rows, cols, 3) colors from 0 to 1 into packed RGBA, which is 0 where they are NaN."""
    known = ~np.isnan(colors[..., 0])
    rgba = np.full((*known.shape, 4), round(255 * opacity), np.uint8)
    rgba[..., :3] = np.fmin(np.fmax(255 * colors + 0.5, 0), 255)
    return rgba.view(np.uint32)[..., 0] * known


def _unpacked(pixels: Array) -> Array:
    return np.ascontiguousarray(pixels)[..., None].view(np.uint8)


def _uncovered(entry: Entry, view: View, rows: Array, cols: Array) -> Any:
    """Tell at which of the image's points the template shows."""
    (top, left), (bottom, right) = entry.box
    if view.kind == "swipe":
        return cols < left + view.swipe * (right - left)
    side = max(bottom - top, right - left, 1) / _SQUARES
    return view.kind != "checkerboard" or ((rows - top) // side + (cols - left) // side) % 2 == 0


def _edges(template: Array) -> Array:
    """Return the strongest edges as bright lines in a dark halo, which show on any ground."""
    from skimage.feature import canny

    known = np.isfinite(template)
    low = 1 - _EDGE_SHARE * known.mean()
    lines = canny(np.nan_to_num(template), 1.5, low, (1 + low) / 2, known, use_quantiles=True)
    return np.where(lines, _EDGE, _HALO * ndimage.binary_dilation(lines))


def _is_affine(found: Match, plane: LayerPlane) -> bool:
    """Tell whether a layer's ``affine`` can show a match. In a stack, napari could not slice across it."""
    return len(plane.index) == 2 and found.pose.deformation is None and not any(found.pose.perspective)
