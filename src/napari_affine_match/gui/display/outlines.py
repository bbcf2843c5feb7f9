"""A Shapes layer with one outline for each match, and what the user does to it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import cycle, takewhile
from typing import Any

import numpy as np
import pandas as pd
from psygnal import Signal

from ...model import Array
from ..inputs import LayerPlane, polygon_of, transform
from .entry import Entry

_SURE, _DOUBTFUL, _SELECTED = (1.0, 0.7, 0.0, 1.0), (1.0, 0.15, 0.15, 1.0), (0.0, 0.9, 1.0, 1.0)
# Of the classes, in order: amber, blue, green, pink, brown, violet. None is the red or the cyan above.
_CLASSES = (
    _SURE,
    (0.2, 0.45, 1, 1),
    (0.1, 0.8, 0.2, 1),
    (1, 0.4, 0.8, 1),
    (0.6, 0.4, 0.2, 1),
    (0.6, 0.3, 1, 1),
)
_CLEAR = (1.0, 1.0, 1.0, 0.0)
_LINE = 1.5  # an outline's width, in screen pixels
_WIDTH_SLACK = 1.3  # how far the zoom may change before the outlines are given a new width
_LEGIBLE = 36  # screen pixels across, from which objects carry their numbers
_MOST_NUMBERED = 1200  # outlines in a plane: napari's time to place text grows with their square
_FEW = 200  # outlines that are redrawn in the table's order; of more, only those that change are touched
_DRAG = 4  # screen pixels that the mouse may move during a click
_AFFINE = 1e-3  # share of its size by which a vertex may stray when an outline is moved as a whole


@dataclass(eq=False)
class _Shape:
    """One shape of the layer. It outlives its drawing, so what the user gave it comes back with it.

    Attributes
    ----------
    entry
        None for a shape that the user drew.
    vertices, color
        As they were last seen, and last set.
    cells, colors, points
        The user's own: values in ``features``, "edge" and "face" colors, and an outline in template pixels.
    """

    entry: Entry | None = None
    number: int = -1
    vertices: Array = field(default_factory=lambda: np.zeros(0))
    color: tuple[float, ...] = _SURE
    cells: dict[Any, Any] = field(default_factory=dict)
    colors: dict[str, Array] = field(default_factory=dict)
    points: Array | None = None

    @property
    def row(self) -> dict[str, Any]:
        return {} if self.entry is None else self.entry.row


class Outlines:
    """Keeps a Shapes layer and numbered entries in step, and leaves alone whatever the user adds to it.

    Attributes
    ----------
    picked, deleted
        Emitted with the numbers of the entries whose outlines the user has selected, or removed.
    moved
        Emitted with a 3 x 3 map of image pixels for each number whose outline the user has moved.
    """

    picked = Signal(list)
    deleted = Signal(list)
    moved = Signal(dict)

    def __init__(self, layer: Any, plane: LayerPlane) -> None:
        self.layer, self._plane = layer, plane
        self._shapes: list[_Shape] = []  # in the layer's order
        self._numbered: dict[int, _Shape] = {}
        self._columns: list[str] = []
        self._colors: dict[Any, tuple[float, ...]] = {}
        self._written = pd.DataFrame()
        self._added = pd.DataFrame()  # the user's columns, with no rows
        self._editing, self._legible = False, True
        self._moving: set[int] = set()
        self._zoom = self._width = 1.0
        layer.text = {"string": _texts([]), "color": _SURE, "size": 10, "anchor": "center"}
        layer.selected_data.events.items_changed.connect(self._selection_changed)
        layer.events.data.connect(self._data_changed)
        layer.mouse_drag_callbacks.append(self._clicked)

    @property
    def touched(self) -> bool:
        """Whether the layer holds anything of the user's."""
        self._read()
        shapes = [*self._shapes, *self._numbered.values()]
        own = any(
            each.entry is None or each.cells or each.colors or each.points is not None for each in shapes
        )
        return own or not self._added.columns.empty

    @property
    def annotations(self) -> dict[int, dict[Any, Any]]:
        """The values that the user has put in ``features``, by number."""
        self._read()
        return {number: shape.cells for number, shape in self._numbered.items() if shape.cells}

    @property
    def drawings(self) -> list[tuple[int | None, Array]]:
        """The frame and the polygon, in the image's pixels, of each closed shape that the user has drawn."""
        self._read()
        plane, drawings = self._plane, []
        for shape, vertices, kind in zip(self._shapes, self.layer.data, self.layer.shape_type, strict=False):
            if shape.entry is None and kind not in ("line", "path"):
                frame = None if plane.frame_axis is None else round(vertices[0, plane.frame_axis])
                drawings.append((frame, polygon_of(vertices.astype(float), kind)[:, plane.axes]))
        return drawings

    def reset(self, plane: LayerPlane) -> None:
        """Start again, for another search."""
        self._plane, self._numbered = plane, {}

    def show(self, entries: Mapping[int, Entry], columns: Sequence[str], labels: Sequence[Any]) -> None:
        """Draw these entries and no others, with their rows as the layer's features."""
        self._read()
        layer, self._columns = self.layer, list(columns)
        self._colors = dict(zip(labels, cycle(_CLASSES)))
        drawn = [shape for shape in self._shapes if shape.entry is not None]
        kept = [shape for shape in drawn if self._still_shows(shape, entries.get(shape.number))]
        for number, entry in entries.items():
            self._numbered.setdefault(number, _Shape(number=number, color=self._color(entry))).entry = entry
        wanted = [self._numbered[number] for number in entries]
        with self._edit():
            if not kept == drawn == wanted:
                # napari answers each of these events at length, so it gets one of each, at the end.
                with layer.events.data.blocker(), layer.events.set_data.blocker():
                    self._redraw(drawn, kept, wanted)
                layer.events.set_data()
                layer.events.data(value=layer.data, action="changed", data_indices=(), vertex_indices=((),))
            self._write()
            self._caption(entries)

    def _redraw(self, drawn: list[_Shape], kept: list[_Shape], wanted: list[_Shape]) -> None:
        layer, few = self.layer, len(wanted) <= _FEW
        if few and drawn == wanted:
            for shape in set(wanted).difference(kept):
                shape.vertices = self._polygon(shape)
            layer.data = [shape.vertices for shape in self._shapes]
        else:
            if few:
                kept = [
                    shape
                    for shape, _ in takewhile(
                        lambda pair: pair[0] is pair[1], zip(kept, wanted, strict=False)
                    )
                ]
            gone, stay = set(drawn).difference(kept), set(kept)
            new = [shape for shape in wanted if shape not in stay]
            layer.selected_data = set()
            if gone:
                layer.remove([place for place, shape in enumerate(self._shapes) if shape in gone])
            if new:
                layer.add_polygons(
                    [self._polygon(shape) for shape in new],
                    edge_width=self._width,
                    edge_color=np.array([shape.colors.get("edge", shape.color) for shape in new]),
                    face_color=np.array([shape.colors.get("face", _CLEAR) for shape in new]),
                )
            self._shapes = [*(shape for shape in self._shapes if shape not in gone), *new]
        for shape, vertices in zip(self._shapes, layer.data, strict=True):
            shape.vertices = vertices.copy()

    def mark(self, selected: Collection[int]) -> None:
        """Select the outlines with these numbers, and give them their own color."""
        self._read()
        layer, colors = self.layer, np.array(self.layer.edge_color)
        for place, shape in enumerate(self._shapes):
            if shape.entry is not None and "edge" not in shape.colors:
                colors[place] = shape.color = (
                    _SELECTED if shape.number in selected else self._color(shape.entry)
                )
        drawn_by_hand = {place for place in layer.selected_data if self._shapes[place].entry is None}
        places = {place for place, shape in enumerate(self._shapes) if shape.number in selected}
        with self._edit(), layer.block_thumbnail_update():
            if not np.allclose(colors, layer.edge_color):
                layer.edge_color = colors
            layer.selected_data = places | drawn_by_hand

    def fit_to(self, zoom: float) -> None:
        """Keep the lines thin, and the numbers legible, at this many screen pixels to an image pixel."""
        self._zoom = zoom
        if not 1 / _WIDTH_SLACK < self._width * zoom / _LINE < _WIDTH_SLACK:
            self._width = _LINE / zoom
            if self._shapes and len(self._shapes) == self.layer.nshapes:
                widths = zip(self._shapes, self.layer.edge_width, strict=True)
                self.layer.edge_width = [old if each.entry is None else self._width for each, old in widths]
                self.layer.events.edge_width()
        size = next((shape.entry.size for shape in self._shapes if shape.entry is not None), 0.0)
        legible = size * zoom >= _LEGIBLE and len(self._shapes) <= _MOST_NUMBERED * self._plane.frames
        if legible != self._legible:
            self.layer.text.visible = self._legible = legible

    @contextmanager
    def _edit(self) -> Iterator[None]:
        """Keep this class's own changes from being taken for the user's."""
        before, self._editing = self._editing, True
        try:
            yield
        finally:
            self._editing = before

    def _still_shows(self, shape: _Shape, entry: Entry | None) -> bool:
        """Tell whether a drawing will do for an entry: it is its own, or the user has just moved it there."""
        if entry is None or self._numbered.get(shape.number) is not shape:
            return False
        return shape.entry is entry or shape.number in self._moving

    def _color(self, entry: Entry) -> tuple[float, ...]:
        return self._colors.get(entry.match.label, _SURE) if entry.accepted else _DOUBTFUL

    def _polygon(self, shape: _Shape) -> Array:
        assert shape.entry is not None
        found = shape.entry.match
        points = shape.entry.outline if shape.points is None else found.map(shape.points)
        return self._plane.at(found.frame).lift(points)

    def _caption(self, entries: Mapping[int, Entry]) -> None:
        """Write each match's number in the table, and any label, unless the user has chosen other text."""
        if self.layer.text.string.encoding_type == "ManualStringEncoding":
            places = {
                number: place for place, number in enumerate(entries, 1) if not entries[number].in_series
            }
            texts = [f"{places.get(each.number, '')} {each.row.get('label', '')}" for each in self._shapes]
            if (texts := [text.strip() for text in texts]) != self.layer.text.string.array.tolist():
                self.layer.text.string = _texts(texts)
            if len(self._colors) > 1 and self._shapes:
                colors = [_SURE if each.entry is None else self._color(each.entry) for each in self._shapes]
                self.layer.text.color = {"array": np.array(colors, float), "default": _SURE}
            self.fit_to(self._zoom)

    def _write(self) -> None:
        """Set ``features`` to each shape's row, and what the user has added."""
        columns = [*self._columns, *self._added.columns.difference(self._columns, sort=False)]
        features = pd.DataFrame([shape.row | shape.cells for shape in self._shapes], columns=columns)
        for name, dtype in self._added.dtypes.items():
            if isinstance(dtype, pd.api.extensions.ExtensionDtype) or features[name].notna().all():
                features[name] = features[name].astype(dtype)
        self.layer.features, self._written = features, features.copy()

    def _read(self) -> None:
        """Note what the user has given the shapes. napari has no event for a paste, or an edited cell."""
        layer = self.layer
        if self._editing or min(layer.nshapes, len(layer.features)) < len(self._shapes):
            return
        pasted = layer.nshapes - len(self._shapes)
        self._shapes += (
            [_Shape(vertices=each.copy()) for each in layer.data[len(self._shapes) :]] if pasted else []
        )
        if not layer.features.equals(self._written):
            self._added = layer.features.drop(columns=self._columns, errors="ignore").iloc[:0]
            old = len(self._shapes) - pasted
            for place, (shape, row) in enumerate(
                zip(self._shapes, layer.features.to_dict("records"), strict=False)
            ):
                # A new shape's row starts as napari's copy of another's, which does not describe it.
                own = shape.row if place < old else {name: row.get(name) for name in self._columns}
                shape.cells = {
                    name: value
                    for name, value in row.items()
                    if pd.isna(value) is not True and np.any(value != own.get(name))
                }
            self._written = layer.features.copy()
        if self._shapes:
            usual = {"edge": [shape.color for shape in self._shapes], "face": _CLEAR}
            for part, colors in (("edge", layer.edge_color), ("face", layer.face_color)):
                for place in np.flatnonzero(np.abs(colors - usual[part]).max(1) > 1e-3).tolist():
                    self._shapes[place].colors[part] = colors[place].copy()
        if pasted:
            with self._edit():
                self._write()

    def _data_changed(self, event: Any) -> None:
        if self._editing:
            return
        if event.action in ("adding", "removing", "changing"):
            self._read()
            return
        before, data = self._shapes, self.layer.data
        unchanged: dict[bytes, list[Any]] = defaultdict(list)
        for shape in reversed(before):
            unchanged[shape.vertices.tobytes()].append(shape)
        now = [(unchanged[vertices.tobytes()] or [None]).pop() for vertices in data]
        if now[: len(before)] == before and not any(now[len(before) :]):
            self._read()
            return
        gone, moves = set(before).difference(now), {}
        for place, vertices in enumerate(data):
            if now[place] is None and len(data) == len(before) and before[place] in gone:
                now[place] = shape = before[place]
                gone.remove(shape)
                if (matrix := self._movement(shape, vertices)) is not None:
                    moves[shape.number] = matrix
            now[place] = now[place] or _Shape()
            now[place].vertices = vertices.copy()
        self._shapes = now
        with self._edit():
            self._write()
        if moves:
            self._moving = set(moves)
            self.moved.emit(moves)
            self._moving = set()
        if deleted := [shape.number for shape in gone if shape.entry is not None]:
            self.deleted.emit(deleted)

    def _movement(self, shape: _Shape, vertices: Array) -> Array | None:
        """Return the map that moved an outline as a whole. One that was reshaped is kept as it now is."""
        if shape.entry is None:
            return None
        old, new = (each[:, self._plane.axes].astype(float) for each in (shape.vertices, vertices))
        if old.shape == new.shape:
            matrix = np.eye(3)
            matrix[:2] = np.linalg.lstsq(np.column_stack([old, np.ones(len(old))]), new)[0].T
            if np.abs(transform(matrix, old) - new).max() < _AFFINE * np.ptp(new, axis=0).max():
                return matrix
        shape.points = shape.entry.match.unmap(new)
        return None

    def _numbers(self, places: Iterable[int | None]) -> list[int]:
        shapes = (self._shapes[place] for place in places if place is not None and place < len(self._shapes))
        return [shape.number for shape in shapes if shape.entry is not None]

    def _selection_changed(self) -> None:
        if not self._editing and self.layer.nshapes == len(self._shapes):  # and so not amid another change
            self.picked.emit(self._numbers(self.layer.selected_data))

    def _clicked(self, layer: Any, event: Any) -> Iterator[None]:
        """Let a plain click select an outline, with no change of tool."""
        position = event.position
        if (yield from is_click(event)) and layer.mode == "pan_zoom":
            hit = layer.get_value(position, world=True)
            self.picked.emit(self._numbers([hit and hit[0]]))


def is_click(event: Any) -> Generator[None, None, bool]:
    """Within a mouse callback, wait for the button's release, and tell whether the mouse stayed in place."""
    start = np.array(event.pos)
    yield
    while event.type == "mouse_move":
        yield
    return bool(np.abs(event.pos - start).max() <= _DRAG)


def _texts(texts: list[str]) -> dict[str, Any]:
    return {"array": np.array(texts, str), "default": ""}
