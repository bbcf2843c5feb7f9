"""Layers in: what a search needs of the viewer, read on the main thread for a worker to use."""

from .areas import Drawn, is_area, polygon_of
from .examples import Examples, examples_of_layer, examples_of_matches, examples_of_selection
from .lazy import crop, on_demand, sliceable
from .planes import LayerPlane, data_to_screen, pixel_count, slider_axes, transform, translation, unit_ratio
from .query import Query, in_world, read_query
from .request import Request
from .templates import MADE_HERE, SAMPLE, channel_layers, is_result, template_pixel, whole_image

__all__ = [
    "MADE_HERE",
    "SAMPLE",
    "Drawn",
    "Examples",
    "LayerPlane",
    "Query",
    "Request",
    "channel_layers",
    "crop",
    "data_to_screen",
    "examples_of_layer",
    "examples_of_matches",
    "examples_of_selection",
    "in_world",
    "is_area",
    "is_result",
    "on_demand",
    "pixel_count",
    "polygon_of",
    "read_query",
    "sliceable",
    "slider_axes",
    "template_pixel",
    "transform",
    "translation",
    "unit_ratio",
    "whole_image",
]
