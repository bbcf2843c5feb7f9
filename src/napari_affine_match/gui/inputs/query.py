"""From layers to a search: read on the main thread, then run anywhere."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

import numpy as np
from napari.layers import Image, Layer

from ...api import Recipe, place
from ...files import MICROMETER, ImageFile
from ...model import Options, Pair, Progress, Template
from ...results import Match, Matches
from .areas import Area, Drawn, each_shape, example_shapes, is_area, read_area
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

_Flips = Mapping[Any, tuple[int, ...]]  # the axes to reverse, of each label's template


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
    classes
        If several templates are sought together, the search for each alone, by its label. ``template``
        and ``calibration`` are then the first's.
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
    classes: Mapping[str, Query] = field(default_factory=dict)

    @property
    def parts(self) -> Mapping[Any, Query]:
        """The search for each template, by its label, which is None for a lone one."""
        return self.classes or {None: self}

    @property
    def name(self) -> str:
        """What the result is named after."""
        if self.find == "drift":
            return f"{self.image.name} drift"
        if self.find == "track" and len({part.template.name for part in self.parts.values()}) == 1:
            return self.template.name
        first, *others = self.classes or [self.template.name]
        return " + ".join([first, *others]) if len(others) < 3 else f"{first} + {len(others)} more"

    def continues(self, earlier: Query) -> bool:
        """Tell whether both seek all of one kind in one place, this perhaps from more examples."""
        if not (self.key == earlier.key and self.find == earlier.find == "all"):
            return False
        sources = [(part.template, earlier.parts[label].template) for label, part in self.parts.items()]
        return all(_areas(new) & _areas(old) for new, old in sources)

    def taught(self, lessons: Mapping[Any, Sequence[tuple[TemplateSource, bool]]]) -> Query:
        """Return this search, with corrections for the templates to learn from, by label."""
        parts = {}
        for label, part in self.parts.items():
            ours, theirs = part.spacings.values() or [(1.0, 1.0)] * 2
            scale = ours[0] / theirs[0], ours[1] / theirs[1]
            source = replace(part.template, lessons=tuple(lessons.get(label, ())), lesson_scale=scale)
            parts[label] = replace(part, template=source)
        return replace(
            next(iter(parts.values())),
            key=self.key,
            python=self.python,
            classes=parts if self.classes else {},
        )

    @property
    def spacings(self) -> dict[str, Pair]:
        """The ``image_spacing`` and ``template_spacing`` arguments, if both are known."""
        return self.calibration.spacings

    @property
    def many_planes(self) -> bool:
        """Whether the whole stack is searched."""
        return self.all_planes or self.find in ("track", "drift")

    def accepts(self, found: Match) -> bool:
        """Tell whether a candidate counts as a match."""
        return self.find == "drift" or found.probability >= self.options.min_probability

    def run(
        self,
        progress: Callable[[float], None] | None = None,
        on_frame: Callable[[Match], None] = lambda _: None,
    ) -> Matches:
        """Search. The result holds doubtful candidates too: see ``accepts``.

        Tracking also hands each match to ``on_frame`` as soon as it is known. If one layer is shown
        mirrored, the template is sought as it is shown and, failing that, as it is stored.
        """
        flips = self._flips
        matches = self._search(flips, progress, on_frame)
        if any(flips.values()) and not any(map(self.accepts, matches)):
            return self._search({}, progress, on_frame)
        return matches

    @property
    def _flips(self) -> _Flips:
        return {label: flipped_axes(part.template.plane, self.image) for label, part in self.parts.items()}

    def blank(self, label: str | None = None) -> Match:
        """Return a match with a template of this search and its options, and no particular pose."""
        label = label or next(iter(self.parts))
        part = self.parts[label]
        keywords: dict[str, Any] = self.options.to_dict() | part.spacings
        template, mask = part._template(())
        found = place(template, self.image.shape, np.eye(3), mask=mask, **keywords)
        return replace(found, searched=describe(self.image), label=label)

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
            self._flips,
            options,
            image_mask=mask,
            measure=self.find == "all",
            image_spacing=self.calibration.image if plane.typed else None,
            channel_axis=0 if is_undeclared else None,
        )

    def _template(self, flips: tuple[int, ...]) -> tuple[Any, Any]:
        """Return the template, which knows its own pixel size, and its mask."""
        template, mask = (flip(each, flips) for each in self.template.read())
        plane, unit = self.template.plane, MICROMETER if self.calibration.unit else None
        learned = self.template.learned
        info = (learned and learned.info) or plane.declared
        info = replace(info, position=None, pixel_size=self.calibration.template, unit=unit)
        if isinstance(template, Template):
            return replace(template, info=info), mask
        return ImageFile([template], "YXC"[: template.ndim], replace(info, rgb=plane.rgb)), mask

    def _recipe(self, flips: _Flips, options: Options, **arguments: Any) -> Recipe:
        if self.find == "drift":
            return Recipe(None, "drift", start=self.image.frame or 0, options=options, **arguments)
        templates = {}
        for label, part in self.parts.items():
            template, mask = part._template(flips.get(label, ()))
            try:
                templates[label] = Recipe(template, mask=mask).template
            except ValueError as error:
                raise ValueError(f"{label}: {error}") if label else error from None
        start = (self.image.frame or 0) if self.find == "track" else 0
        template = templates if self.classes else templates[None]
        return Recipe(
            template, self.find, all_planes=self.all_planes, start=start, options=options, **arguments
        )

    def _search(self, flips: _Flips, progress: Progress | None, on_frame: Callable[[Match], None]) -> Matches:
        box, image_mask = self.region.on(self.image) if isinstance(self.region, Area) else (None, self.region)
        floor = _FAINTEST if self.find == "all" else 1.0 if self.many_planes else 0.0
        options = replace(self.options, min_probability=min(self.options.min_probability, floor))
        spacing = self.calibration.image if any(part.spacings for part in self.parts.values()) else None
        recipe = self._recipe(flips, options, image_mask=image_mask, channel_axis=-1, image_spacing=spacing)
        described = cache(lambda frame: describe(self.image.at(frame)))

        def placed(found: Match) -> Match:
            if box is not None:
                found = found.shifted((box[0].start, box[1].start), self.image.shape)
            found = in_world(unflipped(found, flips.get(found.label, ())), self.image)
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
    if not isinstance(request.template_layer, Mapping):
        return _each_shape(viewer, request, _read_one(viewer, request))
    if not request.template_layer:
        raise ValueError("template_layer is empty, but must map one or more labels to layers.")
    if request.mask is not None:
        raise ValueError("A template mask serves one template only: draw each of several closely instead.")
    given = {
        str(label): _layers(viewer, "template_layer", each) for label, each in request.template_layer.items()
    }
    parts = {label: _read_one(viewer, replace(request, template_layer=each)) for label, each in given.items()}
    first, images = next(iter(parts.values())), _layers(viewer, "image_layer", request.image_layer)
    key = (first.key[0], frozenset((label, part.key[1]) for label, part in parts.items()), *first.key[2:])
    python = replace(request, image_layer=images, template_layer=given).python()
    return replace(first, classes=parts, key=key, python=python)


def _each_shape(viewer: Any, request: Request, query: Query) -> Query:
    """When tracking, every shape on the plane is an object of its own, labelled by its number."""
    drawn = query.template.drawn
    if request.find != "track" or not isinstance(drawn, Drawn):
        return query
    layer = _layers(viewer, "template_layer", request.template_layer)[0]
    shapes = {
        n: each for n, each in each_shape(viewer, layer).items() if np.allclose(each.point, drawn.point)
    }
    if not layer.mode.startswith("add"):  # napari selects a shape as it is drawn
        shapes = {n: each for n, each in shapes.items() if n in layer.selected_data} or shapes
    parts = {
        str(n + 1): replace(query, template=replace(query.template, drawn=each)) for n, each in shapes.items()
    }
    return query if len(parts) < 2 else replace(next(iter(parts.values())), classes=parts)


def _read_one(viewer: Any, request: Request) -> Query:
    images = _images("image_layer", _layers(viewer, "image_layer", request.image_layer))
    templates = _layers(viewer, "template_layer", request.template_layer)
    image = LayerPlane.of(viewer, images, frame_axis=request.axis, channel_axis=request.channel_axis)
    many_planes = request.all_planes or request.find in ("track", "drift")
    if many_planes and image.frame_axis is None:
        raise ValueError(f"{image.name!r} is a single plane: choose a stack, such as a time-lapse.")

    areas: list[Any] = [read_area(viewer, templates[0], selected=True) if is_area(templates[0]) else None]
    if request.find == "all" and isinstance(areas[0], Drawn):
        areas = list(example_shapes(viewer, templates[0]))
    (template, sources), *others = (_source(viewer, request, image, images, area) for area in areas)
    template, drawn = replace(template, more=tuple(each for each, _ in others)), areas[0]
    if drawn is None and sources == images and request.mask is None and not many_planes:
        raise ValueError("The template is the image itself: choose another layer, or draw a shape on it.")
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


def _source(
    viewer: Any, request: Request, image: LayerPlane, images: list[Any], drawn: Area | None
) -> tuple[TemplateSource, list[Any]]:
    """Return the template's layer, or an area that it marks, and the layers that hold its pixels."""
    templates = _layers(viewer, "template_layer", request.template_layer)
    if drawn is None:
        layers = _images("template_layer", templates)
    elif request.drawn_on is None:
        layers = shown_under(viewer, drawn, images)
    else:
        layers = _images("drawn_on", _layers(viewer, "drawn_on", request.drawn_on))
    channel_axis = _template_channels(viewer, image, images[0], layers[0])
    plane = LayerPlane.of(
        viewer, layers, point=None if drawn is None else drawn.point, channel_axis=channel_axis
    )
    mask, learned = _mask(viewer, "mask", request.mask), _learned(layers[0]) if drawn is None else None
    return TemplateSource(templates[0].name, plane, drawn, mask, learned), layers


def _areas(source: TemplateSource) -> set[Any]:
    return {each.drawn and each.drawn.key for each in (source, *source.more)}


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
