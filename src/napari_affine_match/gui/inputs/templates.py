"""Templates that are cut from layers."""

from __future__ import annotations

import weakref
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from napari.layers import Image

from ...api import learn_template
from ...image import Multiscale, without_alpha
from ...model import Array, Pair, Template
from ...results import Match
from .areas import Area
from .lazy import crop
from .planes import LayerPlane, data_to_screen

MADE_HERE = "affine_match"
"""The metadata key of layers that only show a result, and so are never offered as input."""
SAMPLE = "affine_match_sample"
"""The metadata key that says whether a sample's layer is its "image" or its "template"."""

# The template layers that were hidden to uncover a result, each with the ``key`` of each area cut from it.
_SET_ASIDE: weakref.WeakKeyDictionary[Any, Any] = weakref.WeakKeyDictionary()


def is_result(layer: Any) -> bool:
    """Tell whether a layer only shows a result."""
    return MADE_HERE in layer.metadata


@dataclass(frozen=True, eq=False)
class TemplateSource:
    """Where a template comes from.

    Attributes
    ----------
    name
        Of the layer that was chosen as the template.
    plane
        What holds its pixels.
    drawn
        The part of ``plane`` to cut out, or None for all of it.
    mask
        The pixels that count: an area, a boolean array, or None.
    learned
        The learned template that ``plane`` shows, or None.
    more
        Further examples of its kind, from the same layer.
    lessons, lesson_scale
        The user's corrections of earlier results, each an object and whether it is wanted; and how many of
        the template's pixels one of theirs is.
    """

    name: str
    plane: LayerPlane
    drawn: Area | None = None
    mask: Any = None
    learned: Template | None = None
    more: tuple[TemplateSource, ...] = ()
    lessons: tuple[tuple[TemplateSource, bool], ...] = ()
    lesson_scale: Pair = (1.0, 1.0)

    def read(self) -> tuple[Any, Any]:
        """Return the ``template`` and ``mask`` arguments of a search. With other examples, learn from all."""
        return (self._taught, None) if self.more or self.lessons else self._own()

    def example(self) -> Array:
        """Return this one picture, with NaN where it does not count."""
        pixels, mask = self._own()
        return masked(pixels.mean if isinstance(pixels, Template) else pixels, mask)

    @cached_property
    def _taught(self) -> Template:
        from scipy import ndimage

        base = self.learned
        examples = [*((base and base.examples) or [self.example()]), *(each.example() for each in self.more)]
        wrong = list(base.counterexamples if base else ())
        for source, wanted in self.lessons:
            pixels = source.example()
            if not np.allclose(self.lesson_scale, 1):
                pixels = ndimage.zoom(pixels, (*self.lesson_scale, 1)[: pixels.ndim], order=1)
            (examples if wanted else wrong).append(pixels)
        if len({each.shape[2:] for each in examples + wrong}) > 1:
            examples, wrong = ([np.atleast_3d(each).mean(2) for each in group] for group in (examples, wrong))
        return learn_template(examples, counterexamples=wrong, channel_axis=-1)

    def _own(self) -> tuple[Any, Any]:
        pixels, mask = self.plane.pixels(), self.mask
        if isinstance(mask, Area):
            box, marked = mask.on(self.plane)
            mask = np.zeros(self.plane.shape, bool)
            mask[box] = marked
        if self.learned is not None:
            return self.learned, mask
        if self.drawn is not None:
            box, marked = self.drawn.on(self.plane)
            pixels, mask = crop(pixels, box), marked if mask is None else marked & np.asarray(mask, bool)[box]
        return as_input(self.plane, pixels), mask

    @property
    def origin(self) -> tuple[int, int]:
        """The pixel of ``plane`` that is the template's first."""
        return (0, 0) if self.drawn is None else self.drawn.on(self.plane).origin


def masked(pixels: Any, mask: Any) -> Array:
    """Return a crop with NaN where it does not count."""
    pixels = np.array(pixels, float)
    if mask is not None:
        pixels[~np.asarray(mask, bool)] = np.nan
    return pixels


def as_input(plane: LayerPlane, pixels: Any) -> Any:
    """Return a plane's pixels for a search with ``channel_axis=-1``. Only an RGB layer has alpha."""
    return without_alpha(pixels) if plane.rgb and pixels.shape[-1] == 4 else pixels


def whole_image(plane: LayerPlane) -> Any:
    """Return the ``image`` argument of a search, with any stored levels."""
    levels = [as_input(plane, plane.pixels(level)) for level in plane.levels]
    return levels[0] if len(levels) == 1 else Multiscale(levels)


def set_aside(layer: Any, source: TemplateSource) -> None:
    """Hide a template's layer. The same search still reads it as if it were on screen."""
    layer.visible = False
    _SET_ASIDE[layer] = {each.drawn.key for each in (source, *source.more) if each.drawn is not None}
    layer.events.visible.connect(_shown_again)


def _shown_again(event: Any) -> None:
    _SET_ASIDE.pop(event.source, None)


def _is_shown(layer: Any, area: Area) -> bool:
    return layer.visible or area.key in _SET_ASIDE.get(layer, ())


def shown_under(viewer: Any, area: Area, searched: list[Any]) -> list[Any]:
    """Return the image that was on screen under an area: the searched one, unless another hides it."""
    for layer in reversed(viewer.layers):
        if not (isinstance(layer, Image) and _is_shown(layer, area)) or is_result(layer):
            continue
        try:
            under = area.touches(LayerPlane.of(viewer, [layer], point=area.point))
        except ValueError:  # it has no plane there
            continue
        if under and layer in searched:
            break
        if under and (layer.blending != "additive" or not searched[0].visible):
            return [layer]
    return searched


def channel_layers(viewer: Any, layer: Any, but: Any = None) -> list[Any]:
    """Return a layer, with the visible layers of its shape and place that may be its other channels."""
    place = data_to_screen(viewer, layer)
    others = [
        other
        for other in viewer.layers
        if isinstance(other, Image)
        and other not in (layer, but)
        and (other.visible or (not layer.visible and other in _SET_ASIDE))
        and not (is_result(other) or other.rgb or layer.rgb)
        and other.data.shape == layer.data.shape
        and np.allclose(data_to_screen(viewer, other), place)
    ]
    return [each for each in viewer.layers if each is layer or each in others]


def template_pixel(image: LayerPlane, found: Match | None = None) -> dict[str, Any]:
    """Return the ``scale`` and ``units`` of a layer on a match's template grid, or else on the image's."""
    scale = np.array(image.spacing or (1.0, 1.0))
    if found is not None:
        scale = scale * found.geometry.template_spacing / found.geometry.image_spacing
    return {"scale": scale, "units": (image.unit,) * 2}


def grey(template: Template, values: Array | None = None) -> Array:
    """Return a template's mean, or other ``values`` on its grid, in one channel and NaN outside its mask."""
    mean = np.atleast_3d(template.mean if values is None else values).mean(2, dtype=float).astype(np.float32)
    return mean if template.mask is None else np.where(template.mask, mean, np.nan)


@lru_cache(maxsize=8)
def all_channels(template: Template) -> Array:
    """Return (rows, cols, channels), also those that the search left out, with NaN outside the mask."""
    values = np.atleast_3d(template.mean if template.original is None else template.original)
    return values if template.mask is None else np.where(template.mask[..., None], values, np.nan)
