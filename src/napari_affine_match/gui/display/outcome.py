"""What a search or a file gave, ready to be drawn."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from ...results import Match, Matches
from ..inputs import LayerPlane, Query, TemplateSource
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
    left_out: int = 0
    complete: bool = False
    warning: str = ""
    news: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, query: Query) -> Outcome:
        """Return the outcome of a search that has found nothing yet."""
        return cls(query.image, query.name, query.key, query)

    @property
    def sources(self) -> dict[str | None, TemplateSource]:
        """Where each label's template came from. A file does not say."""
        return (
            {} if self.query is None else {label: part.template for label, part in self.query.parts.items()}
        )

    @property
    def labels(self) -> list[str | None]:
        """The labels that were sought, in order."""
        return list(dict.fromkeys([*self.sources, *(entry.match.label for entry in self.entries)]))

    @cached_property
    def overlay(self) -> Overlay:
        """What draws the entries."""
        return Overlay(self.image, {label: source.plane for label, source in self.sources.items()})

    @property
    def is_drift(self) -> bool:
        """Whether its template is a whole frame, which an overlay would only hide."""
        return any(entry.match.find == "drift" for entry in self.entries[:1])

    @property
    def found_any(self) -> bool:
        """Whether any candidate counts as a match."""
        return any(entry.accepted for entry in self.entries)

    def example(self) -> Match:
        """Return a match to make another from: of the first template that was not found, if there is one."""
        found = {entry.match.label for entry in self.entries if entry.accepted}
        if self.query is not None and (missing := [label for label in self.sources if label not in found]):
            return self.query.blank(missing[0])
        if not self.entries:
            raise ValueError("That file holds no match, and so no template.")
        return self.entries[0].match

    def repeats(self, other: Outcome) -> bool:
        """Tell whether another outcome is of the same job and, pixel for pixel, the same templates."""
        ours, theirs = (
            {e.match.label: e.match.template.mean for e in each.entries} for each in (self, other)
        )
        same = [np.array_equal(ours[label], theirs[label], equal_nan=True) for label in ours.keys() & theirs]
        return self.key == other.key and bool(same) and all(same)

    def continues(self, other: Outcome) -> bool:
        """Tell whether this is a further attempt to find all that another did."""
        return self.query is not None and other.query is not None and self.query.continues(other.query)

    def entry(self, found: Match) -> Entry:
        """Return a match's entry, with its row and outline computed."""
        entry = Entry(found, self.query is None or self.query.accepts(found))
        _ = entry.row, entry.outline
        return entry

    def filled(self, matches: Matches, view: View) -> Outcome:
        """Take in all the matches, and do the slow part of drawing them."""
        self.entries, self.failures = [self.entry(found) for found in matches], matches.failures
        self.left_out, self.complete = matches.left_out, True
        if not self.is_drift and (accepted := [entry for entry in self.entries if entry.accepted]):
            self.overlay.canvas(self.entries, accepted, view)
        return self
