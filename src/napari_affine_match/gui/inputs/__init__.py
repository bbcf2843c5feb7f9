"""Layers in: what a search needs of the viewer, read on the main thread for a worker to use."""

from .areas import Drawn, is_area, polygon_of
from .calibration import Calibration, by_size
from .corrections import clicked, moved, placed, refined
from .examples import Examples, examples_of_layers, examples_of_matches, lesson, with_lesson
from .lazy import crop, on_demand, sliceable
from .planes import (
    CORNERS,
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
from .query import Query
from .request import read_query
from .saved import describe, in_world, place_saved, readings, searched_file
from .sources import axis_name, declared, file_layers, is_split
from .templates import TemplateSource, all_channels, as_input, grey, template_pixel, whole_image
from .visible import MADE_HERE, SAMPLE, channel_layers, is_result, uncover
from .wider import search_wider
