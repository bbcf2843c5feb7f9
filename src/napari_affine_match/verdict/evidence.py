"""The verdict: how much better the template explains a place than background does, in log odds.

There are two ways to be there. This very object shares its texture with the template, at every size
of detail. A look-alike shares only the coarse shape. The constants of the first are a logistic
regression on present and absent objects; those of the second part round objects from clutter.
"""

from __future__ import annotations

import math
from functools import cached_property

import numpy as np

from ..image import TemplatePlanes
from ..model import Options
from .learned import Kind, loose_kind
from .likeness import Likeness
from .objectness import Figure, figure_of

_SAME = 7.3  # the evidence of a fully visible place, before its texture
_PER_DETAIL = 0.24  # for each unit of Likeness.detail
_BEYOND_CHANCE, _PER_MORE_DETAIL = 42.0, 0.5  # no coincidence has more detail, so each unit then adds more
_PER_HIDDEN = 12.0  # for setting all of the template aside; any pose agrees somewhere
_PER_LEAD = 14.0  # for standing e times above the rest of the image in screening, in a usual search
_OBJECT_LEAD = 0.7  # lost by a single object, for which any blob on an empty ground stands out

_ALIKE = -2.5  # the evidence of a look-alike, before its resemblance
_PER_RESEMBLANCE = 12.0  # lower admits round clutter; higher loses dim and crowded objects
_PER_STRETCH, _PER_ZOOM = 6.0, 3.0  # objects of a kind have much the same proportions and size
_PER_CLEAR = 9.0  # for the score's excess over the whole's correlation, in a crowd
_PER_UNSEEN = 60.0  # below about half in view: a fragment resembles anything
_CLOSEST = 3.0  # resemblance beyond this is texture, and is counted as that
_NOT_AN_OBJECT = 20.0  # charged to look-alikes of a field of view, which are coincidences
_NO_COINCIDENCE = (0.965, 0.995)  # and waived over this range of correlation, as for a plain bar or edge

_LEAST_HUE = 0.75  # two stains of one tissue agree better than this; red and green agree worse
_PER_HUE = 20.0  # evidence falls by a factor e for each 1 / this below it

_USUAL_SEARCH = 15.0  # the log of the number of poses in the searches that set these constants
_TEMPERING = 0.3  # scores are overconfident, so the search-size penalty is scaled by this
_RESOLUTION = 10  # positions that the search tells apart, across one object


def resemblance(likeness: Likeness) -> float:
    """Return how alike the coarse shapes are. Clutter reaches about 1, and look-alikes 1.5 to 3."""
    whole = math.atanh(min(likeness.whole, 0.99))
    # Edges that meet exactly along part of an outline do not make up for the rest of it.
    return min(0.85 * min(likeness.shape, whole + 0.3) + 0.75 * whole, _CLOSEST)


def hue_factor(likeness: Likeness) -> float:
    """Return the share of its evidence that a place keeps, given how well its colors agree."""
    return math.exp(-_PER_HUE * max(_LEAST_HUE - likeness.hue, 0))


class Verdict:
    """The evidence for one template under one set of options."""

    def __init__(self, template: TemplatePlanes, options: Options) -> None:
        self.template, self.options = template, options

    @cached_property
    def figure(self) -> Figure:
        """The template as object and ground."""
        return figure_of(self.template)

    @cached_property
    def kind(self) -> Kind | None:
        """The model of a loose class, or None."""
        return loose_kind(self.template)

    def log_evidence(self, likeness: Likeness, others_known: bool = False) -> float:
        """Return the log of how much likelier this is from the object than from one place of background.

        With ``others_known``, the image is known to hold the template, so look-alikes surprise less.
        """
        same = _SAME + _PER_DETAIL * likeness.detail - _PER_HIDDEN * (1 - likeness.visible)
        same += _PER_MORE_DETAIL * max(likeness.detail - _BEYOND_CHANCE, 0)
        alike = _ALIKE + _PER_RESEMBLANCE * resemblance(likeness) - _PER_HIDDEN * (1 - likeness.in_view)
        if (
            others_known
        ):  # neighbors and covers are then expected, so the clear part speaks for some of the rest
            alike += _PER_CLEAR * max(min(likeness.score, 0.95) - likeness.whole, 0)
        alike -= _PER_UNSEEN * max(0.55 - likeness.in_view, 0)
        alike -= _PER_STRETCH * likeness.stretch + _PER_ZOOM * abs(likeness.zoom)
        if alike > same - 5:
            doubt = float(np.interp(likeness.whole, _NO_COINCIDENCE, (1, 0))) / (1 + others_known)
            alike -= _NOT_AN_OBJECT * doubt * (1 - self.figure.objectness)
        return float(np.logaddexp(same, alike)) * hue_factor(likeness)

    def lead_evidence(self, shape: tuple[int, int], lead: float, likeness: Likeness) -> float:
        """Return what is added by standing out from the rest of the image.

        The best few of many poses lie closer together than the best few of a few, so a lead then means more.
        """
        worth = _PER_LEAD * self._log_poses(shape) / _USUAL_SEARCH
        if lead > 1 and likeness.detail < 2 * _BEYOND_CHANCE:
            worth *= 1 - _OBJECT_LEAD * self.figure.objectness
        return worth * math.log(max(lead, 1)) * (likeness.hue >= _LEAST_HUE)

    def search_size(self, shape: tuple[int, int]) -> float:
        """Return the evidence that a match must have to pay for searching an image of this shape."""
        return _USUAL_SEARCH + _TEMPERING * (self._log_poses(shape) - _USUAL_SEARCH)

    def waived_charge(self, shape: tuple[int, int]) -> float:
        """Return what ``search_size`` leaves out, which a true likelihood ratio must pay too."""
        return self._log_poses(shape) - self.search_size(shape)

    def _log_poses(self, shape: tuple[int, int]) -> float:
        """Return the log of the number of distinct poses in an image of this shape."""
        options, motion, (low, high) = (
            self.options,
            self.options.motion,
            self.template.scales(self.options.motion),
        )
        room = math.prod(shape) * math.prod(self.template.geometry.image_spacing)
        places = room / (self.template.area * low * math.sqrt(low * high))
        turns = 1 + min(motion.rotation_range[1] - motion.rotation_range[0], 360) / 18
        shapes = (1 + 3 * math.log2(high / low)) * (1 + 4 * math.log2(motion.max_stretch) ** 2)
        variants = (1 + options.allow_mirror) * (1 + options.allow_inverted)
        return math.log(max(places, 1) * _RESOLUTION**2 * turns * shapes * variants)
