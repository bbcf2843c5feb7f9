"""Small controls that the widgets share."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from magicgui.widgets import ComboBox
from npe2 import PluginManager
from qtpy.QtCore import QEvent, Qt
from qtpy.QtWidgets import (
    QApplication,
    QComboBox,
    QFileDialog,
    QFormLayout,
    QFrame,
    QHBoxLayout,
    QLabel,
    QMenu,
    QPushButton,
    QScrollArea,
    QSizePolicy,
    QVBoxLayout,
    QWidget,
)
from superqt import QCollapsible

PLUGIN = "napari-affine-match"


class Choice(ComboBox):
    """A drop-down list whose items change, which keeps what the user chose for as long as it is offered."""

    def __init__(self, label: str, tooltip: str) -> None:
        self._items: list[tuple[str, Any]] = []
        self._chosen = self._offering = False
        super().__init__(choices=lambda _: self._items, label=label, name=label.lower(), tooltip=tooltip)
        self.native.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.native.setMinimumContentsLength(8)
        self.native.activated.connect(self.keep)
        self.changed.connect(self.keep)
        self.native.currentIndexChanged.connect(self._announce_none)

    def _announce_none(self, index: int) -> None:
        if index >= 0 and self.value is None:  # which magicgui keeps to itself
            self.changed.emit(None)

    def offer(self, items: Iterable[tuple[str, Any]], default: Any = None) -> None:
        """Set the items. Select ``default``, or else the first, unless the user's choice is among them."""
        items = list(items)
        values, before = [value for _, value in items], self.value
        self._chosen = self._chosen and before in values
        wanted = before if self._chosen else default if default in values else next(iter(values), None)
        with self.changed.blocked():
            if items != self._items:
                self._items = []
                self.reset_choices()  # emptied first, since magicgui keeps old items in their old order
                self._items = items
                self.reset_choices()
            if items:
                self.native.setCurrentIndex(values.index(wanted))

    def offer_layers(self, layers: Iterable[Any], default: Any = None, nothing: str | None = None) -> None:
        """Offer layers by name, after an item for None if ``nothing`` names one."""
        first = [] if nothing is None else [(nothing, None)]
        self.offer([*first, *((layer.name, layer) for layer in layers)], default)

    def keep(self) -> None:
        """Treat the current item as the user's choice."""
        self._chosen = True


class Form(QWidget):
    """Labelled rows of magicgui controls, any of which can be hidden."""

    def __init__(self, controls: Iterable[Any] = ()) -> None:
        super().__init__()
        self._layout = QFormLayout(self)
        self._layout.setContentsMargins(0, 0, 0, 0)
        self._layout.setVerticalSpacing(4)
        self._layout.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
        self._rows: dict[int, tuple[QLabel, QWidget]] = {}
        for control in controls:
            self.add(control)

    def add(self, control: Any, *beside: QWidget) -> None:
        """Add a row. A check box carries its own text, and gets no label."""
        label = QLabel("" if control.widget_type == "CheckBox" else control.label)
        label.setToolTip(control.tooltip)
        label.setBuddy(control.native)
        field = row(control.native, *beside, stretch=0) if beside else control.native
        self._layout.addRow(label, field)
        self._rows[id(control)] = label, field

    def show_row(self, control: Any, visible: bool) -> None:
        """Show or hide a control with its label."""
        label, field = self._rows[id(control)]
        if hasattr(self._layout, "setRowVisible"):  # Qt 5 lacks it, and leaves a small gap
            self._layout.setRowVisible(field, visible)
        label.setVisible(visible)
        field.setVisible(visible)


def button(text: str, tooltip: str, action: Callable[[], Any] | None = None) -> QPushButton:
    """Return a button that calls ``action``."""
    made = QPushButton(text)
    made.setToolTip(tooltip)
    if action is not None:
        made.clicked.connect(action)
    return made


def row(*widgets: QWidget, stretch: int | None = None) -> QWidget:
    """Put widgets side by side. The one at ``stretch`` takes the spare room."""
    made = QWidget()
    layout = QHBoxLayout(made)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(4)
    for place, widget in enumerate(widgets):
        layout.addWidget(widget, int(place == stretch))
    return made


def folded(title: str, tooltip: str, content: QWidget) -> QCollapsible:
    """Return a section that starts closed."""
    section = QCollapsible(title, collapsedIcon="▸", expandedIcon="▾")
    section.setDuration(0)
    section.layout().setContentsMargins(0, 0, 0, 0)
    section.content().layout().setContentsMargins(4, 0, 0, 4)
    section.toggleButton().setToolTip(tooltip)
    section.addWidget(content)
    return section


def fill_scrolling(panel: QWidget, widgets: Sequence[QWidget], width: int = 48) -> None:
    """Stack widgets in a panel, ``width`` characters wide or more, which scrolls on a small screen."""
    content = QWidget()
    column = QVBoxLayout(content)
    column.setContentsMargins(6, 4, 6, 4)
    column.setSpacing(4)
    for widget in widgets:
        column.addWidget(widget)
    column.addStretch()
    area = QScrollArea()
    area.setWidget(content)
    area.setWidgetResizable(True)
    area.setFrameShape(QFrame.Shape.NoFrame)
    area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    content.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
    area.setMinimumWidth(width * panel.fontMetrics().averageCharWidth())
    layout = QVBoxLayout(panel)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.addWidget(area)
    panel.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)


