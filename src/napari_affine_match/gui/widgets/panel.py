"""The base of every docked widget, and docking one."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from npe2 import PluginManager
from qtpy.QtCore import QEvent, QSize, Qt, QTimer
from qtpy.QtWidgets import QApplication, QFileDialog, QMainWindow, QWidget

from ..display import ResultStore, unwrapped
from ..running import Runner

PLUGIN = "napari-affine-match"


class Panel(QWidget):
    """A dock's content, whose work stops when the dock is closed.

    One that lies under the canvas asks for ``height`` pixels when it is first shown. A minimum height would
    push the window off a small screen.
    """

    def __init__(self, viewer: Any, height: int = 0, *, inline: bool = False) -> None:
        super().__init__()
        self.viewer = unwrapped(viewer)
        self.store, self.runner = ResultStore.of(self.viewer), Runner(inline=inline)
        self._height, self._has_room = height, not height

    def on_layers_changed(self, slot: Callable[[], None]) -> None:
        """Call a method whenever the list of layers changes."""
        for name in ("inserted", "removed", "reordered", "renamed"):
            getattr(self.viewer.layers.events, name).connect(slot)

    def ask_to_open(self, title: str) -> Path | None:
        """Ask for a JSON file."""
        typed, _ = QFileDialog.getOpenFileName(self, title, "", "JSON (*.json)")
        return Path(typed) if typed else None

    def save_as(self, title: str, name: str, kinds: dict[str, str], write: Callable[..., Any]) -> None:
        """Ask where to save, and as which of the ``kinds``, each a description with its suffix.

        A missing suffix is added. A worker calls ``write`` with the path, the kind and its ``Job``.
        """
        filters = {f"{kind} (*{suffix})": kind for kind, suffix in kinds.items()}
        typed, chosen = QFileDialog.getSaveFileName(self, title, name, ";;".join(filters))
        kind = filters.get(chosen, next(iter(kinds)))
        has_suffix = typed.lower().endswith(tuple(Path(f"_{each}").suffix for each in kinds.values()))
        path = Path(typed if has_suffix else typed + kinds[kind])
        if typed and not has_suffix and path.exists():  # ask again, so that the dialog warns of overwriting
            self.save_as(title, str(path), kinds, write)
        elif typed:
            work = partial(write, path, kind)
            self.runner.start(work, lambda _: self.runner.say(f"Saved {path}."), "Saving…", kernels=False)

    def sizeHint(self) -> QSize:
        """Leave the rest of the height to the canvas."""
        hint = super().sizeHint()
        return QSize(hint.width(), self._height or hint.height())

    def showEvent(self, event: QEvent) -> None:
        """Ask the window for room."""
        super().showEvent(event)
        if not self._has_room:
            QTimer.singleShot(0, self._ask_for_room)

    def _ask_for_room(self) -> None:
        dock, self._has_room = self.parent(), True
        if dock and isinstance(dock.parent(), QMainWindow) and dock.height() < self._height:
            dock.parent().resizeDocks([dock], [self._height], Qt.Orientation.Vertical)

    def changeEvent(self, event: QEvent) -> None:
        """Cancel when napari takes this widget out of its dock."""
        if event.type() == QEvent.Type.ParentChange and self.parent() is None:
            self.runner.stop()
        super().changeEvent(event)

    def closeEvent(self, event: QEvent) -> None:
        """Cancel when shown as a window, and closed."""
        self.runner.stop()
        super().closeEvent(event)


def open_widget(viewer: Any, name: str) -> Any:
    """Bring one of this plugin's widgets to the front, opening it if need be, and return it."""
    manifest = PluginManager.instance().get_manifest(PLUGIN)
    entry = next(each for each in manifest.contributions.widgets or () if each.display_name == name)
    # napari's menus name a dock after the plugin's display name, and its Python API after the package.
    if (title := f"{name} ({PLUGIN})") not in viewer.window.dock_widgets:
        title = f"{name} ({manifest.display_name})"
    return dock(viewer, title, entry.get_callable(), entry.default_dock_area)


def dock(viewer: Any, title: str, make: Callable[..., Any], area: Any = "bottom", front: bool = True) -> Any:
    """Show the dock with this title, making it if need be, and return its widget.

    The view zooms out, so that what was on the canvas is not cut off.
    """
    before, camera = np.array(viewer.canvas.size, float), viewer.scene.camera
    if (widget := viewer.window.dock_widgets.get(title)) is None:
        viewer.window.add_dock_widget(widget := make(viewer), name=title, area=area, tabify=True)
    widget.parent().show()
    if front:
        widget.parent().raise_()
    QApplication.sendPostedEvents(None, QEvent.Type.LayoutRequest)
    shown = np.ptp(viewer.layers.extent.world[:, list(viewer.dims.displayed)[-2:]], axis=0)
    room = (viewer.canvas.size / np.clip(shown * camera.zoom, 1, np.maximum(before, 1))).min()
    if viewer.layers and 0 < room < 1:
        camera.zoom *= room
    return widget
