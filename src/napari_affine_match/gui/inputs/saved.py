"""Matches and the layer that they are of: their place in it, and whether saved ones came from it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from typing import Any

from ...files import MICROMETER, ImageInfo
from ...results import Match, Matches
from .planes import LayerPlane, slider_axes
from .visible import channel_layers

_ADVICE = "Choose theirs."


def in_world(found: Match, image: LayerPlane) -> Match:
    """Return a match that knows its frame and its place in the world."""
    frame = found.frame if image.frame_axis is None or found.frame is not None else image.frame
    if image.spacing is None and (on_stage := image.declared.world(found.pose.center)):
        return replace(found, frame=frame, world=on_stage, world_units=(MICROMETER, MICROMETER))
    world = image.at(frame).world(found.pose.center)
    return replace(found, frame=frame, world=world, world_units=image.unit_names)


def describe(plane: LayerPlane) -> ImageInfo:
    """Return a plane's name, calibration and fingerprint, which a slice's thickness does not change."""
    pixels = (replace(plane, projection=None) if plane.projection else plane).pixels()
    info = replace(plane.declared, name=plane.declared.name or plane.name, rgb=plane.rgb)
    if plane.spacing is not None and not plane.typed:
        unit = plane.unit_names[0] if plane.has_unit else None
        info = replace(info, pixel_size=plane.spacing, position=plane.world((0, 0)), unit=unit)
    return info.measured(pixels, -1 if plane.has_channels else None)


def searched_file(matches: Matches, results: Path) -> Path | None:
    """Return the one image file that saved matches are of: where it was, or beside their own file."""
    paths = {found.searched and found.searched.path for found in matches or filter(None, [matches.like])}
    if len(paths) != 1 or not (path := paths.pop()):
        return None
    # By either system's rules, since the results may come from another computer.
    places = Path(path), results.with_name(PureWindowsPath(path).name)
    return next((place for place in places if place.suffix and place.exists()), None)


def readings(viewer: Any, layer: Any, frame_axis: int | None) -> list[LayerPlane]:
    """Return the ways in which a layer can have been searched, the plainest first."""
    sliders = slider_axes(viewer, layer)
    planes = [
        LayerPlane.of(viewer, [layer], frame_axis=frames, channel_axis=channels)
        for channels in (None, *sliders)
        for frames in (frame_axis, *sliders, None)
        if channels is None or frames != channels
    ]
    return [*planes, LayerPlane.of(viewer, channel_layers(viewer, layer), frame_axis=frame_axis)]


def place_saved(matches: Matches, planes: Sequence[LayerPlane]) -> tuple[LayerPlane, Matches, str]:
    """Put saved matches on the one of a layer's ``readings`` that they were found in, or else on the first.

    Also return a warning, if these are not the pixels that were searched.
    """
    searched = [found for found in matches if found.searched is not None and found.searched.fingerprint]
    checked = searched[:: max(len(searched) - 1, 1)]  # the first and the last: movies can share a first frame
    same = next((plane for plane in planes if all(_is_of(found, plane) for found in checked)), None)
    image, frames = same or planes[0], {found.frame or 0 for found in matches}
    for found in matches:
        if tuple(found.image_shape) != image.shape:
            theirs, ours = (f"{rows} x {cols}" for rows, cols in (found.image_shape, image.shape))
            raise ValueError(
                f"These results are of a {theirs} image, but {image.name!r} is {ours}. {_ADVICE}"
            )
    if (len(frames) > 1 or image.frames > 1) and max(frames, default=0) >= image.frames:
        raise ValueError(f"These results reach frame {max(frames)}, which {image.name!r} lacks. {_ADVICE}")
    warning = ""
    if same is None:
        name = checked[0].searched and checked[0].searched.name
        theirs = f"{name!r}, whose pixels differ from" if name else "an image whose pixels differ from"
        warning = f"Warning: these results are of {theirs} those of {image.name!r}."
    elif matches and not searched:
        warning = f"The file does not say which image was searched: check that it was {image.name!r}."
    return image, matches.mapped(lambda found: in_world(found, image)), warning


def _is_of(found: Match, plane: LayerPlane) -> bool:
    if found.searched is None or (plane.frame_axis is not None and (found.frame or 0) >= plane.frames):
        return False
    return describe(plane.at(found.frame)).fingerprint == found.searched.fingerprint
