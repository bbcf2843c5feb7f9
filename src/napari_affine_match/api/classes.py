"""A mapping of templates: which arguments belong to each label."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

MAX_LABELS = 1000
"""The most templates in a mapping."""


class Given(NamedTuple):
    """The arguments that belong to one template."""

    template: Any
    mask: Any
    spacing: Any


def by_label(template: Any, mask: Any, spacing: Any) -> dict[str | None, Given]:
    """Split the arguments by label. A single template has the label None."""
    if not isinstance(template, Mapping):
        return {None: Given(template, mask, spacing)}
    if not 0 < len({str(key) for key in template}) == len(template) <= MAX_LABELS:
        raise ValueError(
            f"template has {len(template)} keys, but must have 1 to {MAX_LABELS} that differ as text."
        )
    for name, value in (("mask", mask), ("template_spacing", spacing)):
        if isinstance(value, Mapping) and (unknown := [key for key in value if key not in template]):
            raise ValueError(f"{name} has the key {unknown[0]!r}, but must have only the template's keys.")
    masks, spacings = (v if isinstance(v, Mapping) else dict.fromkeys(template, v) for v in (mask, spacing))
    return {str(key): Given(each, masks.get(key), spacings.get(key)) for key, each in template.items()}


@contextmanager
def naming(label: str | None) -> Iterator[None]:
    """Say which template of a mapping a refusal is about."""
    try:
        yield
    except ValueError as error:
        if label is None:
            raise
        raise ValueError(f"For {label!r}: {error}") from error
