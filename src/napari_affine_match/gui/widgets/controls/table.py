"""The table of matches: numbers with their units, which sort as numbers."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import chain
from typing import Any

import pandas as pd
from qtpy.QtCore import QAbstractTableModel, QItemSelection, QItemSelectionModel, QModelIndex, Qt, Signal
from qtpy.QtGui import QColor, QKeyEvent, QKeySequence
from qtpy.QtWidgets import QTableView

from ....model import PARAMETERS
from ...display import Entry

# For each column, or each family of columns: its unit, its decimals and its meaning.
_COLUMNS = {
    "file": ("", 0, "The image's file."),
    "frame": ("", 0, "The plane's index in the stack."),
    "row": ("px", 2, "Where the template's center lies, down the image."),
    "col": ("px", 2, "Where the template's center lies, across the image."),
    "rotation": ("°", 2, "Counter-clockwise, when rows run down the screen."),
    "scale_row": ("×", 4, "The object's size over the template's, along the template's rows."),
    "scale_col": ("×", 4, "The object's size over the template's, along the template's columns."),
    "shear": ("°", 2, "How far the template's right angles lean."),
    "probability": ("", 3, "That the template, or something closely like it, is here."),
    "score": ("", 3, "How alike the visible part looks, 0 to 1."),
    "visible_fraction": ("", 2, "The share of the template that is in view and not covered."),
    "ambiguous": ("", 0, "Whether another place or pose explains the image about as well."),
    "mirrored": ("", 0, "Whether the object is the template's mirror image."),
    "inverted": ("", 0, "Whether the object's contrast is the reverse of the template's."),
    "by_hand": ("", 0, "Whether the pose was set by hand, or refined from one that was."),
    "interpolated": ("", 0, "The drift of this frame could not be measured, and is that of its neighbors."),
    "look_alike": ("", 0, "It is another of the template's kind, and not the thing itself."),
    "appearance": ("", 0, "What found it: the intensities, or the structure of the edges."),
    "channel": ("", 0, "The channel of the image that shows the template."),
    "label": ("", 0, "The template that explains it best."),
    "area": ("", 1, "The object's area, without the template's margin."),
    "diameter": ("", 2, "That of a disc of the same area."),
    "intensity_mean": ("", 3, "The image's mean over the object."),
    "intensity_total": ("", 1, "The image's sum over the object."),
    "intensity_max": ("", 3, "The image's peak in the object."),
    "scale": ("×", 4, "The object's size over the template's."),
    "world": ("", 3, "The template's center in the image layer's world coordinates."),
    "perspective": ("1/px", 6, "How fast the distance from the camera changes across the template."),
    "wave_amplitude": ("px", 3, "How far the wave moves a point, at most."),
    "wave_wavenumber": ("1/px", 5, "The wave's cycles per template pixel."),
    "wave_center": ("px", 2, "Where the wave starts, from the template's center."),
    "mode": ("σ", 2, "How much of this mode of the learned template the object has."),
}
_REPEATS = {"world_row": "row", "world_col": "col", "scale_col": "scale_row"}  # often the same as these
_NEUTRAL = {"rotation": 0, "scale_row": 1, "scale_col": 1, "shear": 0}  # where a model fixes them
_MEASURES = ("probability", "score", "visible_fraction")
_WHOLE = 0.97  # a visible fraction above this is the whole template, but for its rim
_UNKNOWN = QColor(230, 130, 20)  # legible in both themes
_ROOT, _ROLE = QModelIndex(), Qt.ItemDataRole


def _about(column: str) -> tuple[str, int, str]:
    family = (about for name, about in _COLUMNS.items() if column.startswith(f"{name}_"))
    return _COLUMNS.get(column) or next(family, ("", 3, ""))


def heading(column: str, entry: Entry | None = None) -> str:
    """Return a column's name with its unit."""
    unit = _about(column)[0]
    if column in ("area", "diameter") and entry is not None and (info := entry.match.searched) is not None:
        unit = (info.unit or "") if info.pixel_size else "px"
        unit += "²" * bool(unit and column == "area")
    if column.startswith("world_") and entry is not None and entry.match.world_units:
        unit = entry.match.world_units[column == "world_col"]
    return f"{column} ({unit})" if unit else column


def _ordered(entries: Sequence[Entry]) -> list[str]:
    """Return the columns, with the frame first and each standard deviation beside its value."""
    present = dict.fromkeys(chain.from_iterable(entry.row for entry in entries))
    first = ["file", "frame", "label", *(name + ending for name in PARAMETERS for ending in ("", "_std"))]
    return [column for column in dict.fromkeys([*first, *present]) if column in present]


