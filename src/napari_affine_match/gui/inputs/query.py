"""A search that has been read from the layers, and can run anywhere."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from ...api import Recipe, place
from ...model import Options, Progress
from ...results import Match, Matches
from .areas import Area, whole_mask
from .flips import flipped_axes, unflipped
from .lazy import crop
from .planes import LayerPlane
from .saved import describe, in_world
from .templates import TemplateSource, as_input, whole_image

# Candidates down to this probability are kept for the score slider: lower finds more, and takes longer.
_FAINTEST = 0.01

_Flips = Mapping[Any, tuple[int, ...]]  # the axes to reverse, of each label's template


@dataclass(frozen=True, eq=False)
class Query:
    """One press of the Match button, with no reference to the viewer.

    Attributes
    ----------
    templates
        By their labels. A lone template's is None.
    region
        The pixels to search: an area, a boolean array, or None for all.
    key
        What tells this job from others: the layers, and the plane or the stack that is searched.
    python
        The console line that repeats the search.
    """

    image: LayerPlane
    templates: Mapping[Any, TemplateSource]
    region: Any
    find: str
    all_planes: bool
    teach: bool
    options: Options
    key: tuple[Any, ...]
    python: str

    @property
    def template(self) -> TemplateSource:
        """The first template."""
        return next(iter(self.templates.values()))

    @property
    def name(self) -> str:
        """What the result is named after."""
        if self.find == "drift":
            return f"{self.image.name} drift"
        layers = {source.name for source in self.templates.values()}
        if None in self.templates or (self.find == "track" and len(layers) == 1):
            return self.template.name
        first, *others = self.templates
        return " + ".join(self.templates) if len(others) < 3 else f"{first} + {len(others)} more"

    @property
    def many_planes(self) -> bool:
        """Whether the whole stack is searched."""
        return self.all_planes or self.find in ("track", "drift")

    def continues(self, earlier: Query | None) -> bool:
        """Tell whether both seek all of one kind in one place, this perhaps from more examples."""
        if not (earlier and self.key == earlier.key and self.find == earlier.find == "all"):
            return False
        return all(source.areas & earlier.templates[label].areas for label, source in self.templates.items())

    def accepts(self, found: Match) -> bool:
        """Tell whether a candidate counts as a match."""
        return self.find == "drift" or found.probability >= self.options.min_probability

    def run(self, progress: Progress | None = None, on_frame: Callable[[Match], Any] = bool) -> Matches:
        """Search. The result holds doubtful candidates too: see ``accepts``.

        Tracking also hands each match to ``on_frame`` as soon as it is known. If one layer is shown
        mirrored, the template is sought as it is shown and, failing that, as it is stored.
        """
        matches = self._search(flips := self._flips(), progress, on_frame)
        if any(flips.values()) and not any(map(self.accepts, matches)):
            return self._search({}, progress, on_frame)
        return matches

    def blank(self, label: str | None = None) -> Match:
        """Return a match with a template of this search and its options, and no particular pose."""
        source = self.templates[label]
        template, mask = source.read()
        keywords: dict[str, Any] = self.options.to_dict() | source.calibration.spacings
        found = place(template, self.image.shape, np.eye(3), mask=mask, **keywords)
        return replace(found, searched=describe(self.image), label=label)

    def recipe(self, options: Options) -> Recipe:
        """Return this search for any files. They bring their own pixel size, unless one was typed."""
        plane, axes = self.image, self.image.file.axes
        if options.channel is None and plane.with_channels is not plane:
            options = replace(options, channel=plane.index[axes.index("C")])  # the one on screen
        return self._recipe(
            self._flips(),
            options=options,
            image_mask=whole_mask(self.region, plane),
            measure=self.find == "all",
            image_spacing=self.template.calibration.image if plane.typed else None,
            channel_axis=None if plane.channel_axis is None or axes[plane.channel_axis] == "C" else 0,
        )

    def _flips(self) -> _Flips:
        return {label: flipped_axes(source.plane, self.image) for label, source in self.templates.items()}

    def _recipe(self, flips: _Flips, **arguments: Any) -> Recipe:
        start = (self.image.frame or 0) if self.find in ("track", "drift") else 0
        if self.find == "drift":
            return Recipe(None, "drift", start=start, **arguments)
        templates = {}
        for label, source in self.templates.items():
            try:
                template, mask = source.read(flips.get(label, ()))
                templates[label] = Recipe(template, mask=mask).template
            except ValueError as error:
                raise ValueError(f"{label}: {error}") if label else error from None
        sought = templates.get(None, templates)
        return Recipe(sought, self.find, all_planes=self.all_planes, start=start, **arguments)

    def _search(self, flips: _Flips, progress: Progress | None, on_frame: Callable[[Match], Any]) -> Matches:
        box, mask = self.region.on(self.image) if isinstance(self.region, Area) else (None, self.region)
        floor = _FAINTEST if self.find == "all" else 1.0 if self.many_planes else 0.0
        options = replace(self.options, min_probability=min(self.options.min_probability, floor))
        calibrated = any(source.calibration.spacings for source in self.templates.values())
        spacing = self.template.calibration.image if calibrated else None
        recipe = self._recipe(flips, options=options, image_mask=mask, channel_axis=-1, image_spacing=spacing)
        known: dict[Any, Match] = {}  # a track's matches, which are placed as they come
        described = cache(lambda frame: describe(self.image.at(frame)))

        def placed(found: Match) -> Match:
            if box is not None:
                found = found.shifted((box[0].start, box[1].start), self.image.shape)
            found = in_world(unflipped(found, flips.get(found.label, ())), self.image)
            return replace(found, options=self.options, searched=described(found.frame))

        def tracked(found: Match) -> None:
            known[found.frame, found.label] = placed(found)
            on_frame(known[found.frame, found.label])

        if not self.many_planes and box is None:
            image = whole_image(self.image)
        else:
            image = self.image.pixels(all_frames=self.many_planes)
            image = as_input(self.image, crop(image, np.s_[:,] * self.many_planes + box) if box else image)
        matches = recipe.search(image, progress=progress, on_match=tracked)
        return matches.mapped(lambda found: known.get((found.frame, found.label)) or placed(found))
