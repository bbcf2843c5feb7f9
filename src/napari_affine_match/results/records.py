"""The results file: versioned JSON that keeps everything but the images.

A field of ``Match`` that is not named here is saved under its own name, as its annotation says.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, Literal

import numpy as np

from .. import files
from ..files import ImageInfo, Location, checked, number, parts_of, plain, record
from ..model import Elastic, Geometry, Options, Pose, Template, Wave
from .match import Match

_Results = tuple[list[Match], dict[int, str], Match | None, int]

_SHARED = {"template": "templates", "options": "options", "searched": "images"}
"""The fields whose values many matches share, and the list in the file that holds each value once."""

# Far beyond what any search gives, and near enough that every picture of a match can still be drawn.
_FARTHEST = 1e8  # pixels: the side of an image, and how far from it a center may lie
_MAGNIFICATION = 1e4  # of template pixels in image pixels, either way
_MOST_TERMS = 128  # of an elastic field, along each axis


class Records:
    """Turns matches into records. Each call gives only the shared values that no earlier call has."""

    def __init__(self) -> None:
        self._known: dict[str, dict[Any, int]] = {name: {} for name in _SHARED}  # indices, by content
        self._digest = cache(lambda value: hashlib.sha256(json.dumps(value, default=plain).encode()).digest())

    def of(self, matches: Sequence[Match], like: Match | None) -> dict[str, Any]:
        """Return part of a results file. With no match, ``like`` keeps what was sought and how."""
        new: dict[str, list[Any]] = {key: [] for key in _SHARED.values()}

        def indexed(found: Match) -> dict[str, Any]:
            values = _record(found)
            for name, known in self._known.items():
                if values[name] is not None:
                    # By content, since a cluster hands back copies.
                    if (digest := self._digest(values[name])) not in known:
                        new[_SHARED[name]].append(values[name])
                    values[name] = known.setdefault(digest, len(known))
            return values

        rows = [indexed(found) for found in matches]
        return {"matches": rows, "like": indexed(like) if like and not rows else None} | new


def read_records(parts: list[dict[str, Any]]) -> list[tuple[list[Match], Match | None]]:
    """Undo a series of calls of ``Records.of``."""
    document = {key: [value for part in parts for value in part[key]] for key in _SHARED.values()}
    records = [each for part in parts for each in part["matches"] or filter(None, [part["like"]])]
    found = iter(checked(_file_schema(), document | {"matches": records, "like": None, "failures": []})[0])
    return [([next(found) for _ in part["matches"]], part["like"] and next(found)) for part in parts]


def write_results(
    path: Location, matches: Sequence[Match], failures: Mapping[int, str], like: Match | None, left_out: int
) -> None:
    """Write matches, and why some frames could not be searched."""
    reasons = [{"frame": frame, "reason": str(reason)} for frame, reason in failures.items()]
    content = {"failures": reasons, "left_out": left_out} | Records().of(matches, like)
    files.write_document(path, "results", content)


def read_results(path: Location) -> _Results:
    """Return what ``write_results`` wrote, in this version of the format or an earlier one."""
    return files.read_document(path, "results", lambda document: checked(_file_schema(), document))


def _record(found: Match) -> dict[str, Any]:
    values, bend = plain(found), found.pose.deformation
    geometry = values.pop("geometry")
    pose = {name: np.asarray(value).tolist() for name, value in plain(found.pose).items()}
    if bend is not None:
        parts = {name: np.asarray(value).tolist() for name, value in plain(bend).items()}
        pose["deformation"] = {"kind": type(bend).__name__.lower(), **parts}
    return values | {
        "pose": pose,
        "covariance": found.covariance.tolist(),
        "world_units": found.world_units and [str(unit) for unit in found.world_units],
        "image_spacing": geometry.image_spacing,
        "template_spacing": geometry.template_spacing,
    }


@cache
def _file_schema() -> Any:
    def two(hint: Any) -> Any:
        return tuple[hint, hint]

    def many(hint: Any) -> Any:
        return list[hint]

    place, side, positive = number(-_FARTHEST, _FARTHEST), number(1, _FARTHEST, int), number(1e-30, 1e30)
    wave = {"amplitude": two(place), "wavenumber": two(number(-1e3, 1e3)), "center": two(place)}
    elastic = {"template_shape": two(side), "stiffness": positive, "length": positive}
    bend = {"kind": Literal["wave", "elastic"], "coefficients": (many(many(many(place))), None)}
    bend |= {name: (hint, None) for name, hint in (wave | elastic).items()}
    pose = parts_of(Pose) | {
        "center": two(place),
        "rotation": number(-1e6, 1e6),
        "scale": two(positive),
        "shear": number(-89.999, 89.999),
        "mirrored": bool,
        "perspective": two(number(-1, 1)),
        "deformation": record("deformation", bend, _deformation) | None,
    }
    index = number(0, kind=int)
    match = {name: part for name, part in parts_of(Match).items() if name != "geometry"} | {
        "pose": record("pose", pose, Pose),
        "covariance": many(many(float)),
        "image_shape": two(side),
        "image_spacing": two(positive),
        "template_spacing": two(positive),
        "frame": number(0, 2**31, int) | None,
        "appearance": (Literal["intensity", "structure"], "intensity"),
        "find": (Literal["best", "all", "track", "drift"] | None, None),
        "template": index,
        "options": index,
        "searched": (index | None, None),
        **dict.fromkeys(("probability", "score", "visible_fraction"), number(-1e-6, 1 + 1e-6)),
    }
    options = parts_of(Options) | {"appearance": (str, "intensity")}  # version 1 knew no other
    content = {
        "matches": many(record("match", match)),
        "like": record("match", match) | None,
        "failures": many(record("failure", {"frame": index, "reason": str})),
        "left_out": (index, 0),
        "templates": many(Template.schema()),
        "options": many(record("options", options, Options)),
        "images": (list[ImageInfo], []),
    }
    return record("results", content, _results)


def _deformation(kind: str, **given: Any) -> Wave | Elastic:
    parts = {name: value for name, value in given.items() if value is not None}
    if set(parts) != set(parts_of(Wave if kind == "wave" else Elastic)):
        raise ValueError(f"{sorted(parts)} do not make a deformation of kind {kind!r}")
    if kind == "wave":
        return Wave(**parts)
    terms = np.array(parts.pop("coefficients"), float)
    if terms.ndim != 3 or len(terms) != 2 or not 0 < terms.size <= 2 * _MOST_TERMS**2:
        raise ValueError(f"coefficients have shape {terms.shape}, but must be (2, down, across)")
    return Elastic(terms, **parts)


def _results(
    matches: list[Any], like: Any, failures: list[Any], left_out: int, **lists: list[Any]
) -> _Results:
    def built(values: dict[str, Any]) -> Match:
        for name, key in _SHARED.items():
            if values[name] is not None:
                if values[name] >= len(lists[key]):
                    raise ValueError(f"{key} has no entry {values[name]}")
                values[name] = lists[key][values[name]]
        spacings = values.pop("image_spacing"), values.pop("template_spacing")
        values["covariance"] = np.array(values["covariance"], float)
        return _possible(Match(geometry=Geometry(values["template"].mean.shape[:2], *spacings), **values))

    reasons = {each["frame"]: each["reason"] for each in failures}
    return [built(each) for each in matches], reasons, like and built(like), left_out


def _possible(found: Match) -> Match:
    """Refuse values that are each in range, but together describe no match."""
    pose, shape = found.pose, found.geometry.template_shape
    if found.covariance.shape != (6, 6):
        raise ValueError(f"covariance has shape {found.covariance.shape}, but must be 6 x 6")
    largest, smallest = np.linalg.svd(found.geometry.linear(pose), compute_uv=False)
    if not 1 / _MAGNIFICATION <= smallest <= largest <= _MAGNIFICATION:
        raise ValueError(
            f"its scales and pixel sizes make a template pixel {smallest:.3g} by {largest:.3g} image pixels"
        )
    if np.abs(pose.perspective) @ shape >= 2:
        raise ValueError("its perspective puts the horizon inside the template")
    if isinstance(pose.deformation, Elastic) and pose.deformation.template_shape != shape:
        raise ValueError("its elastic field does not have its template's shape")
    return found
