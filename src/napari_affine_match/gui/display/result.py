"""What a search or a file gave: which matches are shown and selected, and the user's edits of them."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cache, partial
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
from psygnal import Signal

from ...model import Array
from ...results import Match, Matches
from ..inputs import LayerPlane, Query, in_world, moved, place_saved
from .entry import Entry
from .overlay import Overlay, View

# Of the labels, in order: amber, blue, green, pink, brown and violet.
_COLORS = (1, 0.7, 0), (0.2, 0.45, 1), (0.1, 0.8, 0.2), (1, 0.4, 0.8), (0.6, 0.4, 0.2), (0.6, 0.3, 1)

_Edit = Mapping[int, Entry | None]  # the new entry for each number, or None to delete it


class Result:
    """Candidates, each known by its number, which is its place in ``entries``. A worker may make one."""

    changed = Signal()
    selection_changed = Signal()
    dragged = Signal(object)  # with a function from a number to its entry, as it is while the mouse is down

    def __init__(self, image: LayerPlane, name: str, key: tuple[Any, ...], query: Query | None) -> None:
        self.image, self.key, self.query = image, key, query  # a file has no query
        self.name = name.removesuffix(".ome")
        self.sources = {} if query is None else query.templates
        self.overlay = Overlay(image, {label: source.plane for label, source in self.sources.items()})
        self.entries: list[Entry] = []
        self.shown: dict[int, Entry] = {}  # those that pass ``min_score`` and are not deleted, by frame
        self.selected: list[int] = []
        self.deleted: set[int] = set()
        self.min_score: float | None = None
        self.default_score = 1.0  # at which exactly the probable matches are shown
        self.failures: dict[int, str] = {}
        self.left_out = 0
        self.complete = False  # as a track is not, while it grows or once it is cancelled
        self.warning = ""  # which the status line says first
        self.news: list[str] = []  # which it says last
        self._undo: list[_Edit] = []
        self._redo: list[_Edit] = []

    @classmethod
    def of(cls, query: Query) -> Result:
        """Return the result of a search that has found nothing yet."""
        return cls(query.image, query.name, query.key, query)

    @classmethod
    def of_file(cls, path: Path, matches: Matches, planes: list[LayerPlane], view: View) -> Result:
        """Return saved matches, on one of a layer's ``readings``."""
        image, matches, warning = place_saved(matches, planes)
        result = cls(image, path.stem, (planes[0].ids[0], path), None)
        result.warning = warning
        return result.filled(matches, view)

    def entry(self, found: Match) -> Entry:
        """Return a match's entry, with its row and outline computed."""
        entry = Entry(found, self.query is None or self.query.accepts(found))
        _ = entry.row, entry.outline
        return entry

    def filled(self, matches: Matches, view: View) -> Result:
        """Take in all the matches, and do the slow part of drawing them."""
        self.failures, self.left_out, self.complete = matches.failures, matches.left_out, True
        self.extend(map(self.entry, matches))
        if self.shown and not self.is_drift:
            self.overlay.prepare(self.entries, list(self.shown.values()), view)
        return self

    @property
    def labels(self) -> list[str | None]:
        """The labels that were sought, in order."""
        return list(dict.fromkeys([*self.sources, *(entry.match.label for entry in self.entries)]))

    @property
    def is_drift(self) -> bool:
        """Whether its template is a whole frame, which an overlay would only hide."""
        return any(entry.match.find == "drift" for entry in self.entries[:1])

    @property
    def found_any(self) -> bool:
        """Whether any candidate counts as a match."""
        return any(entry.accepted for entry in self.entries)

    @property
    def chosen(self) -> dict[int, Entry]:
        """The selected entries, or all on show if none is selected."""
        return {number: self.entries[number] for number in self.selected} or self.shown

    @property
    def hidden(self) -> list[Entry]:
        """The entries that are neither on show nor deleted."""
        return [each for n, each in enumerate(self.entries) if n not in self.shown and n not in self.deleted]

    @property
    def matches(self) -> Matches:
        """The matches on show."""
        shown, like = ([entry.match for entry in each] for each in (self.shown.values(), self.entries[:1]))
        return Matches(shown, self.failures, like=next(iter(like), None), left_out=self.left_out)

    @property
    def history(self) -> tuple[int, int]:
        """How many edits can be undone, and how many redone."""
        return len(self._undo), len(self._redo)

    @property
    def colors(self) -> dict[str | None, tuple[float, ...]]:
        """The color of each label."""
        return {label: (*color, 1) for label, color in zip(self.labels, cycle(_COLORS))}

    def one_object(self) -> Matches:
        """Return the track of the selected object, or of the only one."""
        label, *others = {entry.match.label for entry in self.chosen.values()}
        if others:
            raise ValueError("Select a row or the outline of the one object to hold still.")
        return self.matches[[entry.match.label == label for entry in self.shown.values()]]

    def example(self) -> Match:
        """Return a match to make another from: of the first template that was not found, if there is one."""
        found = {entry.match.label for entry in self.entries if entry.accepted}
        if self.query is not None and (missing := [label for label in self.sources if label not in found]):
            return self.query.blank(missing[0])
        if not self.entries:
            raise ValueError("That file holds no match, and so no template.")
        return self.entries[0].match

    def repeats(self, other: Result) -> bool:
        """Tell whether another result is of the same job and, pixel for pixel, the same templates."""
        ours, theirs = ({e.match.label: e.match.template.mean for e in r.entries} for r in (self, other))
        same = [np.array_equal(ours[label], theirs[label], equal_nan=True) for label in ours.keys() & theirs]
        return self.key == other.key and bool(same) and all(same)

    def extend(self, entries: Iterable[Entry]) -> None:
        """Add what the search has found."""
        self.entries.extend(entries)
        found = (entry.match for entry in self.entries if entry.accepted)
        self.default_score = min((each.score for each in found if not each.by_hand), default=1.0)
        self._update()

    def filter(self, min_score: float | None) -> None:
        """Show what scores at least this. Below ``default_score``, that takes in doubtful candidates."""
        self.min_score = min_score
        if self._passing() != self.shown:
            self._update()

    def select(self, numbers: Iterable[int]) -> None:
        """Select these matches and no others."""
        if (numbers := sorted(numbers)) != self.selected:
            self.selected = numbers
            self.selection_changed.emit()

    def delete(self, numbers: Iterable[int]) -> None:
        """Drop matches."""
        self._edit(dict.fromkeys(numbers))

    def put(self, matches: Mapping[int, Match], *, amend: bool = False) -> None:
        """Replace matches, or add one under the next free number. With ``amend``, join the last edit."""
        self._edit({number: self._by_user(found) for number, found in matches.items()}, amend=amend)

    def drag(self, matrices: Mapping[int, Array]) -> None:
        """Show what ``move`` would do. Only the entries that are looked at are computed."""
        self.dragged.emit(cache(partial(self._moved, matrices)))

    def move(self, matrices: Mapping[int, Array]) -> None:
        """Move matches, each by a 3 x 3 map of the image's pixels."""
        self._edit({number: self._moved(matrices, number) for number in matrices})

    def undo(self) -> None:
        """Take back the last deletion, addition or move."""
        if self._undo:
            self._apply(self._undo.pop(), self._redo)

    def redo(self) -> None:
        """Make the last undone edit again."""
        if self._redo:
            self._apply(self._redo.pop(), self._undo)

    def _by_user(self, found: Match) -> Entry:
        return Entry(in_world(replace(found, measurements=()), self.image))

    def _moved(self, matrices: Mapping[int, Array], number: int) -> Entry:
        entry = self.entries[number]
        try:
            return self._by_user(moved(entry.match, matrices[number])) if number in matrices else entry
        except ValueError:  # squashed flat, so it is drawn again where it was
            return replace(entry)

    def _edit(self, edit: _Edit, *, amend: bool = False) -> None:
        if edit:
            self._redo.clear()
            self.news.clear()
            self._apply(edit, self._undo, self._undo.pop() if amend and self._undo else {})

    def _apply(self, edit: _Edit, history: list[_Edit], joined: _Edit | None = None) -> None:
        """Make an edit, and add to a history the one that takes it back."""
        entries = self.entries
        back = {n: None if n in self.deleted or n >= len(entries) else entries[n] for n in edit}
        history.append({**back, **(joined or {})})
        for number, entry in edit.items():
            if entry is None:
                self.deleted.add(number)
            else:
                self.deleted.discard(number)
                entries[number : number + 1] = [entry]
        self._update()

    def _passing(self) -> dict[int, Entry]:
        cut = -math.inf if self.min_score is None else self.min_score
        doubtful = -math.inf < cut < self.default_score
        passing = [
            (number, entry)
            for number, entry in enumerate(self.entries)
            if number not in self.deleted
            if entry.match.by_hand or (entry.match.score >= cut and (entry.accepted or doubtful))
        ]
        return dict(sorted(passing, key=lambda pair: pair[1].match.frame or 0))

    def _update(self) -> None:
        self.shown = self._passing()
        self.selected = [number for number in self.selected if number in self.shown]
        self.changed.emit()