def _informative(entries: Sequence[Entry]) -> list[str]:
    """Return the columns to show: no standard deviations, and none that is constant or repeats another."""

    def says_nothing(column: str, entry: Entry) -> bool:
        row, value = entry.row, entry.row.get(column)
        twin = row.get(_REPEATS.get(column, ""))
        if value is not None and twin is not None and math.isclose(value, twin, rel_tol=1e-6):
            return True
        if column == "file":
            return value == entries[0].row.get("file")
        if column == "frame" and (info := entry.match.searched) and info.path:
            return info.frame_axis is None  # then it only counts the files
        if column == "visible_fraction":
            return row[column] > _WHOLE or not entry.is_judged
        fixed = column in _NEUTRAL and max(row[f"{column}_std"], abs(row[column] - _NEUTRAL[column])) < 1e-9
        return fixed or value is None or value is False or (column.startswith("wave_") and not value)

    columns = (column for column in _ordered(entries) if not column.endswith("_std"))
    return [column for column in columns if not all(says_nothing(column, entry) for entry in entries)]


class MatchTable(QAbstractTableModel):
    """Rows of entries. ``numbers`` holds each row's match number, in the order on screen."""

    def __init__(self, view: QTableView) -> None:
        super().__init__(view)
        self.numbers: list[int] = []
        self.columns: list[str] = []
        self._entries: dict[int, Entry] = {}
        self._places: dict[int, int] = {}
        self._entry_of: Callable[[int], Entry] = self._entries.__getitem__
        self._sorting = ("", Qt.SortOrder.AscendingOrder)

    def show(self, entries: dict[int, Entry], columns: list[str]) -> None:
        """Replace the rows, keeping the order that the user chose. With none, show these ``columns``."""
        self.beginResetModel()
        self._entries, self._entry_of = entries, entries.__getitem__
        self._places = {number: place for place, number in enumerate(entries, 1)}
        self.columns = _informative(list(entries.values())) or columns
        self.numbers = list(entries)
        name, order = self._sorting
        if name in self.columns:
            values = {number: (name in entry.row, entry.row.get(name)) for number, entry in entries.items()}
            self.numbers.sort(key=values.__getitem__, reverse=order == Qt.SortOrder.DescendingOrder)
        self.endResetModel()

    def follow(self, entry_of: Callable[[int], Entry]) -> None:
        """Take the cells from other entries, until the rows are replaced."""
        self._entry_of = entry_of
        self.dataChanged.emit(self.index(0, 0), self.index(self.rowCount() - 1, self.columnCount() - 1))

    def sort(self, column: int, order: Qt.SortOrder = Qt.SortOrder.AscendingOrder) -> None:
        """Sort by a column's values."""
        self._sorting = (self.columns[column] if 0 <= column < len(self.columns) else "", order)
        self.show(self._entries, self.columns)

    def text(self, numbers: Collection[int], added: Mapping[int, Mapping[Any, Any]]) -> str:
        """Return whole rows in full precision, and the cells that the user ``added``, for a spreadsheet."""
        entries = {number: self._entries[number] for number in self.numbers if number in numbers}
        rows = [{**entry.row, **added.get(number, {})} for number, entry in entries.items()]
        columns = list(dict.fromkeys(chain(_ordered(list(entries.values())), *rows)))
        headings = [heading(str(column), next(iter(entries.values()))) for column in columns]
        table = pd.DataFrame(rows, columns=columns, dtype=object)
        return table.to_csv(sep="\t", header=headings, index=False, lineterminator="\n")

    def rowCount(self, parent: QModelIndex = _ROOT) -> int:
        """Return the number of matches."""
        return 0 if parent.isValid() else len(self.numbers)

    def columnCount(self, parent: QModelIndex = _ROOT) -> int:
        """Return the number of columns."""
        return 0 if parent.isValid() else len(self.columns)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = _ROLE.DisplayRole) -> Any:
        """Return a column's heading or tooltip, or a row's place in the unsorted table."""
        if orientation == Qt.Orientation.Vertical:
            shown = role == _ROLE.DisplayRole and section < len(self.numbers)
            return str(self._places[self.numbers[section]]) if shown else None
        if section >= len(self.columns):
            return None
        column = self.columns[section]
        if column == "scale_row" and "scale_col" not in self.columns:
            column = "scale"
        if role == _ROLE.DisplayRole:
            return heading(column, next(iter(self._entries.values()), None))
        if role == _ROLE.ToolTipRole:
            return _about(column)[2] + " ± is one standard deviation." * (self.columns[section] in PARAMETERS)
        return None

    def data(self, index: QModelIndex, role: int = _ROLE.DisplayRole) -> Any:
        """Return a cell's text, alignment, color or tooltip."""
        if role == _ROLE.TextAlignmentRole:
            return Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
        if role not in (_ROLE.DisplayRole, _ROLE.ForegroundRole, _ROLE.ToolTipRole):
            return None
        entry, column = self._entry_of(self.numbers[index.row()]), self.columns[index.column()]
        value = entry.row.get(column)
        unknown = column in entry.undetermined
        if role == _ROLE.ForegroundRole:
            ambiguous = column == "ambiguous" and value and not entry.match.look_alike
            doubtful = ambiguous or (column == "probability" and not entry.accepted)
            return _UNKNOWN if unknown or doubtful else None
        if role == _ROLE.ToolTipRole:
            return "The image does not determine this." if unknown else None
        if value is None or (column in _MEASURES and not entry.is_judged):
            return ""
        if isinstance(value, bool | str):
            return value if isinstance(value, str) else "yes" * value
        if column.startswith(("world_", "area", "diameter", "intensity_")) and abs(value) < 1:  # large units
            return f"{value:.6g}"
        decimals, spread = _about(column)[1], entry.row.get(f"{column}_std", 0.0)
        if unknown or spread < 1e-9:
            return f"{value:z.{decimals}f}" + " ± ?" * unknown
        decimals = min(max(1 - math.floor(math.log10(spread)), 0), decimals + 1)  # two digits of the error
        return f"{value:z.{decimals}f} ± {max(spread, 10**-decimals):.{decimals}f}"


