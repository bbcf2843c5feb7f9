"""The Match button, for the napari console."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..results import Matches
from .display import Result, ResultStore, summary, unwrapped
from .inputs import read_query


def match_layers(
    viewer: Any,
    image_layer: Any,
    template_layer: Any,
    find: str = "best",
    *,
    progress: Callable[[float], None] | None = None,
    **arguments: Any,
) -> Matches:
    """Do what the Match button does, and wait for it: search, then show overlay, outlines and table.

    Parameters
    ----------
    viewer
        The napari viewer. A ``ViewerModel`` gets the layers, but no table.
    image_layer
        The Image layer to search, or its name. A list of layers is matched as the channels of one image.
        Of a stack, the plane on screen is searched.
    template_layer
        An Image layer (or a list, as above), or a Shapes or Labels layer that marks the template on an
        image. Any selected shapes, or the selected label, are used; otherwise all. To find all
        objects, each shape is an example. A mapping from labels to such layers seeks several templates.
    find
        "best", "all", or "track" to follow each drawn object through a stack from the plane on screen.
        "drift" measures the stack's drift: pass it as ``template_layer`` too.
    progress
        Called with the fraction done. Raising from it cancels the search.
    **arguments
        Any of the ``Options``, and:

        all_planes
            Search every plane along ``axis``, each on its own.
        axis
            The image layer's axis that frames are counted along. By default, its first slider.
        channel_axis
            An axis of the image layer whose planes are matched together, as channels.
        drawn_on
            The Image layer to cut a marked template from. By default, the one on screen under it.
        mask, image_mask
            The pixels of the template, and of the image, that count: a Shapes layer, a Labels layer or a
            boolean array.
        image_spacing, template_spacing
            Pixel sizes to use in place of the layers' own.
        teach
            Learn from the corrections that were made by hand to the last such search for all objects.

    Returns
    -------
    Matches
        Empty if the template is not there.
    """
    viewer = unwrapped(viewer)
    store = ResultStore.of(viewer)
    query = store.taught(read_query(viewer, image_layer, template_layer, find, **arguments))
    result = store.show(Result.of(query).filled(query.run(progress), store.view))
    if hasattr(viewer, "window"):  # a ViewerModel needs no Qt
        from .widgets import show_table

        show_table(viewer)
    advice = "" if result.shown else " Try a wider scale_range, allow_mirror, or a template with more detail."
    viewer.status = (summary(result) + advice).replace("<", "<\N{WORD JOINER}")  # or a name could be markup
    return result.matches
