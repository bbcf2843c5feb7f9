"""What the user asks for, by mouse or in the console: checked against the viewer, and read into a query."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
from napari.layers import Image, Layer

from ...model import Options, Template
from .areas import Area, Drawn, each_shape, example_shapes, is_area, read_area
from .calibration import Calibration
from .planes import LayerPlane, slider_axes
from .query import Query
from .sources import declared
from .templates import TemplateSource, grey
from .visible import shown_under

_FINDS = ("best", "all", "track", "drift")


@dataclass(frozen=True, eq=False)
class _Arguments:
    """The keywords of ``match_layers`` that are not ``Options``. It describes them."""

    all_planes: bool = False
    axis: int | None = None
    channel_axis: int | None = None
    drawn_on: Any = None
    mask: Any = None
    image_mask: Any = None
    image_spacing: Any = None
    template_spacing: Any = None
    teach: bool = False


def read_query(viewer: Any, image_layer: Any, template_layer: Any, find: str, **keywords: Any) -> Query:
    """Check the arguments of ``match_layers``, and take what the search needs from the layers."""
    if find not in _FINDS:
        raise ValueError(f"find is {find!r}, but must be one of {', '.join(map(repr, _FINDS))}.")
    asked = _Arguments(**{name: keywords.pop(name) for name in vars(_Arguments()) if name in keywords})
    options, images = Options.from_dict(keywords), _images(viewer, "image_layer", image_layer)
    image = LayerPlane.of(viewer, images, frame_axis=asked.axis, channel_axis=asked.channel_axis)
    many_planes = asked.all_planes or find in ("track", "drift")
    if many_planes and image.frame_axis is None:
        raise ValueError(f"{image.name!r} is a single plane: choose a stack, such as a time-lapse.")
    layers = _by_label(viewer, template_layer, asked.mask)
    templates = {}
    for label, each in layers.items():
        if each == images and asked.mask is None and not many_planes:
            raise ValueError("The template is the image itself: choose another layer, or draw a shape on it.")
        templates[label] = _source(viewer, asked, find, image, images, each)
    first = next(iter(templates.values()))
    if asked.image_spacing is not None or (asked.template_spacing is not None and first.is_cut_from(image)):
        image = first.calibration.typed_on(image)
    if None in layers and first.drawn is not None and not first.is_cut_from(image):
        asked = replace(asked, drawn_on=[each for each in viewer.layers if each.unique_id in first.plane.ids])
    if None in layers and find == "track" and isinstance(first.drawn, Drawn):
        templates = _each_object(viewer, layers[None][0], first, first.drawn.point) or templates
    sought = frozenset((label, each[0].unique_id) for label, each in layers.items())
    planes = (image.frame_axis, image.at(0).index) if many_planes else image.index
    return Query(
        image=image,
        templates=templates,
        region=_mask(viewer, "image_mask", asked.image_mask),
        find=find,
        all_planes=asked.all_planes,
        teach=asked.teach,
        options=_with_channel_index(options, image, first.plane),
        key=(image.ids[0], sought, find == "track", planes),
        python=_python(images, layers.get(None, layers), find, asked, options),
    )


def _by_label(viewer: Any, given: Any, mask: Any) -> dict[str | None, list[Any]]:
    if not isinstance(given, Mapping):
        return {None: _layers(viewer, "template_layer", given)}
    if not given:
        raise ValueError("template_layer is empty, but must map one or more labels to layers.")
    if mask is not None:
        raise ValueError("A template mask serves one template only: draw each of several closely instead.")
    return {str(label): _layers(viewer, "template_layer", each) for label, each in given.items()}


def _each_object(viewer: Any, layer: Any, source: TemplateSource, point: Any) -> dict[Any, TemplateSource]:
    """Return a template to track for each shape on a plane, labelled by its number, if there are several."""
    shapes = {n: each for n, each in each_shape(viewer, layer).items() if np.allclose(each.point, point)}
    if not layer.mode.startswith("add"):  # napari selects a shape as it is drawn
        shapes = {n: each for n, each in shapes.items() if n in layer.selected_data} or shapes
    return {str(n + 1): replace(source, drawn=each) for n, each in shapes.items() if len(shapes) > 1}


def _source(
    viewer: Any, asked: _Arguments, find: str, image: LayerPlane, images: list[Any], layers: list[Any]
) -> TemplateSource:
    """Return the template that some layers show, or that one marks."""

    def cut(area: Area | None) -> TemplateSource:
        if area is None:
            under = _images(viewer, "template_layer", layers)
        elif asked.drawn_on is None:
            under = shown_under(viewer, area, images)
        else:
            under = _images(viewer, "drawn_on", asked.drawn_on)
        channel_axis = _template_channels(viewer, image, under[0])
        plane = LayerPlane.of(viewer, under, point=area.point if area else None, channel_axis=channel_axis)
        return TemplateSource((area or plane).name, plane, area, mask, None if area else _learned(under[0]))

    mask = _mask(viewer, "mask", asked.mask)
    area = read_area(viewer, layers[0], selected=True) if is_area(layers[0]) else None
    areas = example_shapes(viewer, layers[0]) if find == "all" and isinstance(area, Drawn) else [area]
    source, *more = map(cut, areas)
    typed = asked.image_spacing, asked.template_spacing
    if source.is_cut_from(image):  # one picture has one pixel size
        typed = (typed[0] if typed[0] is not None else typed[1],) * 2
    calibration = Calibration.of(image, source.plane, typed, source.learned)
    return replace(source, more=tuple(more), calibration=calibration)


def _with_channel_index(options: Options, *planes: LayerPlane) -> Options:
    """Turn a channel's name into its index, since the search is handed the image as a plain array."""
    for plane in planes:
        names = [name.casefold() for name in plane.declared.channel_names]
        if isinstance(options.channel, str) and options.channel.casefold() in names:
            return replace(options, channel=names.index(options.channel.casefold()))
    return options


