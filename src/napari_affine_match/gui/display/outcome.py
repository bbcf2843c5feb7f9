"""What a search or a file gave, ready to be drawn."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from ...results import Match, Matches
from ..inputs import LayerPlane, Query
from .entry import Entry
from .overlay import Overlay, View


@dataclass(eq=False)
class Outcome:
    """What a worker hands to the main thread.

    Attributes
    ----------
    key
        What tells this job from others. It starts with the searched layer's ``unique_id``.
    query
        None for matches that were read from a file.
    complete
        False for a track that is still growing, or was cancelled.
    warning, news
        What the status line must say first, and what else it says last.
    """

    image: LayerPlane
    name: str
    key: tuple[Any, ...]
    query: Query | None = None
    entries: list[Entry] = field(default_factory=list)
    failures: dict[int, str] = field(default_factory=dict)
    complete: bool = False
    warning: str = ""
    news: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, query: Query) -> Outcome:
        """Return the outcome of a search that has found nothing yet."""
        return cls(query.image, query.template.name, query.key, query)

    @cached_property
    def overlay(self) -> Overlay:
        """What draws the entries."""
        return Overlay(self.image, None if self.query is None else self.query.template.plane)

    @property
    def found_any(self) -> bool:
        """Whether any candidate counts as a match."""
        return any(entry.accepted for entry in self.entries)

    def example(self) -> Match:
        """Return a match of this template, of no particular pose, to make others from."""
        if self.entries:
            return self.entries[0].match
        if self.query is None:
            raise ValueError("That file holds no match, and so no template.")
        return self.query.blank()

    def repeats(self, other: Outcome) -> bool:
        """Tell whether another outcome is of the same job and, pixel for pixel, the same template."""
        if self.key != other.key or not (self.entries and other.entries):
            return False
        ours, theirs = (each.entries[0].match.template.mean for each in (self, other))
        return np.array_equal(ours, theirs, equal_nan=True)

    def entry(self, found: Match) -> Entry:
        """Return a match's entry, with its row and outline computed."""
        entry = Entry(found, self.query is None or self.query.accepts(found))
        _ = entry.row, entry.outline
        return entry

    def filled(self, matches: Matches, view: View) -> Outcome:
        """Take in all the matches, and do the slow part of drawing them."""
        self.entries, self.failures = [self.entry(found) for found in matches], matches.failures
        self.complete = True
        if accepted := [entry for entry in self.entries if entry.accepted]:
            self.overlay.canvas(self.entries, accepted, view)
        return self
