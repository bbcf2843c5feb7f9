"""The table of matches: numbers with their units, which sort as numbers."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np
from qtpy.QtCore import QAbstractTableModel, QModelIndex, Qt
from qtpy.QtGui import QColor

from ...model import PARAMETERS
from ..display import Entry

# For each column, or each family of columns: its unit, its decimals and its meaning.
_COLUMNS = {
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
    "world": ("", 3, "The template's center in the image layer's world coordinates."),
    "perspective": ("1/px", 6, "How fast the distance from the camera changes across the template."),
    "wave_amplitude": ("px", 3, "How far the wave moves a point, at most."),
    "wave_wavenumber": ("1/px", 5, "The wave's cycles per template pixel."),
    "wave_center": ("px", 2, "Where the wave starts, from the template's center."),
    "mode": ("σ", 2, "How much of this mode of the learned template the object has."),
}
_UNKNOWN = QColor(230, 130, 20)  # legible in both themes
_ROOT = QModelIndex()


def _about(column: str) -> tuple[str, int, str]:
    return _COLUMNS.get(column) or _COLUMNS.get(column.rpartition("_")[0], ("", 3, ""))


def heading(column: str, entry: Entry | None = None) -> str:
    """Return a column's name with its unit."""
    unit = _about(column)[0]
    if column.startswith("world_") and entry is not None and entry.match.world_units:
        unit = entry.match.world_units[column == "world_col"]
    return f"{column} ({unit})" if unit else column


def _ordered(entries: Sequence[Entry]) -> list[str]:
    """Return the columns, with the frame first and each standard deviation beside its value."""
    present = dict.fromkeys(chain.from_iterable(entry.row for entry in entries))
    first = ["frame", *(name + ending for name in PARAMETERS for ending in ("", "_std"))]
    return [column for column in dict.fromkeys([*first, *present]) if column in present]


class MatchTable(QAbstractTableModel):
    """Rows of entries. ``numbers`` holds each row's match number, in the order on screen."""

    def __init__(self) -> None:
        super().__init__()
        self.numbers: list[int] = []
        self.columns: list[str] = []
        self._entries: dict[int, Entry] = {}
        self._places: dict[int, int] = {}
        self._sorting = (-1, Qt.SortOrder.AscendingOrder)

    def show(self, entries: dict[int, Entry]) -> None:
        """Replace the rows, keeping the order that the user chose."""
        self.beginResetModel()
        self._entries = entries
        self._places = {number: place for place, number in enumerate(entries, 1)}
        self.columns = _ordered(list(entries.values())) or self.columns
        self.numbers = list(entries)
        column, order = self._sorting
        if 0 <= column < len(self.columns):
            name, descending = self.columns[column], order == Qt.SortOrder.DescendingOrder
            self.numbers.sort(key=lambda number: entries[number].row.get(name, 0), reverse=descending)
        self.endResetModel()

    def sort(self, column: int, order: Qt.SortOrder = Qt.SortOrder.AscendingOrder) -> None:
        """Sort by a column's values."""
        self._sorting = (column, order)
        self.show(self._entries)

    def text(self, numbers: Sequence[int]) -> str:
        """Return rows in full precision, under their headings, with tabs between cells."""
        wanted = set(numbers)
        rows = [self._entries[number] for number in self.numbers if number in wanted]
        lines = [[heading(column, rows[0] if rows else None) for column in self.columns]]
        lines += [[str(entry.row.get(column, "")) for column in self.columns] for entry in rows]
        return "".join("\t".join(line) + "\n" for line in lines)

    def rowCount(self, parent: QModelIndex = _ROOT) -> int:
        """Return the number of matches."""
        return 0 if parent.isValid() else len(self.numbers)

    def columnCount(self, parent: QModelIndex = _ROOT) -> int:
        """Return the number of columns."""
        return 0 if parent.isValid() else len(self.columns)

    def headerData(
        self, section: int, orientation: Qt.Orientation, role: int = Qt.ItemDataRole.DisplayRole
    ) -> Any:
        """Return a column's heading or tooltip, or a row's place in the unsorted table."""
        if orientation == Qt.Orientation.Vertical:
            shown = role == Qt.ItemDataRole.DisplayRole and section < len(self.numbers)
            return str(self._places[self.numbers[section]]) if shown else None
        if section >= len(self.columns):
            return None
        column = self.columns[section]
        spread = column.endswith("_std")
        if role == Qt.ItemDataRole.DisplayRole:
            return "±" if spread else heading(column, next(iter(self._entries.values()), None))
        if role == Qt.ItemDataRole.ToolTipRole:
            return f"{heading(column)}: one standard deviation." if spread else _about(column)[2]
        return None

    def data(self, index: QModelIndex, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        """Return a cell's text, alignment, color or tooltip."""
        if role == Qt.ItemDataRole.TextAlignmentRole:
            return Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
        if role not in (
            Qt.ItemDataRole.DisplayRole,
            Qt.ItemDataRole.ForegroundRole,
            Qt.ItemDataRole.ToolTipRole,
        ):
            return None
        entry, column = self._entries[self.numbers[index.row()]], self.columns[index.column()]
        value = entry.row.get(column)
        unknown = column.removesuffix("_std") in entry.undetermined
        if role == Qt.ItemDataRole.ForegroundRole:
            doubtful = (column == "ambiguous" and value) or (column == "probability" and not entry.accepted)
            return _UNKNOWN if unknown or doubtful else None
        if role == Qt.ItemDataRole.ToolTipRole:
            return "The image does not determine this." if unknown else None
        if value is None or isinstance(value, bool):
            return {None: "", True: "yes", False: "no"}[value]
        if column.endswith("_std"):
            return "undetermined" if unknown else _two_digits(value)
        decimals = _about(column)[1]
        if column.startswith("world_") and abs(value) < 1:  # as in meters or millimeters
            return f"{value:.6g}"
        return f"{value:z.{decimals}f}"


def _two_digits(value: float) -> str:
    return np.format_float_positional(value, precision=2, fractional=False, trim="-")