def _layers(viewer: Any, name: str, given: Any) -> list[Any]:
    """Return the viewer's own layers for a layer, a name, or a list of them."""
    layers = list(given) if isinstance(given, list | tuple) else [given]
    if not layers or not all(isinstance(each, Layer | str) and each in viewer.layers for each in layers):
        raise ValueError(f"{name} must be a layer in this viewer, or its name: add it to the viewer first.")
    return [viewer.layers[viewer.layers.index(each)] for each in layers]


def _images(viewer: Any, name: str, given: Any) -> list[Any]:
    for layer in (layers := _layers(viewer, name, given)):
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


def _template_channels(viewer: Any, image: LayerPlane, layer: Any) -> int | None:
    """Return the template layer's channel axis: its file's, or else the image's, counted from the end."""
    axes = [declared(layer).axis("C")] if image.has_channels else []
    if image.channel_axis is not None:
        axes.append(image.channel_axis - len(image.index) + layer.ndim)
    return next((axis for axis in axes if axis in slider_axes(viewer, layer)), None)


def _python(images: Any, templates: Any, find: str, asked: _Arguments, options: Options) -> str:
    """Return the console line that makes a request again."""
    given = {"find": find}
    given |= {name: value for name, value in vars(asked).items() if value is not getattr(_Arguments, name)}
    values, defaults = {part.name: getattr(options, part.name) for part in fields(options)}, Options()
    given |= {name: value for name, value in values.items() if value != getattr(defaults, name)}
    parts = [_code(images), _code(templates), *(f"{name}={_code(given[name], name)}" for name in given)]
    names = "Prior, match_layers" if "prior" in given else "match_layers"
    return f"from napari_affine_match import {names}; matches = match_layers(viewer, {', '.join(parts)})"


def _code(value: Any, name: str = "") -> str:
    """Write an argument as Python. An array is too long for that, so it stands as a variable ``name``."""
    if isinstance(value, Layer):
        return f"viewer.layers[{value.name!r}]"
    if isinstance(value, list) and all(isinstance(each, Layer) for each in value):
        return _code(value[0]) if len(value) == 1 else f"[{', '.join(map(_code, value))}]"
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key!r}: {_code(each)}" for key, each in value.items()) + "}"
    if np.ndim(value) > 1:
        return name
    return repr(value.tolist() if isinstance(value, np.ndarray | np.generic) else value)