class MatchView(QTableView):
    """Shows a ``MatchTable``. ``keys`` are its own actions, which napari's layer list then does not get."""

    picked = Signal(list)  # with the numbers whose rows the user has selected
    visited = Signal(int)  # with the number whose row the user has clicked, or gone to by key

    def __init__(self, hint: str) -> None:
        super().__init__(toolTip=f"{hint}, or a heading to sort.", wordWrap=False, cornerButtonEnabled=False)
        self.keys: dict[Any, Callable[[], None]] = {}
        self._selected: Collection[int] = ()
        self._selecting = False
        self.setModel(model := MatchTable(self))
        self.setSelectionBehavior(self.SelectionBehavior.SelectRows)
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 6)
        self.horizontalHeader().setResizeContentsPrecision(20)
        self.horizontalHeader().setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        self.setSortingEnabled(True)
        model.modelReset.connect(self._select_rows)
        self.selectionModel().selectionChanged.connect(self._rows_selected)
        self.selectionModel().currentRowChanged.connect(self._visit)
        self.clicked.connect(self._visit)

    def show_rows(self, entries: dict[int, Entry], *, anew: bool = False) -> None:
        """Replace the rows. Unless they are ``anew``, a long table keeps its place and its widths."""
        model = self.model()
        columns, is_first = model.columns, anew or not model.numbers
        model.show(entries, [] if anew else columns)
        if is_first:
            self.scrollToTop()
        if is_first or columns != model.columns or len(entries) < 100:
            self.resizeColumnsToContents()

    def scroll_right(self) -> None:
        """Bring the last columns into view."""
        self.scrollTo(self.model().index(max(self.rowAt(0), 0), self.model().columnCount() - 1))

    def select(self, numbers: Collection[int]) -> None:
        """Select the rows of these matches, and scroll to the first."""
        self._selected = set(numbers)
        if self._selected != set(self._numbers()):
            self._select_rows()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Run the action of one of the ``keys``."""
        for key, action in self.keys.items():
            if QKeySequence(event.key()) == QKeySequence(key) if isinstance(key, str) else event.matches(key):
                return action()
        return super().keyPressEvent(event)

    def _numbers(self) -> list[int]:
        return [self.model().numbers[index.row()] for index in self.selectionModel().selectedRows()]

    def _select_rows(self) -> None:
        model, selection, flags = self.model(), QItemSelection(), QItemSelectionModel.SelectionFlag
        rows = [model.index(at, 0) for at, number in enumerate(model.numbers) if number in self._selected]
        for index in rows:
            selection.select(index, index)
        self._selecting = True
        self.selectionModel().select(selection, flags.ClearAndSelect | flags.Rows)
        self._selecting = False
        if rows:
            self.scrollTo(rows[0].siblingAtColumn(max(self.columnAt(0), 0)))

    def _rows_selected(self) -> None:
        if not self._selecting:
            self.picked.emit(self._numbers())

    def _visit(self, index: QModelIndex) -> None:
        if index.isValid():
            self.visited.emit(self.model().numbers[index.row()])
