"""A Shapes layer with one outline for each match, and what the user does to it."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
from psygnal import Signal

from ..inputs import LayerPlane
from .entry import Entry

_SURE, _DOUBTFUL, _SELECTED = (1.0, 0.85, 0.0, 1.0), (1.0, 0.3, 0.2, 1.0), (0.0, 0.9, 1.0, 1.0)
_LINE = 1 / 300  # an outline's width as a share of the image's size, so that it shows in the whole view
_THINNEST, _THICKEST = 1 / 100, 1 / 30  # its limits, as shares of the object's size
_FEW = 200  # outlines that are redrawn in the table's order; of more, only those that change are touched
_DRAG = 4  # screen pixels that the mouse may move during a click


class Outlines:
    """Keeps a Shapes layer and a list of entries in step.

    Attributes
    ----------
    picked, deleted
        Emitted with the entries whose outlines the user has selected, or removed.
    """

    picked = Signal(list)
    deleted = Signal(list)

    def __init__(self, layer: Any) -> None:
        self.layer = layer
        self._drawn: list[Entry] = []
        self._editing = False
        layer.selected_data.events.items_changed.connect(self._selection_changed)
        layer.events.data.connect(self._data_changed)
        layer.mouse_drag_callbacks.append(self._clicked)

    def show(self, plane: LayerPlane, entries: Sequence[Entry], columns: Sequence[str]) -> None:
        """Draw these entries and no others, with their rows as the layer's features."""
        layer, wanted = self.layer, set(entries)
        kept = [entry for entry in self._drawn if entry in wanted]
        in_step = len(layer.data) == len(self._drawn)  # or else the user has added shapes
        if not in_step or (len(entries) <= _FEW and kept != list(entries[: len(kept)])):
            kept = []
        have = set(kept)
        new = [entry for entry in entries if entry not in have]
        with self._edit():
            layer.selected_data = set()
            if not kept and len(layer.data):
                layer.data = []
            elif len(kept) < len(layer.data):
                layer.remove([place for place, entry in enumerate(self._drawn) if entry not in have])
            self._drawn = [*kept, *new]
            if new:
                size = entries[0].size
                layer.add_polygons(
                    [plane.at(entry.match.frame).lift(entry.outline) for entry in new],
                    edge_width=float(np.clip(_LINE * max(plane.shape), _THINNEST * size, _THICKEST * size)),
                    edge_color=_colors(new, ()),
                    face_color="transparent",
                )
            layer.features = pd.DataFrame([entry.row for entry in self._drawn], columns=list(columns))

    def mark(self, selected: Collection[Entry]) -> None:
        """Select the outlines of these entries, and give them their own color."""
        if self._drawn and len(self.layer.data) == len(self._drawn):
            colors = _colors(self._drawn, selected)
            with self._edit(), self.layer.block_thumbnail_update():
                self.layer.selected_data = {
                    place for place, entry in enumerate(self._drawn) if entry in selected
                }
                if not np.allclose(colors, self.layer.edge_color):
                    self.layer.edge_color = colors

    @contextmanager
    def _edit(self) -> Iterator[None]:
        """Keep this class's own changes from being taken for the user's."""
        self._editing = True
        try:
            yield
        finally:
            self._editing = False

    def _at(self, places: Iterable[int | None]) -> list[Entry]:
        return [self._drawn[place] for place in places if place is not None and place < len(self._drawn)]

    def _selection_changed(self) -> None:
        if not self._editing and len(self.layer.data) >= len(self._drawn):  # and so not amid a deletion
            self.picked.emit(self._at(self.layer.selected_data))

    def _data_changed(self, event: Any) -> None:
        if not self._editing and event.action == "removed":
            gone = set(self._at(event.data_indices))
            self._drawn = [entry for entry in self._drawn if entry not in gone]
            self.deleted.emit(list(gone))

    def _clicked(self, layer: Any, event: Any) -> Iterator[None]:
        """Let a plain click select an outline, with no change of tool."""
        start, position = np.array(event.pos), event.position
        yield
        while event.type == "mouse_move":
            yield
        if layer.mode == "pan_zoom" and np.abs(event.pos - start).max() <= _DRAG:
            hit = layer.get_value(position, world=True)
            self.picked.emit(self._at([hit and hit[0]]))


def _colors(entries: Sequence[Entry], selected: Collection[Entry]) -> Any:
    return np.array(
        [_SELECTED if entry in selected else _SURE if entry.accepted else _DOUBTFUL for entry in entries]
    )