def ask_to_save(parent: QWidget, title: str, name: str, kinds: dict[str, str]) -> Path | None:
    """Ask where to save. ``kinds`` describes each suffix; the chosen one is added if none is typed."""
    answer = ask_to_save_kind(parent, title, name, {text: suffix for suffix, text in kinds.items()})
    return answer and answer[0]


def ask_to_save_kind(
    parent: QWidget, title: str, name: str, kinds: dict[str, str]
) -> tuple[Path, str] | None:
    """Ask where to save, and as which of the ``kinds``, each of which describes a suffix."""
    filters = {f"{description} (*{suffix})": description for description, suffix in kinds.items()}
    while True:
        typed, chosen = QFileDialog.getSaveFileName(parent, title, name, ";;".join(filters))
        kind = filters.get(chosen, next(iter(kinds)))
        if not typed or Path(typed).suffix.lower() in (
            Path(f"_{suffix}").suffix for suffix in kinds.values()
        ):
            return (Path(typed), kind) if typed else None
        name = typed + kinds[kind]
        if not Path(name).exists():  # otherwise ask again, so that the dialog warns of overwriting
            return Path(name), kind


def ask_to_open(parent: QWidget, title: str) -> Path | None:
    """Ask for a JSON file."""
    typed, _ = QFileDialog.getOpenFileName(parent, title, "", "JSON (*.json)")
    return Path(typed) if typed else None


def open_widget(viewer: Any, name: str) -> Any:
    """Bring one of this plugin's widgets to the front, opening it if need be, and return it."""
    manifest = PluginManager.instance().get_manifest(PLUGIN)
    # napari's menus name a dock after the plugin's display name, and its Python API after the package.
    titles = [f"{name} ({plugin})" for plugin in (manifest.display_name, PLUGIN)]
    docked = viewer.window.dock_widgets
    widget = next((docked[title] for title in titles if title in docked), None)
    with keeping_view(viewer):
        if widget is None:
            entry = next(each for each in manifest.contributions.widgets or () if each.display_name == name)
            widget = entry.get_callable()(viewer)
            viewer.window.add_dock_widget(widget, name=titles[0], area=entry.default_dock_area, tabify=True)
        widget.parent().show()
        widget.parent().raise_()
    return widget


@contextmanager
def keeping_view(viewer: Any) -> Iterator[None]:
    """Zoom out after a dock is added, so that what was on the canvas is not cut off."""
    before = np.array(viewer.canvas.size, float)
    yield
    QApplication.sendPostedEvents(None, QEvent.Type.LayoutRequest)
    shown = np.ptp(viewer.layers.extent.world[:, list(viewer.dims.displayed)[-2:]], axis=0)
    room = np.array(viewer.canvas.size) / np.clip(shown * viewer.scene.camera.zoom, 1, np.maximum(before, 1))
    if viewer.layers and 0 < room.min() < 1:
        viewer.scene.camera.zoom *= room.min()


class SeveralLayers:
    """A button whose menu ticks any number of layers. A ``Form`` takes it as it does a magicgui control."""

    widget_type = "PushButton"

    def __init__(self, viewer: Any, label: str, tooltip: str, changed: Callable[[], None]) -> None:
        self.label, self.tooltip, self._viewer, self._changed = label, tooltip, viewer, changed
        self.choices: list[Any] = []
        self._ticked: list[Any] = []
        self.native = button("", tooltip)
        self.native.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.native.setMenu(QMenu(self.native))
        self.native.menu().aboutToShow.connect(self._fill_menu)

    @property
    def value(self) -> list[Any]:
        """The ticked layers that are on offer."""
        return [layer for layer in self.choices if layer in self._ticked]

    @value.setter
    def value(self, layers: Iterable[Any]) -> None:
        self._ticked = list(layers)
        self._changed()

    def offer(self, layers: Iterable[Any]) -> None:
        """Set the layers to choose from."""
        self.choices = list(layers)
        self._ticked = [layer for layer in self._ticked if layer in self._viewer.layers]
        self.native.setText(
            ", ".join(layer.name for layer in self.value).replace("&", "&&") or "nothing else"
        )

    def _fill_menu(self) -> None:
        menu, ticked = self.native.menu(), set(self.value)
        menu.clear()
        choose = partial(partial, setattr, self, "value")
        menu.addAction("Nothing else", choose([]))
        menu.addAction("The layers selected in the layer list", choose(list(self._viewer.layers.selection)))
        menu.addSeparator()
        for layer in self.choices:
            action = menu.addAction(layer.name.replace("&", "&&"), choose(ticked ^ {layer}))
            action.setCheckable(True)
            action.setChecked(layer in ticked)
