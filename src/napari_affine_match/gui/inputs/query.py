"""From layers to a search: read on the main thread, then run anywhere."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
from napari.layers import Image, Layer

from ...api import follow, match, match_all, match_each, place
from ...model import Options, Pair, Progress, Template
from ...results import Match, Matches
from .areas import Area, is_area, read_area
from .flips import flip, flipped_axes, unflipped
from .lazy import crop
from .planes import LayerPlane, slider_axes, unit_ratio
from .request import Request
from .saved import describe, in_world
from .templates import TemplateSource, as_input, grey, shown_under, whole_image

# Candidates down to this probability are kept for the score slider: lower finds more, and takes longer.
_FAINTEST = 0.01


@dataclass(frozen=True, eq=False)
class Query:
    """One press of the Match button, with no reference to the viewer.

    Attributes
    ----------
    region
        The pixels to search: an area, a boolean array, or None for all.
    spacings
        The ``image_spacing`` and ``template_spacing`` arguments, if any.
    assumption
        What was assumed about the pixel sizes, as a sentence.
    key
        What tells this job from others: the two layers, and the plane or the stack that is searched.
    python
        The console line that repeats the search.
    """

    image: LayerPlane
    template: TemplateSource
    region: Any
    find: str
    all_planes: bool
    options: Options
    spacings: dict[str, Pair]
    assumption: str
    key: tuple[Any, ...]
    python: str

    @property
    def many_planes(self) -> bool:
        """Whether the whole stack is searched."""
        return self.all_planes or self.find == "track"

    def accepts(self, found: Match) -> bool:
        """Tell whether a candidate counts as a match."""
        return found.probability >= self.options.min_probability

    def run(
        self,
        progress: Callable[[float], None] | None = None,
        on_frame: Callable[[Match], None] = lambda _: None,
    ) -> Matches:
        """Search. The result holds doubtful candidates too: see ``accepts``.

        Tracking also hands each match to ``on_frame`` as soon as it is known. If one layer is shown
        mirrored, the template is sought as it is shown and, failing that, as it is stored.
        """
        flips = flipped_axes(self.template.plane, self.image)
        matches = self._search(flips, progress, on_frame)
        return (
            self._search((), progress, on_frame) if flips and not any(map(self.accepts, matches)) else matches
        )

    def blank(self) -> Match:
        """Return a match with this search's template and options, and no particular pose."""
        template, mask = self.template.read()
        keywords = self.options.to_dict() | self.spacings
        found = place(template, self.image.shape, np.eye(3), mask=mask, channel_axis=-1, **keywords)
        return replace(found, searched=describe(self.image))

    def _search(
        self, flips: tuple[int, ...], progress: Progress | None, on_frame: Callable[[Match], None]
    ) -> Matches:
        template, mask = (flip(each, flips) for each in self.template.read())
        box, image_mask = self.region.on(self.image) if isinstance(self.region, Area) else (None, self.region)
        floor = _FAINTEST if self.find == "all" else 1.0 if self.many_planes else 0.0
        options = replace(self.options, min_probability=min(self.options.min_probability, floor))
        arguments: dict[str, Any] = options.to_dict() | self.spacings
        arguments |= {"mask": mask, "image_mask": image_mask, "channel_axis": -1, "progress": progress}
        described = cache(lambda frame: describe(self.image.at(frame)))

        def placed(found: Match) -> Match:
            if box is not None:
                found = found.shifted((box[0].start, box[1].start), self.image.shape)
            found = in_world(unflipped(found, flips), self.image)
            return replace(found, options=self.options, searched=described(found.frame))

        if not self.many_planes and box is None:
            image = whole_image(self.image)
        else:
            image = self.image.pixels(all_frames=self.many_planes)
            region = (slice(None),) * self.many_planes + (box or ())
            image = as_input(self.image, image if box is None else crop(image, region))
        if self.find == "track":
            followed, failures = [], dict[int, str]()
            arguments |= {"start": self.image.frame, "on_failure": failures.__setitem__}
            for found in map(placed, follow(image, template, **arguments)):
                followed.append(found)
                on_frame(found)
            return Matches(sorted(followed, key=lambda found: found.frame or 0), failures)
        if self.all_planes:
            matches = match_each(image, template, self.find, **arguments)
            return Matches(map(placed, matches), matches.failures)
        if self.find == "all":
            return Matches(map(placed, match_all(image, template, **arguments)))
        best = match(image, template, **arguments)
        return Matches([] if best is None else [placed(best)])


