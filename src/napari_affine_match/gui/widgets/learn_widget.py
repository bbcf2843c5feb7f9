"""The "Learn template" widget."""

from __future__ import annotations

from contextlib import suppress
from functools import partial
from typing import Any

from napari.layers import Image

from ...api import learn_template
from ...model import Template
from .. import inputs
from ..display import count, show_template
from ..running import Job
from .controls import Choice, Form, button, fill_scrolling, row
from .panel import Panel, open_widget

_MATCHES, _SELECTION = "matches", "selection"


class LearnWidget(Panel):
    """Learns a template, and how its instances vary, from examples. It is shown as layers."""

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer)
        tooltip = "The matches on show, each shape, label or plane of a layer, or each selected Image layer."
        self.examples = Choice("Examples", tooltip)
        self.template = Choice("Learned", "The learned template that the buttons below use.")
        self.run_button = button("Learn", "Learn the examples' mean and variation.", self.learn, bold=True)
        self.find_button = button("Find all", "Find every instance of the learned template.", self.find_all)
        self.save_button = button("Save…", "Save the learned template.", self.save)
        self.open_button = button("Open…", "Open a saved template.", self.open)
        buttons = row(self.find_button, self.save_button, self.open_button)
        fill_scrolling(self, Form(self.examples), self.run_button, self.runner, Form(self.template), buttons)
        self.runner.say("Choose the examples, and press Learn. Five or more work best.")
        self.on_layers_changed(self.refresh)
        self.runner.busy_changed.connect(self.refresh)
        self.refresh()

    def refresh(self) -> None:
        """Offer the layers that the viewer has now."""
        layers = [layer for layer in self.viewer.layers if not inputs.is_result(layer)]
        sources = [
            each for each in layers if inputs.is_area(each) or (isinstance(each, Image) and each.ndim > 2)
        ]
        items = [("the current matches", _MATCHES), ("the selected Image layers", _SELECTION)]
        likely = sources[-1] if sources and self.store.current is None else _MATCHES
        self.examples.offer([*items, *((layer.name, layer) for layer in sources)], likely)
        learned = [layer for layer in layers if isinstance(layer.metadata.get("template"), Template)]
        self.template.offer_layers(reversed(learned))
        for each in (self.run_button, self.open_button):
            each.setEnabled(not self.runner.busy)
        for each in (self.find_button, self.save_button):
            each.setEnabled(bool(learned) and not self.runner.busy)

    def learn_from_matches(self) -> None:
        """Learn from the matches on show."""
        self.examples.value = _MATCHES
        self.learn()

    def learn(self) -> None:
        """Learn from the chosen examples, in a worker."""

        def work(job: Job) -> tuple[str, Template]:
            crops = chosen.read()
            template = learn_template(crops, channel_axis=-1, aligned=chosen.aligned, progress=job)
            return f"Learned from {count(len(crops), 'example')}", template

        with self.runner.explaining():
            chosen = self._chosen()
            name = chosen.name if "learned" in chosen.name else f"{chosen.name} learned"
            self.runner.start(work, lambda learned: self._show(name, chosen.pixel, *learned), "Learning…")

    def find_all(self) -> None:
        """Have the Match widget find every instance of the learned template."""
        if self.store.layers is not None:  # the new result would lie on top of them
            self.store.layers.hide()
        widget = open_widget(self.viewer, "Match template")
        widget.template.value, widget.find_choice.value = self.template.value, "all"
        widget.run()

    def save(self) -> None:
        """Ask for a path, and save the learned template."""
        template = self.template.value.metadata["template"]
        self.save_as("Save template", "template", {"Template": ".json"}, lambda path, *_: template.save(path))

    def open(self) -> None:
        """Ask for a saved template, and show it at the largest image's pixel size."""
        if (path := self.ask_to_open("Open template")) is not None:
            images, pixel = [layer for layer in self.viewer.layers if isinstance(layer, Image)], {}
            with suppress(ValueError):  # there is no image, or no plane of it on screen
                largest = max(images, key=inputs.pixel_count)
                pixel = inputs.template_pixel(inputs.LayerPlane.of(self.viewer, [largest]))
            show = partial(self._show, path.stem, pixel, "Opened a template")
            self.runner.start(lambda _: Template.load(path), show, "Opening…")

    def _chosen(self) -> inputs.Examples:
        chosen, result, layers = self.examples.value, self.store.current, self.viewer.layers
        if chosen == _MATCHES:
            if result is None or not result.shown:
                raise ValueError("There are no matches to learn from: use Find: all in Match template first.")
            return inputs.examples_of_matches(result.image, result.matches, result.name)
        crops = [layer for layer in layers if layer in layers.selection and isinstance(layer, Image)]
        if chosen == _SELECTION and len(crops) < 2:
            raise ValueError("Select two or more Image layers in the layer list, each a crop of one example.")
        return inputs.examples_of_layers(self.viewer, crops if chosen == _SELECTION else [chosen])

    def _show(self, name: str, pixel: dict[str, Any], news: str, template: Template) -> None:
        self.template.value = show_template(self.viewer, template, name, pixel)
        self.store.learned.emit(self.template.value)
        modes = count(0 if template.modes is None else len(template.modes), "mode")
        self.runner.say(f"{news}, with {modes} of variation. Press Find all to search with it.")
