"""A Shapes layer with one outline for each match, and what the user does to it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain, compress, takewhile
from operator import is_
from typing import Any

import numpy as np
import pandas as pd

from ...model import Array
from ..inputs import polygon_of, transform
from .entry import Entry
from .result import Result

_SURE, _DOUBTFUL, _SELECTED, _CLEAR = (1, 0.7, 0, 1), (1, 0.15, 0.15, 1), (0, 0.9, 1, 1), (1.0, 1.0, 1.0, 0.0)
_LINE = 1.5  # an outline's width, in screen pixels
_WIDTH_SLACK = 1.3  # how far the zoom may change before the outlines are given a new width
_LEGIBLE = 36  # screen pixels across, from which objects carry their numbers
_LARGE = 150  # screen pixels across, from which the numbers are large
_MOST_NUMBERED = 1200  # outlines in a plane: napari's time to place text grows with their square
_FEW = 200  # outlines that are redrawn in the table's order; of more, only those that change are touched
_DRAG = 4  # screen pixels that the mouse may move during a click
_AFFINE = 1e-3  # share of its size by which a vertex may stray when an outline is moved as a whole


@dataclass(eq=False)
class _Shape:
    """One shape of the layer. It outlives its drawing, so what the user gave it comes back with it."""

    vertices: Array = field(default_factory=lambda: np.zeros(0))  # as they were last seen
    number: int = -1
    entry: Entry | None = None  # None for a shape that the user drew
    row: dict[str, Any] = field(default_factory=dict)  # as it was last written
    color: tuple[float, ...] = _SURE  # as it was last set
    cells: dict[Any, Any] = field(default_factory=dict)  # the user's own values in ``features``
    colors: dict[str, Array] = field(default_factory=dict)  # the user's own, for "edge" and "face"
    points: Array | None = None  # the user's own outline, in template pixels


class Outlines:
    """Keeps a Shapes layer and a result in step, and leaves alone whatever the user adds to the layer."""

    def __init__(self, layer: Any, result: Result) -> None:
        self.layer = layer
        self._shapes: list[_Shape] = []  # in the layer's order
        self._columns: list[str] = []
        self._colors: dict[Any, tuple[float, ...]] = {}
        self._written = pd.DataFrame()
        self._added = pd.DataFrame()  # the user's columns, with no rows
        self._moving: set[int] = set()
        self._editing, self._held, self._width, self._text_size = False, False, 1.0, -1
        self.follow(result)
        layer.text = {"string": {"array": [], "default": ""}, "color": _SURE, "anchor": "center"}
        layer.selected_data.events.items_changed.connect(self._selection_changed)
        layer.events.data.connect(self._data_changed)
        layer.events.set_data.connect(self._redrawn)
        layer.mouse_drag_callbacks.append(self._pressed)

    def follow(self, result: Result) -> None:
        """Start again, for another result."""
        self._result, self._plane = result, result.image
        self._numbered: dict[int, _Shape] = {}

    @property
    def touched(self) -> bool:
        """Whether the layer holds anything of the user's."""
        self._read()
        shapes = [*self._shapes, *self._numbered.values()]
        own = (not each.entry or each.cells or each.colors or each.points is not None for each in shapes)
        return any(own) or not self._added.columns.empty

    @property
    def annotations(self) -> dict[int, dict[Any, Any]]:
        """The values that the user has put in ``features``, by number."""
        self._read()
        return {number: shape.cells for number, shape in self._numbered.items()}

    def drawings(self) -> Iterator[tuple[int | None, Array]]:
        """Yield the frame and the polygon, in the image's pixels, of each closed shape that the user drew."""
        self._read()
        for shape, vertices, kind in zip(self._shapes, self.layer.data, self.layer.shape_type, strict=False):
            if shape.entry is None and kind not in ("line", "path"):
                frame = None if (axis := self._plane.frame_axis) is None else round(vertices[0, axis])
                yield frame, polygon_of(vertices.astype(float), kind)[:, self._plane.axes]

    def show(self) -> None:
        """Draw the entries on show and no others, with their rows as the layer's features."""
        self._read()
        layer, events, shown = self.layer, self.layer.events, self._result.shown
        self._columns = list(dict.fromkeys(chain.from_iterable(each.row for each in self._result.entries)))
        self._colors = self._result.colors
        drawn = [shape for shape in self._shapes if shape.entry is not None]
        kept = [each for each in drawn if each.entry is shown.get(each.number) or each.number in self._moving]
        for number, entry in shown.items():
            if number not in self._numbered:
                self._numbered[number] = _Shape(number=number, color=self._color(entry))
            self._numbered[number].entry, self._numbered[number].row = entry, entry.row
        wanted = [self._numbered[number] for number in shown]
        if len(wanted) <= _FEW:
            kept = list(compress(kept, takewhile(bool, map(is_, kept, wanted))))
        # napari answers each of these events at length, so it gets one of each, at the end.
        with self._edit():
            with events.data.blocker(), events.set_data.blocker(), layer.text.events.blocker_all():
                if redrawn := not kept == drawn == wanted:
                    self._redraw(set(drawn).difference(kept), wanted)
                self._write()
                self._caption()
            events.set_data()
            if redrawn:
                events.data(value=layer.data, action="changed", data_indices=(), vertex_indices=((),))
        self.mark()

    def mark(self) -> None:
        """Select the outlines of the selected matches, and give them their own color."""
        self._read()
        layer, colors, selected = self.layer, np.array(self.layer.edge_color), set(self._result.selected)
        for place, shape in enumerate(self._shapes):
            if shape.entry is not None and "edge" not in shape.colors:
                shape.color = _SELECTED if shape.number in selected else self._color(shape.entry)
                colors[place] = shape.color
        drawn_by_hand = {place for place in layer.selected_data if self._shapes[place].entry is None}
        places = {place for place, shape in enumerate(self._shapes) if shape.number in selected}
        with self._edit(), layer.block_thumbnail_update():
            if not np.allclose(colors, layer.edge_color):
                layer.edge_color = colors
            layer.selected_data = places | drawn_by_hand

    def fit_to(self, zoom: float) -> None:
        """Keep the lines thin, and the numbers legible, at this many screen pixels to an image pixel."""
        layer = self.layer
        if not 1 / _WIDTH_SLACK < self._width * zoom / _LINE < _WIDTH_SLACK:
            self._width = _LINE / zoom
            if self._shapes and len(self._shapes) == layer.nshapes:
                widths = zip(self._shapes, layer.edge_width, strict=True)
                layer.edge_width = [old if each.entry is None else self._width for each, old in widths]
                layer.events.edge_width()
        shown = self._result.shown
        across = zoom * next((entry.size for entry in shown.values()), 0.0)
        legible = across >= _LEGIBLE and len(shown) <= _MOST_NUMBERED * self._plane.frames
        if (size := legible * (10 if across < _LARGE else 15)) != self._text_size:
            layer.text.visible, layer.text.size, self._text_size = legible, size or layer.text.size, size

    @contextmanager
    def _edit(self) -> Iterator[None]:
        """Keep this class's own changes from being taken for the user's."""
        before, self._editing = self._editing, True
        try:
            yield
        finally:
            self._editing = before

    def _color(self, entry: Entry) -> tuple[float, ...]:
        return self._colors.get(entry.match.label, _SURE) if entry.accepted else _DOUBTFUL

    def _polygon(self, shape: Any) -> Array:
        points = shape.entry.outline if shape.points is None else shape.entry.match.map(shape.points)
        return self._plane.at(shape.entry.match.frame).lift(points)

    def _redraw(self, gone: set[_Shape], wanted: list[_Shape]) -> None:
        layer, stay = self.layer, set(self._shapes) - gone
        layer.selected_data = set()
        if gone:
            layer.remove([place for place, shape in enumerate(self._shapes) if shape in gone])
        if new := [shape for shape in wanted if shape not in stay]:
            layer.add_polygons(
                [self._polygon(shape) for shape in new],
                edge_width=self._width,
                edge_color=np.array([shape.colors.get("edge", shape.color) for shape in new], float),
                face_color=np.array([shape.colors.get("face", _CLEAR) for shape in new]),
            )
        self._shapes = [*(shape for shape in self._shapes if shape in stay), *new]
        for shape, vertices in zip(self._shapes, layer.data, strict=True):
            shape.vertices = vertices.copy()

    def _caption(self) -> None:
        """Write each match's number in the table, and any label, unless the user has chosen other text."""
        text, shown = self.layer.text, self._result.shown
        if text.string.encoding_type == "ManualStringEncoding":
            # A track's label names its object better than the row of one frame does.
            places = {n: at for at, n in enumerate(shown, 1) if shown[n].match.find not in ("track", "drift")}
            texts = [f"{places.get(s.number, '')} {s.row.get('label', '')}".strip() for s in self._shapes]
            if texts != text.string.array.tolist():
                text.string = {"array": np.array(texts, str), "default": ""}
            if len(self._colors) > 1 and self._shapes:
                colors = [_SURE if each.entry is None else self._color(each.entry) for each in self._shapes]
                text.color = {"array": np.array(colors, float), "default": _SURE}

    def _write(self) -> None:
        """Set ``features`` to each shape's row, and what the user has added."""
        columns = [*self._columns, *self._added.columns.difference(self._columns, sort=False)]
        features = pd.DataFrame([shape.row | shape.cells for shape in self._shapes], columns=columns)
        for name, dtype in self._added.dtypes.items():
            if isinstance(dtype, pd.api.extensions.ExtensionDtype) or features[name].notna().all():
                features[name] = features[name].astype(dtype)
        with self._edit():
            self.layer.features, self._written = features, features.copy()

    def _read(self) -> None:
        """Note what the user has given the shapes. napari has no event for a paste, or an edited cell."""
        layer, old = self.layer, len(self._shapes)
        if self._editing or min(layer.nshapes, len(layer.features)) < old:
            return
        self._shapes += [_Shape(each.copy()) for each in layer.data[old:]] if layer.nshapes > old else []
        if not layer.features.equals(self._written):
            self._added = layer.features.drop(columns=self._columns, errors="ignore").iloc[:0]
            self._written, rows = layer.features.copy(), layer.features.to_dict("records")
            for place, (shape, row) in enumerate(zip(self._shapes, rows, strict=False)):
                # A new shape's row starts as napari's copy of another's, which does not describe it.
                own = shape.row if place < old else {name: row.get(name) for name in self._columns}
                given = {name: value for name, value in row.items() if pd.isna(value) is not True}
                shape.cells = {name: value for name, value in given.items() if np.any(value != own.get(name))}
        usual = {"edge": [each.color for each in self._shapes], "face": _CLEAR}
        for part in usual if self._shapes else ():
            colors = getattr(layer, f"{part}_color")
            for place in np.flatnonzero(np.abs(colors - usual[part]).max(1) > 1e-3).tolist():
                self._shapes[place].colors[part] = colors[place].copy()
        if len(self._shapes) > old:
            self._write()

    def _data_changed(self, event: Any) -> None:
        if self._editing or event.action in ("adding", "removing", "changing"):
            self._read()
            return
        before, data = self._shapes, self.layer.data
        unchanged: dict[bytes, list[Any]] = defaultdict(list)
        for shape in reversed(before):
            unchanged[shape.vertices.tobytes()].append(shape)
        now = [(unchanged[vertices.tobytes()] or [None]).pop() for vertices in data]
        if now[: len(before)] == before:  # shapes were only added
            self._read()
            return
        gone, moves = set(before).difference(now), {}
        for place, vertices in enumerate(data):
            if now[place] is None and len(data) == len(before) and before[place] in gone:
                gone.remove(shape := before[place])
                now[place] = shape
                if (matrix := self._movement(shape, vertices)) is not None:
                    moves[shape.number] = matrix
                elif shape.entry is not None:  # it was reshaped, and is kept as it now is
                    shape.points = shape.entry.match.unmap(vertices[:, self._plane.axes])
            now[place] = now[place] or _Shape()
            now[place].vertices = vertices.copy()
        self._shapes, self._moving = now, set(moves)  # which napari's tool still holds, so they stay
        self._write()
        self._result.move(moves)
        self._moving = set()
        self._result.delete(shape.number for shape in gone if shape.entry is not None)

    def _redrawn(self) -> None:
        """Follow a drag. napari reports none of its steps, but draws each."""
        if self._held and not self._editing and self.layer.nshapes == len(self._shapes):
            shapes, data = self._shapes, self.layer.data
            moves = {
                shapes[at].number: self._movement(shapes[at], data[at]) for at in self.layer.selected_data
            }
            self._result.drag({number: matrix for number, matrix in moves.items() if matrix is not None})

    def _movement(self, shape: _Shape, vertices: Array) -> Array | None:
        """Return the map that has moved a match's outline as a whole, if one has."""
        if shape.entry is None or shape.vertices.shape != vertices.shape:
            return None
        old, new = (each[:, self._plane.axes].astype(float) for each in (shape.vertices, vertices))
        matrix = np.eye(3)
        matrix[:2] = np.linalg.lstsq(np.column_stack([old, np.ones(len(old))]), new)[0].T
        fits = np.abs(transform(matrix, old) - new).max() < _AFFINE * np.ptp(new, axis=0).max()
        return matrix if fits and (old != new).any() else None

    def _select(self, places: Iterable[int | None]) -> None:
        shapes = (self._shapes[place] for place in places if place is not None and place < len(self._shapes))
        self._result.select(shape.number for shape in shapes if shape.entry is not None)

    def _selection_changed(self) -> None:
        if not self._editing and self.layer.nshapes == len(self._shapes):  # and so not amid another change
            self._select(self.layer.selected_data)

    def _pressed(self, layer: Any, event: Any) -> Iterator[None]:
        """Note when the select tool is at work. With no tool, let a plain click select an outline."""
        position, self._held = event.position, layer.mode == "select"
        clicked, self._held = (yield from is_click(event)), False
        if clicked and layer.mode == "pan_zoom":
            self._select((layer.get_value(position, world=True) or [None])[:1])


def is_click(event: Any) -> Generator[None, None, bool]:
    """Within a mouse callback, wait for the button's release, and tell whether the mouse stayed in place."""
    start = np.array(event.pos)
    yield
    while event.type == "mouse_move":
        yield
    return bool(np.abs(event.pos - start).max() <= _DRAG)
