"""The base of every docked widget."""

from __future__ import annotations

from qtpy.QtCore import QEvent, Qt, QTimer
from qtpy.QtWidgets import QDockWidget, QMainWindow, QWidget

from ..running import Runner


class Panel(QWidget):
    """A dock's content, whose work stops when the dock is closed.

    It asks for ``height`` pixels when first shown. A minimum height would push the window off a small screen.
    """

    def __init__(self, height: int = 0) -> None:
        super().__init__()
        self.runner = Runner()
        self._height_wanted = height

    def showEvent(self, event: QEvent) -> None:
        """Ask the window for room."""
        super().showEvent(event)
        if self._height_wanted:
            QTimer.singleShot(0, self._ask_for_room)

    def _ask_for_room(self) -> None:
        dock, wanted, self._height_wanted = self.parent(), self._height_wanted, 0
        if (
            isinstance(dock, QDockWidget)
            and isinstance(dock.parent(), QMainWindow)
            and dock.height() < wanted
        ):
            dock.parent().resizeDocks([dock], [wanted], Qt.Orientation.Vertical)

    def changeEvent(self, event: QEvent) -> None:
        """Cancel when napari takes this widget out of its dock."""
        if event.type() == QEvent.Type.ParentChange and self.parent() is None:
            self.runner.stop()
        super().changeEvent(event)

    def closeEvent(self, event: QEvent) -> None:
        """Cancel when shown as a window, and closed."""
        self.runner.stop()
        super().closeEvent(event)
