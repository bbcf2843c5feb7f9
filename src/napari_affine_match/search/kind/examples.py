"""What a template says of its kind before any image is seen: its examples, and their size and contrast."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ...image import Outline, Plane, Pyramid, TemplatePlanes, boxed_outline, find_outline
from ...model import Options, Pair, Template
from ...verdict import Body
from .features import contrast_of, measured
from .patches import Window

_ACROSS = 10  # grid steps across an object. More tells members apart; fewer loses the gaps between them
_LEAST_STEP = 1.2  # pixels. Less adds no detail, and memory grows as its inverse square
_MOST_COLORS = 3
_FAINTEST = 0.05  # of the leading color's contrast: a fainter feature is mostly noise, and is not amplified
_UNKNOWN_COUNT = 20  # examples that a learned template is worth, if it has not kept them


@dataclass(frozen=True, eq=False)
class Example:
    """One boxed picture, in the template's colors, and the outline of its object."""

    plane: Plane
    spacing: Pair
    outline: Outline


class Kind:
    """A checked template, made ready to seek others like it.

    Attributes
    ----------
    frame
        The template itself, to which poses refer.
    examples, count
        What it was learned from, or else itself; and how many examples that is worth.
    upright
        Whether several examples are taken as they were boxed, because their outlines are unclear.
    extent
        The typical example's half length and radius. Like ``step``, the grid's, they are physical.
    """

    def __init__(self, template: Template, planes: TemplatePlanes, options: Options) -> None:
        self.planes, self.options, spacing = planes, options, planes.geometry.template_spacing
        pictures = [planes.plane, *map(planes.like_own, template.examples)]
        outlined = [Example(each, spacing, find_outline(each, spacing)) for each in pictures]
        boxed = [Example(each, spacing, boxed_outline(each, spacing, pictures[0])) for each in pictures]
        self.count = len(template.examples) or (1 if template.std is None else _UNKNOWN_COUNT)
        clear = [each.outline.is_clear for each in outlined[1:] or outlined]
        self.upright = self.count > 1 and 2 * sum(clear) <= len(clear)
        self.frame, *examples = boxed if self.upright else outlined
        self.examples = examples or [self.frame]
        self.counterexamples = [
            Example(each, spacing, boxed_outline(each, spacing, each))
            for each in map(planes.like_own, template.counterexamples)
        ]
        body, size = Body.inside(self.frame.outline), np.array(spacing)
        self.body = Body(body.mask, body.linear / size[:, None], body.center / size - planes.geometry.middle)
        self.colors = min(len(planes.plane.pixels), _MOST_COLORS)
        sizes = [(each.outline.length, each.outline.radius) for each in self.examples]
        self.extent = np.exp(np.log(sizes).mean(0))
        self.step = max(2 * math.sqrt(self.extent.prod()) / _ACROSS, _LEAST_STEP * min(spacing))
        self.window = Window(*self.extent / self.step)
        self.measures = {
            each: self._measured(each.plane) for each in {self.frame, *self.examples, *self.counterexamples}
        }
        contrast = np.median([contrast_of(self.measures[each]) for each in self.examples], 0)
        self.contrast = np.hypot(contrast, _FAINTEST * contrast[0] + 1e-30)

    def _measured(self, plane: Plane) -> Plane:
        return measured(Pyramid(lambda _: plane), self.planes.step(self.step), self.colors)
