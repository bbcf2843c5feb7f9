"""From layers to a search: read on the main thread, then run anywhere."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
from napari.layers import Image, Layer

from ...api import Recipe, place
from ...files import MICROMETER, ImageFile
from ...model import Options, Pair, Progress, Template
from ...results import Match, Matches
from .areas import Area, is_area, read_area
from .calibration import Calibration
from .flips import flip, flipped_axes, unflipped
from .lazy import crop
from .planes import LayerPlane, slider_axes
from .request import Request
from .saved import describe, in_world
from .sources import declared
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
    calibration
        The two pixel sizes, as far as they are known.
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
    calibration: Calibration
    key: tuple[Any, ...]
    python: str

    @property
    def spacings(self) -> dict[str, Pair]:
        """The ``image_spacing`` and ``template_spacing`` arguments, if both are known."""
        return self.calibration.spacings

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
        recipe = self._recipe((), self.options, **self.spacings)
        keywords: dict[str, Any] = self.options.to_dict() | self.spacings
        found = place(recipe.template, self.image.shape, np.eye(3), **keywords)
        return replace(found, searched=describe(self.image))

    def recipe(self, options: Options) -> Recipe:
        """Return this search for any files. They bring their own pixel size, unless one was typed."""
        box, marked = self.region.on(self.image) if isinstance(self.region, Area) else (None, self.region)
        mask = marked if box is None else np.zeros(self.image.shape, bool)
        if box is not None:
            mask[box] = marked
        plane, file = self.image, self.image.file
        if options.channel is None and plane.with_channels is not plane and file is not None:
            options = replace(options, channel=plane.index[file.axes.index("C")])  # the one on screen
        is_undeclared = plane.channel_axis is not None and not (file and file.axes[plane.channel_axis] == "C")
        return self._recipe(
            flipped_axes(self.template.plane, plane),
            options,
            image_mask=mask,
            image_spacing=self.calibration.image if plane.typed else None,
            channel_axis=0 if is_undeclared else None,
        )

    def _recipe(self, flips: tuple[int, ...], options: Options, **arguments: Any) -> Recipe:
        template, mask = (flip(each, flips) for each in self.template.read())
        if not isinstance(template, Template):
            unit = MICROMETER if self.calibration.unit else None
            info = replace(
                self.template.plane.declared, position=None, pixel_size=self.calibration.template, unit=unit
            )
            template = ImageFile(
                [template], "YXC"[: template.ndim], replace(info, rgb=self.template.plane.rgb)
            )
        start = (self.image.frame or 0) if self.find == "track" else 0
        return Recipe(
            template,
            self.find,
            all_planes=self.all_planes,
            start=start,
            mask=mask,
            options=options,
            **arguments,
        )

    def _search(
        self, flips: tuple[int, ...], progress: Progress | None, on_frame: Callable[[Match], None]
    ) -> Matches:
        box, image_mask = self.region.on(self.image) if isinstance(self.region, Area) else (None, self.region)
        floor = _FAINTEST if self.find == "all" else 1.0 if self.many_planes else 0.0
        options = replace(self.options, min_probability=min(self.options.min_probability, floor))
        recipe = self._recipe(flips, options, image_mask=image_mask, channel_axis=-1, **self.spacings)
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
        return recipe.search(image, progress=progress, on_match=lambda found: on_frame(placed(found))).mapped(
            placed
        )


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
    typed = request.image_spacing, request.template_spacing
    if drawn is not None and sources == images:  # one picture has one pixel size
        typed = (typed[0] if typed[0] is not None else typed[1],) * 2
    calibration = Calibration.of(image, template.plane, typed, template.learned)
    image = image if typed[0] is None else calibration.typed_on(image)
    drawn_on = None if drawn is None or sources == images else sources
    planes = (image.frame_axis, image.at(0).index) if many_planes else image.index
    return Query(
        image=image,
        template=template,
        region=_mask(viewer, "image_mask", request.image_mask),
        find=request.find,
        all_planes=request.all_planes,
        options=_with_channel_index(request.options, image, template.plane),
        calibration=calibration,
        key=(image.ids[0], templates[0].unique_id, request.find == "track", planes),
        python=replace(request, image_layer=images, template_layer=templates, drawn_on=drawn_on).python(),
    )


def _with_channel_index(options: Options, *planes: LayerPlane) -> Options:
    """Turn a channel's name into its index, since the search is handed the image as a plain array."""
    for names in (plane.declared.channel_names for plane in planes):
        if isinstance(options.channel, str) and options.channel.casefold() in (
            folded := [*map(str.casefold, names)]
        ):
            return replace(options, channel=folded.index(options.channel.casefold()))
    return options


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
    """Return the template layer's channel axis: its file's, or else the image's, counted from the end."""
    if plane.has_channels and (axis := declared(template).axis("C")) in slider_axes(viewer, template):
        return axis
    if plane.channel_axis is None:
        return None
    axis = plane.channel_axis - image.ndim + template.ndim
    return axis if axis in slider_axes(viewer, template) else None