def read_query(viewer: Any, request: Request) -> Query:
    """Check a request against the viewer, and take what the search needs from the layers."""
    images = _images("image_layer", _layers(viewer, "image_layer", request.image_layer))
    templates = _layers(viewer, "template_layer", request.template_layer)
    image = LayerPlane.of(viewer, images, frame_axis=request.axis, channel_axis=request.channel_axis)
    many_planes = request.all_planes or request.find == "track"
    if many_planes and image.frame_axis is None:
        raise ValueError(f"{image.name!r} is a single plane: choose a stack, such as a time-lapse.")

    drawn = read_area(viewer, templates[0], selected=True) if is_area(templates[0]) else None
    if drawn is None:
        sources = _images("template_layer", templates)
        if sources == images and request.mask is None and not many_planes:
            raise ValueError("The template is the image itself: choose another layer, or draw a shape on it.")
    elif request.drawn_on is None:
        sources = shown_under(viewer, drawn, images)
    else:
        sources = _images("drawn_on", _layers(viewer, "drawn_on", request.drawn_on))
    template = TemplateSource(
        name=templates[0].name,
        plane=LayerPlane.of(
            viewer,
            sources,
            point=None if drawn is None else drawn.point,
            channel_axis=_template_channels(viewer, image, images[0], sources[0]),
        ),
        drawn=drawn,
        mask=_mask(viewer, "mask", request.mask),
        learned=_learned(sources[0]) if drawn is None else None,
    )
    spacings, assumption = _calibration(image, template.plane, request)
    drawn_on = None if drawn is None or sources == images else sources
    planes = (image.frame_axis, image.at(0).index) if many_planes else image.index
    return Query(
        image=image,
        template=template,
        region=_mask(viewer, "image_mask", request.image_mask),
        find=request.find,
        all_planes=request.all_planes,
        options=request.options,
        spacings=spacings,
        assumption=assumption,
        key=(image.ids[0], templates[0].unique_id, request.find == "track", planes),
        python=replace(request, image_layer=images, template_layer=templates, drawn_on=drawn_on).python(),
    )


def _layers(viewer: Any, name: str, given: Any) -> list[Any]:
    """Return the viewer's own layers for a layer, a name, or a list of them."""
    layers = list(given) if isinstance(given, list | tuple) else [given]
    if not layers or not all(isinstance(each, Layer | str) and each in viewer.layers for each in layers):
        raise ValueError(f"{name} must be a layer in this viewer, or its name: add it to the viewer first.")
    return [viewer.layers[viewer.layers.index(each)] for each in layers]


def _images(name: str, layers: list[Any]) -> list[Any]:
    for layer in layers:
        if not isinstance(layer, Image):
            kind = type(layer).__name__
            raise ValueError(f"{name} is the {kind} layer {layer.name!r}, but must be an Image layer.")
    return layers


def _mask(viewer: Any, name: str, given: Any) -> Area | Any:
    if not isinstance(given, Layer | str):
        return given
    (layer,) = _layers(viewer, name, given)
    if not is_area(layer):
        raise ValueError(f"{name} is {layer.name!r}, but must be a Shapes layer, a Labels layer or an array.")
    return read_area(viewer, layer)


def _learned(layer: Any) -> Template | None:
    """Return the learned template that a layer shows, unless its pixels have been replaced since."""
    template = layer.metadata.get("template")
    shown = isinstance(template, Template) and np.array_equal(grey(template), layer.data, equal_nan=True)
    return template if shown else None


def _template_channels(viewer: Any, plane: LayerPlane, image: Any, template: Any) -> int | None:
    """Return the template layer's channel axis: the image's, counted from the end, if it has one there."""
    if plane.channel_axis is None:
        return None
    axis = plane.channel_axis - image.ndim + template.ndim
    return axis if axis in slider_axes(viewer, template) else None


def _calibration(image: LayerPlane, template: LayerPlane, request: Request) -> tuple[dict[str, Pair], str]:
    """Return the spacing arguments, and a sentence that says what they assume."""
    own, other = image.spacing, template.spacing
    if other is not None:
        factor = unit_ratio(template.unit, image.unit)
        other = (other[0] * factor, other[1] * factor)
    own = own if request.image_spacing is None else request.image_spacing
    other = other if request.template_spacing is None else request.template_spacing
    if own is None and other is None:
        return {}, "Neither layer is calibrated, so pixels are taken as equal."
    if own is None or other is None:
        known = "template" if own is None else "image"
        return {}, f"Only the {known} is calibrated, so pixels are taken as equal."
    unit = next((f" {plane.unit_names[0]}" for plane in (image, template) if plane.has_unit), "")
    sizes = [" × ".join(dict.fromkeys(f"{size:.4g}" for size in np.ravel(pair))) for pair in (own, other)]
    sentence = f"Calibrated pixel sizes were used: image {sizes[0]}{unit}, template {sizes[1]}{unit}."
    return {"image_spacing": own, "template_spacing": other}, sentence
