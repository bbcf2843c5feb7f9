"""From layers to a search: read on the main thread, then run anywhere."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
from napari.layers import Image, Layer

from ...api import follow, match, match_all, match_each
from ...model import Options, Pair, Template
from ...results import Match, Matches
from .areas import Area, is_area, read_area
from .lazy import crop
from .planes import LayerPlane, slider_axes, transform, unit_ratio
from .request import Request
from .templates import TemplateSource, as_input, shown_under, whole_image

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
        What tells the two layers from any others.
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

    def accepts(self, found: Match) -> bool:
        """Tell whether a candidate counts as a match."""
        return found.probability >= self.options.min_probability

    def run(
        self,
        progress: Callable[[float], None] | None = None,
        on_frame: Callable[[Match], None] = lambda _: None,
    ) -> Matches:
        """Search. The result holds doubtful candidates too: see ``accepts``.

        Tracking also hands each match to ``on_frame`` as soon as it is known.
        """
        template, mask = self.template.read()
        box, image_mask = self.region.on(self.image) if isinstance(self.region, Area) else (None, self.region)
        many = self.all_planes or self.find == "track"
        floor = _FAINTEST if self.find == "all" else 1.0 if many else 0.0
        options = replace(self.options, min_probability=min(self.options.min_probability, floor))
        arguments = {part.name: getattr(options, part.name) for part in fields(options)}
        arguments |= {"mask": mask, "image_mask": image_mask, "progress": progress, **self.spacings}
        if self.image.has_channels or self.template.plane.has_channels:
            arguments["channel_axis"] = -1

        def placed(found: Match) -> Match:
            if box is not None:
                found = found.shifted((box[0].start, box[1].start), self.image.shape)
            return replace(in_world(found, self.image), options=self.options)

        if self.find == "track":
            followed, failures = [], dict[int, str]()
            arguments |= {"start": self.image.frame, "on_failure": failures.__setitem__}
            for found in map(placed, follow(self._stack(box), template, **arguments)):
                followed.append(found)
                on_frame(found)
            return Matches(sorted(followed, key=lambda found: found.frame or 0), failures)
        if self.all_planes:
            matches = match_each(self._stack(box), template, self.find, **arguments)
            return Matches(map(placed, matches), matches.failures)
        image = (
            whole_image(self.image) if box is None else as_input(self.image, crop(self.image.pixels(), box))
        )
        if self.find == "all":
            return Matches(map(placed, match_all(image, template, **arguments)))
        best = match(image, template, **arguments)
        return Matches([] if best is None else [placed(best)])

    def _stack(self, box: tuple[slice, slice] | None) -> Any:
        stack = self.image.pixels(all_frames=True)
        return as_input(self.image, stack if box is None else crop(stack, (slice(None), *box)))


def in_world(found: Match, image: LayerPlane) -> Match:
    """Return a match that knows its frame and its place in the world."""
    plane = image.at(found.frame)
    row, col = transform(plane.to_world, plane.lift(np.array([found.pose.center]))[0])[list(plane.axes)]
    frame = found.frame if plane.frame is None else plane.frame
    return replace(found, frame=frame, world=(float(row), float(col)), world_units=plane.unit_names)


def read_query(viewer: Any, request: Request) -> Query:
    """Check a request against the viewer, and take what the search needs from the layers."""
    images = _images("image_layer", _layers(viewer, "image_layer", request.image_layer))
    templates = _layers(viewer, "template_layer", request.template_layer)
    image = LayerPlane.of(viewer, images, frame_axis=request.axis, channel_axis=request.channel_axis)
    if request.many_planes and image.frame_axis is None:
        raise ValueError(f"{image.name!r} is a single plane: choose a stack, such as a time-lapse.")

    drawn = read_area(viewer, templates[0], selected=True) if is_area(templates[0]) else None
    if drawn is None:
        sources = _images("template_layer", templates)
        if sources == images and request.mask is None and not request.many_planes:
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
    return Query(
        image=image,
        template=template,
        region=_mask(viewer, "image_mask", request.image_mask),
        find=request.find,
        all_planes=request.all_planes,
        options=request.options,
        spacings=spacings,
        assumption=assumption,
        key=(images[0].unique_id, templates[0].unique_id),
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
    return (
        template
        if isinstance(template, Template) and template.mean.shape[:2] == layer.data.shape[:2]
        else None
    )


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
