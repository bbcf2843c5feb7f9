"""Versioned JSON documents: results, templates and recipes."""

from __future__ import annotations

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from .saving import Location, check_suffix, replacing
from .schema import plain

VERSIONS = {"results": 2, "template": 2, "recipe": 1}
"""The version that each kind of document is written in. Every earlier one is read too."""
MAX_FILE_BYTES = 10**9
"""The largest document that is written or read."""

Content = TypeVar("Content")


def write_document(path: Location, kind: str, content: dict[str, Any], indent: int | None = None) -> None:
    """Write a document of the given kind. ``content`` may hold arrays and dataclasses."""
    check_suffix(path, ".json")
    document = {"format": _format(kind), "version": VERSIONS[kind], **content}
    text = json.dumps(document, allow_nan=False, default=plain, indent=indent)
    _check_size(path, len(text))
    with replacing(path) as file:
        file.write(text.encode())


def read_document(path: Location, kind: str, build: Callable[[dict[str, Any]], Content]) -> Content:
    """Return what ``build`` makes of a document's content, or say why the file is not one."""
    file = Path(path).expanduser()
    _check_size(path, file.stat().st_size)
    try:
        document = json.loads(file.read_bytes())
    except (ValueError, RecursionError) as error:
        raise ValueError(
            f"{file.name} is damaged or is not JSON ({error}). Open a saved .json {kind} file."
        ) from error
    if not isinstance(document, dict) or document.pop("format", None) != _format(kind):
        raise ValueError(f"{file.name} is not a {kind} file of Affine Match. Open a saved .json {kind} file.")
    version = document.pop("version", None)
    if isinstance(version, int) and version > VERSIONS[kind]:
        raise ValueError(
            f"{file.name} has format version {version}, newer than the {VERSIONS[kind]} that this "
            "installation reads. Upgrade napari-affine-match."
        )
    try:
        if version not in range(1, VERSIONS[kind] + 1):
            raise ValueError(f"its version is {version!r}, but must be a number from 1 to {VERSIONS[kind]}")
        return build(document)
    except (ArithmeticError, ValueError) as error:
        raise ValueError(f"{file.name} is damaged: {str(error).rstrip('.')}.") from error


def document_kind(path: Location) -> str | None:
    """Return what kind of document a file is, by its first bytes, or None if it is none of this package's."""
    if not Path(path).is_file():
        return None
    with Path(path).open("rb") as file:
        head = file.read(200)
    return next((kind for kind in VERSIONS if _format(kind).encode() in head), None)


def _format(kind: str) -> str:
    return f"napari-affine-match {kind}"


def _check_size(path: Location, size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise ValueError(
            f"{Path(path).name} takes {size / 1e6:.0f} MB, but the limit is {MAX_FILE_BYTES / 1e6:.0f} MB. "
            "Save fewer matches in each file, or save the table as .csv."
        )
