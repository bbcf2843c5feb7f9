"""The "Learn template" widget."""

from __future__ import annotations

from functools import partial
from typing import Any

from napari.layers import Image

from ...api import learn_template
from ...model import Template
from ..display import ResultStore, count, show_template, unwrapped
from ..inputs import (
    Examples,
    LayerPlane,
    examples_of_layer,
    examples_of_matches,
    examples_of_selection,
    is_area,
    is_result,
    pixel_count,
    template_pixel,
)
from ..running import Job, explain
from .controls import Choice, Form, ask_to_open, ask_to_save, button, fill_scrolling, open_widget, row
from .panel import Panel

_MATCHES, _SELECTION = "matches", "selection"


class LearnWidget(Panel):
    """Learns a template, and how its instances vary, from examples. It is shown as layers."""

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__()
        self.viewer = unwrapped(napari_viewer)
        self.store = ResultStore.of(self.viewer)
        self.examples = Choice(
            "Examples",
            "What to learn from: the matches on show, each shape or label of a layer, each plane of a stack "
            "of crops, or the Image layers that are selected in the layer list.",
        )
        self.template = Choice("Learned", "The learned template that the buttons below use.")
        self.run_button = button(
            "Learn", "Align the examples, and learn their mean and variation.", self.learn
        )
        self.run_button.setStyleSheet("font-weight: bold")
        self.find_button = button("Find all", "Find every instance of the learned template.", self.find_all)
        self.save_button = button("Save…", "Save the learned template.", self.save)
        self.open_button = button("Open…", "Open a saved template.", self.open)
        buttons = row(self.find_button, self.save_button, self.open_button)
        fill_scrolling(
            self, [Form([self.examples]), self.run_button, self.runner, Form([self.template]), buttons]
        )
        self.runner.say("Choose the examples, and press Learn. Five or more work best.")
        layers = self.viewer.layers.events
        for event in (layers.inserted, layers.removed, layers.reordered, layers.renamed):
            event.connect(self.refresh)
        self.runner.busy_changed.connect(self.refresh)
        self.refresh()

    def refresh(self, _event: Any = None) -> None:
        """Offer the layers that the viewer has now."""
        layers = [layer for layer in self.viewer.layers if not is_result(layer)]
        sources = [
            layer for layer in layers if is_area(layer) or (isinstance(layer, Image) and layer.ndim > 2)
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
        try:
            chosen = self._chosen()
        except ValueError as error:
            self.runner.say(explain(error))
            return

        def work(job: Job) -> tuple[Template, int]:
            job.wait_for_kernels()
            crops = chosen.read()
            template = learn_template(crops, channel_axis=-1, aligned=chosen.aligned, progress=job.progress)
            return template, len(crops)

        def done(returned: tuple[Template, int]) -> None:
            name = chosen.name if "learned" in chosen.name else f"{chosen.name} learned"
            self._show(name, f"Learned from {count(returned[1], 'example')}", chosen.pixel, returned[0])

        self.runner.start(work, done, "Learning…")

    def find_all(self) -> None:
        """Have the Match widget find every instance of the learned template."""
        if self.store.current is not None:  # the new result would lie on top of it
            self.store.current.layers.hide()
        widget = open_widget(self.viewer, "Match template")
        widget.template.value, widget.find_choice.value = self.template.value, "all"
        widget.run()

    def save(self) -> None:
        """Ask for a path, and save the learned template."""
        template = self.template.value.metadata["template"]
        if (path := ask_to_save(self, "Save template", "template", {".json": "Template"})) is not None:
            self.runner.start(
                lambda _: template.save(path), lambda _: self.runner.say(f"Saved {path}."), "Saving…"
            )

    def open(self) -> None:
        """Ask for a saved template, and show it."""
        if (path := ask_to_open(self, "Open template")) is not None:
            show = partial(self._show, path.stem, "Opened a template", self._image_pixel())
            self.runner.start(lambda _: Template.load(path), show, "Opening…")

    def _image_pixel(self) -> dict[str, Any]:
        """Return the largest image's pixel size, which a saved template is taken to share."""
        images = [layer for layer in self.viewer.layers if isinstance(layer, Image)]
        try:
            return template_pixel(LayerPlane.of(self.viewer, [max(images, key=pixel_count)]))
        except ValueError:  # there is no image, or no plane of it on screen
            return {}

    def _chosen(self) -> Examples:
        if self.examples.value == _SELECTION:
            return examples_of_selection(self.viewer)
        if self.examples.value != _MATCHES:
            return examples_of_layer(self.viewer, self.examples.value)
        if (result := self.store.current) is None or not result.shown:
            raise ValueError("There are no matches to learn from: use Find: all in Match template first.")
        return examples_of_matches(result.outcome.image, result.matches, result.outcome.name)

    def _show(self, name: str, news: str, pixel: dict[str, Any], template: Template) -> None:
        layer = show_template(self.viewer, template, name, pixel)
        self.template.value = layer
        self.store.learned.emit(layer)
        modes = count(0 if template.modes is None else len(template.modes), "mode")
        self.runner.say(f"{news}, with {modes} of variation. Press Find all to search with it.")
