"""Results on disk: versioned JSON that keeps everything, and CSV for the table."""

from __future__ import annotations

import hashlib
import operator
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import numpy as np

from ..files import Location, read_document, write_atomically, write_document
from ..model import Array, Deformation, Elastic, Geometry, Options, Pair, Pose, Template, Wave
from .match import Match

if TYPE_CHECKING:
    import pandas as pd

_Results = tuple[list[Match], dict[int, str], Match | None]
_SHARES = ("probability", "score", "visible_fraction")


def write_csv(table: pd.DataFrame, path: Location) -> None:
    """Write a table. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    text = table.rename(columns=_as_text)
    for name in text.select_dtypes(exclude=["number", "bool"]):
        text[name] = text[name].map(_as_text)
    write_atomically(path, text.to_csv(index=False))


def _as_text(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell


def write_results(
    path: Location, matches: Sequence[Match], failures: Mapping[int, str], like: Match | None
) -> None:
    """Write matches, with each distinct template and each distinct set of options once.

    With no match, ``like`` keeps what was sought and how.
    """
    templates: list[dict[str, Any]] = []
    by_identity: dict[Template, int] = {}
    by_content: dict[bytes, int] = {}  # a cluster hands back a copy of the template with each frame
    options: dict[Options, int] = {}
    records = []
    for found in matches if matches or like is None else [like]:
        if found.template not in by_identity:
            template = found.template.to_dict()
            digest = hashlib.sha256(repr(template).encode()).digest()
            by_identity[found.template] = by_content.setdefault(digest, len(templates))
            if len(by_content) > len(templates):
                templates.append(template)
        numbers = {
            "template": by_identity[found.template],
            "options": options.setdefault(found.options, len(options)),
        }
        records.append(_record(found) | numbers)
    content = {
        "matches": records if matches else [],
        "like": records[0] if records and not matches else None,
        "failures": [{"frame": int(frame), "reason": str(reason)} for frame, reason in failures.items()],
        "options": [each.to_dict() for each in options],
        "templates": templates,
    }
    write_document(path, "results", content)


def read_results(path: Location) -> _Results:
    """Return what ``write_results`` wrote."""

    def build(document: dict[str, Any]) -> _Results:
        templates = [Template.from_dict(values) for values in document["templates"]]
        options = [Options.from_dict(values) for values in document["options"]]

        def match(record: dict[str, Any]) -> Match:
            return _match(record, templates[record["template"]], options[record["options"]])

        failures = {operator.index(each["frame"]): str(each["reason"]) for each in document["failures"]}
        like = document["like"]
        return [match(each) for each in document["matches"]], failures, None if like is None else match(like)

    return read_document(path, "results", build)


def _record(found: Match) -> dict[str, Any]:
    pose = found.pose
    return {
        "pose": {
            "center": _plain(pose.center),
            "rotation": float(pose.rotation),
            "scale": _plain(pose.scale),
            "shear": float(pose.shear),
            "mirrored": bool(pose.mirrored),
            "perspective": _plain(pose.perspective),
            "deformation": _deformation_record(pose.deformation),
        },
        **{name: float(getattr(found, name)) for name in _SHARES},
        "ambiguous": bool(found.ambiguous),
        "inverted": bool(found.inverted),
        "covariance": _plain(found.covariance),
        "modes": _plain(found.modes),
        "frame": _plain(found.frame),
        "world": _plain(found.world),
        "world_units": found.world_units and [str(unit) for unit in found.world_units],
        "image_shape": _plain(found.image_shape),
        "image_spacing": _plain(found.geometry.image_spacing),
        "template_spacing": _plain(found.geometry.template_spacing),
    }


def _match(record: dict[str, Any], template: Template, options: Options) -> Match:
    values = record["pose"]
    pose = Pose(
        center=_pair(values, "center"),
        rotation=float(_numbers(values, "rotation")),
        scale=_pair(values, "scale", low=0),
        shear=float(_numbers(values, "shear", low=-90, high=90)),
        mirrored=_flag(values, "mirrored"),
        deformation=None if values["deformation"] is None else _deformation(values["deformation"]),
        perspective=_pair(values, "perspective"),
    )
    rows, cols = _pair(record, "image_shape", low=0)
    spacings = _pair(record, "image_spacing", low=0), _pair(record, "template_spacing", low=0)
    probability, score, visible = (
        float(_numbers(record, name, low=-1e-6, high=1 + 1e-6)) for name in _SHARES
    )
    units = record["world_units"]
    return Match(
        pose=pose,
        geometry=Geometry(template.mean.shape[:2], *spacings),
        template=template,
        options=options,
        image_shape=(int(rows), int(cols)),
        covariance=_numbers(record, "covariance", (6, 6)),
        probability=probability,
        score=score,
        visible_fraction=visible,
        ambiguous=_flag(record, "ambiguous"),
        inverted=_flag(record, "inverted"),
        modes=tuple(_numbers(record, "modes", (len(record["modes"]),)).tolist()),
        frame=None if record["frame"] is None else operator.index(record["frame"]),
        world=None if record["world"] is None else _pair(record, "world"),
        world_units=None if units is None else (str(units[0]), str(units[1])),
    )


def _deformation_record(deformation: Deformation | None) -> dict[str, Any] | None:
    if deformation is None:
        return None
    parts = {name: _plain(part) for name, part in asdict(deformation).items()}  # type: ignore[call-overload]
    return {"kind": type(deformation).__name__.lower(), **parts}


def _deformation(record: dict[str, Any]) -> Deformation:
    if record["kind"] == "wave":
        return Wave(_pair(record, "amplitude"), _pair(record, "wavenumber"), _pair(record, "center"))
    if record["kind"] == "elastic":
        _, down, across = np.shape(record["coefficients"])
        rows, cols = _pair(record, "template_shape", low=0)
        stiffness, length = (float(_numbers(record, name, low=0)) for name in ("stiffness", "length"))
        return Elastic(
            _numbers(record, "coefficients", (2, down, across)), (int(rows), int(cols)), stiffness, length
        )
    raise ValueError(f"{record['kind']!r} is not a kind of deformation")


def _plain(values: Any) -> Any:
    return np.asarray(values).tolist()


def _numbers(
    record: dict[str, Any], name: str, shape: tuple[int, ...] = (), low: float = -np.inf, high: float = np.inf
) -> Array:
    values = np.array(record[name])
    if (
        values.dtype.kind not in "iuf"
        or values.shape != shape
        or not ((low < values) & (values < high)).all()
    ):
        raise ValueError(f"{name!r} has an impossible value")
    return values.astype(float)


def _pair(record: dict[str, Any], name: str, low: float = -np.inf) -> Pair:
    first, second = _numbers(record, name, (2,), low).tolist()
    return first, second


def _flag(record: dict[str, Any], name: str) -> bool:
    if not isinstance(record[name], bool):
        raise ValueError(f"{name!r} is neither true nor false")
    return record[name]
