"""Templates that are cut from layers."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from scipy import ndimage

from ...api import learn_template
from ...files import MICROMETER, ImageFile
from ...image import Multiscale, without_alpha
from ...model import Array, Template
from ...results import Match
from .areas import Area, whole_mask
from .calibration import Calibration
from .flips import flip
from .lazy import crop
from .planes import LayerPlane


@dataclass(frozen=True, eq=False)
class TemplateSource:
    """Where a template comes from."""

    name: str  # of the layer that was chosen as the template
    plane: LayerPlane  # which holds its pixels
    drawn: Area | None = None  # the part of the plane to cut out, or None for all of it
    mask: Any = None  # the pixels that count: an area, a boolean array, or None
    learned: Template | None = None  # the learned template that the plane shows
    more: tuple[TemplateSource, ...] = ()  # further examples, from the same layer
    lessons: tuple[tuple[TemplateSource, bool], ...] = ()  # corrected objects, and whether each is wanted
    calibration: Calibration = field(default_factory=Calibration)

    @property
    def origin(self) -> tuple[int, ...]:
        """The pixel of ``plane`` that is the template's first."""
        return (0, 0) if self.drawn is None else tuple(part.start for part in self.drawn.on(self.plane)[0])

    @property
    def areas(self) -> set[Any]:
        """The ``key`` of each example's area."""
        return {each.drawn and each.drawn.key for each in (self, *self.more)}

    def is_cut_from(self, image: LayerPlane) -> bool:
        """Tell whether it was drawn on the layers of a plane."""
        return self.drawn is not None and self.plane.ids == image.ids

    def read(self, flips: tuple[int, ...] = ()) -> tuple[Any, Any]:
        """Return a search's ``template``, which knows its pixel size, and ``mask``, with some axes reversed.

        With further examples or lessons, it is learned from all.
        """
        parts = (self._taught, None) if self.more or self.lessons else self._own()
        template, mask = (flip(each, flips) for each in parts)
        info, (_, size, unit) = (self.learned and self.learned.info) or self.plane.declared, self.calibration
        info = replace(info, position=None, pixel_size=size, unit=unit and MICROMETER)
        if isinstance(template, Template):
            return replace(template, info=info), mask
        return ImageFile([template], "YXC"[: template.ndim], replace(info, rgb=self.plane.rgb)), mask

    def example(self) -> Array:
        """Return this one picture, with NaN where it does not count."""
        pixels, mask = self._own()
        return masked(pixels.mean if isinstance(pixels, Template) else pixels, mask)

    @cached_property
    def _taught(self) -> Template:
        base, scale = self.learned, np.divide(*self.calibration.spacings.values() or [(1, 1)] * 2)
        examples = [*((base and base.examples) or [self.example()]), *(each.example() for each in self.more)]
        wrong = list(base.counterexamples if base else ())
        for source, wanted in self.lessons:  # which are in the image's pixels
            pixels = source.example()
            if not np.allclose(scale, 1):
                pixels = ndimage.zoom(pixels, (*scale, 1)[: pixels.ndim], order=1)
            (examples if wanted else wrong).append(pixels)
        if len({each.shape[2:] for each in examples + wrong}) > 1:
            examples, wrong = ([np.atleast_3d(each).mean(2) for each in group] for group in (examples, wrong))
        return learn_template(examples, counterexamples=wrong, channel_axis=-1)

    def _own(self) -> tuple[Any, Any]:
        pixels, mask = self.plane.pixels(), whole_mask(self.mask, self.plane)
        if self.drawn is not None:
            box, marked = self.drawn.on(self.plane)
            pixels, mask = crop(pixels, box), marked if mask is None else marked & np.asarray(mask, bool)[box]
        return self.learned or as_input(self.plane, pixels), mask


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
