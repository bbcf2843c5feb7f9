"""What a search or a file gave, ready to be drawn."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from ...results import Match, Matches
from ..inputs import LayerPlane, Query
from .entry import Entry
from .overlay import overlay


@dataclass(eq=False)
class Outcome:
    """What a worker hands to the main thread. ``query`` is None for matches that were read from a file."""

    image: LayerPlane
    name: str
    key: tuple[Any, ...]
    query: Query | None = None
    entries: list[Entry] = field(default_factory=list)
    failures: dict[int, str] = field(default_factory=dict)

    @classmethod
    def of(cls, query: Query) -> Outcome:
        """Return the outcome of a search that has found nothing yet."""
        return cls(query.image, query.template.name, query.key, query)

    def layer_in(self, viewer: Any) -> Any:
        """Return the searched layer, or None if it has been removed."""
        return next((layer for layer in viewer.layers if layer.unique_id == self.key[0]), None)

    def entry(self, found: Match) -> Entry:
        """Return a match's entry, with its row and outline computed."""
        entry = Entry(found, self.query is None or self.query.accepts(found))
        _ = entry.row, entry.outline
        return entry

    def filled(self, matches: Matches) -> Outcome:
        """Take in matches, and do the slow part of drawing them."""
        self.entries, self.failures = [self.entry(found) for found in matches], matches.failures
        if self.entries:
            overlay(self.image, self.entries, self.entries)
        return self
