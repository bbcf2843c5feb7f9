"""Lists, buttons and layouts."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from magicgui.widgets import ComboBox, Container, PushButton
from qtpy import QtWidgets
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QFormLayout, QLabel, QPushButton, QSizePolicy, QWidget
from superqt import QCollapsible


class Choice(ComboBox):
    """A drop-down list whose items change, which keeps what the user chose for as long as it is offered."""

    def __init__(self, label: str, tooltip: str) -> None:
        self._items: list[tuple[str, Any]] = []
        self._chosen = False
        super().__init__(choices=lambda _: self._items, label=label, name=label.lower(), tooltip=tooltip)
        self.native.setSizeAdjustPolicy(self.native.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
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


class SeveralLayers:
    """A button whose menu ticks any number of layers. A ``Form`` takes its ``control``."""

    def __init__(self, viewer: Any, label: str, tooltip: str, changed: Callable[[], None]) -> None:
        self._viewer, self._changed = viewer, changed
        self.choices: list[Any] = []
        self._ticked: list[Any] = []
        self.control = PushButton(label=label, tooltip=tooltip)
        self.native = self.control.native
        self.native.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.native.setMenu(QtWidgets.QMenu(self.native, aboutToShow=self._fill_menu))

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
        self.native.setText(", ".join(each.name for each in self.value).replace("&", "&&") or "nothing else")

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


class Form(QWidget):
    """Labelled rows of magicgui controls, any of which can be hidden. A tuple adds a button beside one."""

    def __init__(self, *controls: Any) -> None:
        super().__init__()
        self._layout = QFormLayout(self, verticalSpacing=4)
        self._layout.setContentsMargins(0, 0, 0, 0)
        self._layout.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
        self.add(*controls)

    def add(self, *controls: Any) -> None:
        """Add rows. A check box carries its own text, and gets no label."""
        for control, *beside in (each if isinstance(each, tuple) else [each] for each in controls):
            label = QLabel(control.label * (control.widget_type != "CheckBox"), toolTip=control.tooltip)
            label.setBuddy(control.native)
            self._layout.addRow(label, row(control.native, *beside, stretch=0) if beside else control.native)

    def show_row(self, control: Any, visible: bool) -> None:
        """Show or hide a control with its label."""
        if hasattr(self._layout, "setRowVisible"):  # Qt 5 lacks it, and leaves a small gap
            self._layout.setRowVisible(control.native, visible)
        self._layout.labelForField(control.native).setVisible(visible)
        control.native.setVisible(visible)


def pair(*boxes: Any, **keywords: Any) -> Container:
    """Return one control of text boxes side by side."""
    made = Container(widgets=boxes, layout="horizontal", labels=False, **keywords)
    made.margins = (0, 0, 0, 0)
    for box in boxes:
        box.min_width = 40
    return made


def button(text: str, tooltip: str, action: Callable[[], Any], *, bold: bool = False) -> QPushButton:
    """Return a button that calls ``action``."""
    made = QPushButton(text, toolTip=tooltip, styleSheet="font-weight: bold" * bold)
    made.clicked.connect(action)
    return made


def toggle(text: str, tooltip: str, action: Callable[[bool], Any]) -> QPushButton:
    """Return a button that stays down, and tells ``action`` whether it is."""
    return QPushButton(text, toolTip=tooltip, checkable=True, toggled=action)


def row(*widgets: QWidget, stretch: int | None = None, into: QWidget | None = None) -> QWidget:
    """Put widgets side by side, in a new widget or ``into`` one. That at ``stretch`` takes the spare room."""
    return _boxed(QtWidgets.QHBoxLayout, widgets, stretch, into, 0)


def column(*widgets: QWidget, stretch: int | None = None, into: Any = None, margin: int = 0) -> QWidget:
    """Like ``row``, from the top down."""
    return _boxed(QtWidgets.QVBoxLayout, widgets, stretch, into, margin)


def _boxed(kind: Any, widgets: Iterable[QWidget], stretch: int | None, into: Any, margin: int) -> QWidget:
    layout = kind(made := into or QWidget(), spacing=4)
    layout.setContentsMargins(margin, margin // 2, margin, margin // 2)
    for place, widget in enumerate(widgets):
        layout.addWidget(widget, int(place == stretch))
    return made


def folded(title: str, tooltip: str, content: QWidget) -> QCollapsible:
    """Return a section that starts closed."""
    section = QCollapsible(title, collapsedIcon="▸", expandedIcon="▾")
    section.setDuration(0)
    section.layout().setContentsMargins(0, 0, 0, 0)
    section.layout().setSpacing(0)
    section.content().layout().setContentsMargins(4, 4, 0, 4)
    section.toggleButton().setToolTip(tooltip)
    section.addWidget(content)
    return section


def fill_scrolling(panel: QWidget, *widgets: QWidget, width: int = 48) -> QWidget:
    """Stack widgets in a panel, ``width`` characters wide or more, which scrolls on a small screen."""
    content = column(*widgets, QWidget(), stretch=len(widgets), margin=6)
    content.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
    area = QtWidgets.QScrollArea(widgetResizable=True, frameShape=QtWidgets.QFrame.Shape.NoFrame)
    area.setWidget(content)
    area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    area.setMinimumWidth(width * panel.fontMetrics().averageCharWidth())
    panel.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)
    return column(area, into=panel)
