"""Layers in: what a search needs of the viewer, read on the main thread for a worker to use."""

from .areas import Drawn, is_area, polygon_of
from .calibration import Calibration, by_size
from .corrections import clicked, moved, placed, refined
from .examples import (
    Examples,
    box_round,
    examples_of_layer,
    examples_of_matches,
    examples_of_selection,
    lesson,
)
from .lazy import crop, on_demand, sliceable
from .planes import (
    LayerPlane,
    Slider,
    data_to_screen,
    data_to_world,
    displayed_axes,
    pixel_count,
    slider_axes,
    style_of,
    transform,
    translation,
    unit_ratio,
)
from .query import Query, read_query
from .request import Request
from .saved import describe, in_world, place_saved, readings, searched_file
from .sources import axis_name, declared, file_layers, is_split
from .templates import (
    MADE_HERE,
    SAMPLE,
    TemplateSource,
    all_channels,
    as_input,
    channel_layers,
    grey,
    is_result,
    set_aside,
    template_pixel,
    whole_image,
)
from .wider import search_wider

__all__ = [
    "MADE_HERE",
    "SAMPLE",
    "Calibration",
    "Drawn",
    "Examples",
    "LayerPlane",
    "Query",
    "Request",
    "Slider",
    "TemplateSource",
    "all_channels",
    "as_input",
    "axis_name",
    "box_round",
    "by_size",
    "channel_layers",
    "clicked",
    "crop",
    "data_to_screen",
    "data_to_world",
    "declared",
    "describe",
    "displayed_axes",
    "examples_of_layer",
    "examples_of_matches",
    "examples_of_selection",
    "file_layers",
    "grey",
    "in_world",
    "is_area",
    "is_result",
    "is_split",
    "lesson",
    "moved",
    "on_demand",
    "pixel_count",
    "place_saved",
    "placed",
    "polygon_of",
    "read_query",
    "readings",
    "refined",
    "search_wider",
    "searched_file",
    "set_aside",
    "sliceable",
    "slider_axes",
    "style_of",
    "template_pixel",
    "transform",
    "translation",
    "unit_ratio",
    "whole_image",
]
