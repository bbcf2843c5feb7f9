"""What the Match and Track widgets share: choosing layers and options, and running a search."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any

from napari.layers import Image
from qtpy.QtCore import QTimer

from ...results import Match, Matches
from .. import inputs
from ..display import STILL, Result, summary
from ..inputs import Calibration, LayerPlane, Query, by_size, is_area
from ..running import Job, collect_once, explain, preparation
from .controls import Choice, Form, OptionsForm, PixelSizes, SeveralLayers, button, folded
from .no_match import NoMatch
from .panel import Panel
from .results_panel import show_table

LAYERS = "layers"  # the item of the Channels list that joins layers

_PREPARING = "Preparing the search. The first time after installation, compiling takes about 20 seconds."


class SearchPanel(Panel):
    """The controls of a search. A subclass lays them out, and says what to find."""

    def __init__(self, viewer: Any, verb: str, tooltip: str) -> None:
        super().__init__(viewer)
        self._in_use: list[Any] = []
        self._idle_text = ""
        self.run_button = button(verb, tooltip, self.run, bold=True)
        self.image = Choice("Image", "The layer to search. Of a stack, the plane on screen is searched.")
        self.template = Choice("Template", "What to find: an Image layer, or shapes or labels that mark it.")
        self.draw_button = button("Draw", "Draw the template on the image.", self.draw_template)
        tooltip = "Further templates, such as other classes or fields. Each is labelled by its name."
        self.others = SeveralLayers(self.viewer, "Also find", tooltip, self._chosen)
        self.drawn_on = Choice("Drawn on", "The image to cut the marked template from.")
        self.axis = Choice("Along", "The slider that frames are counted along. The others stay in place.")
        self.template_mask = Choice("Template mask", "Only the part of the template that this marks counts.")
        self.region = Choice("Search region", "Only the part of the image that this marks is searched.")
        self.channels = Choice("Channels", "Match several channels together, as an RGB layer's always are.")
        self.options, self.pixel_sizes = OptionsForm(), PixelSizes()
        self.no_match = NoMatch(self, self._offer_taken)
        controls = self.options.controls
        self.form = Form(self.image, (self.template, self.draw_button), self.others.control, self.drawn_on)
        self.form.add(self.pixel_sizes.control, controls["model"], controls["deformation"])
        marks = Form(self.template_mask, self.region, self.channels, controls["channel"])
        self.sections = [
            folded("Mask, region and channels", "Which pixels count.", marks),
            *self.options.sections,
        ]

        self.on_layers_changed(self.refresh)
        self.viewer.dims.events.order.connect(self.refresh)
        self.viewer.layers.events.inserted.connect(self._layer_added, position="last")
        self.viewer.layers.events.removed.connect(self._layer_removed)
        for choice in (self.image, self.template, self.drawn_on, self.channels):
            choice.changed.connect(self._chosen)
        self.runner.busy_changed.connect(self.enable)
        self.store.learned.connect_setattr(self.template, "value", maxargs=1)
        self.store.changed.connect(self._result_changed)
        self._preparing = QTimer(self, timeout=self._check_prepared)
        self._preparing.start(100)
        preparation()

    def arguments(self) -> dict[str, Any]:
        """Return the arguments of ``match_layers`` that only the subclass knows."""
        raise NotImplementedError

    def missing(self) -> str:
        """Return what must be done before a search can start, or nothing."""
        if self.image.value is None:
            return "Open an image, or try File > Open Sample > Affine Match."
        if self.template.value is None:
            return "Open a template, or press Draw and drag a rectangle on the image."
        return ""

    def preferred_image(self, images: list[Any]) -> Any:
        """Return the layer to search until the user chooses one."""
        return next(iter(by_size(images)), None)

    def further_templates(self) -> list[Any]:
        """Return layers that only this widget offers as the template."""
        return []

    def refresh(self) -> None:
        """Offer the layers that the viewer has now."""
        layers = [layer for layer in self.viewer.layers if not inputs.is_result(layer)]
        images, areas = [layer for layer in layers if isinstance(layer, Image)], list(filter(is_area, layers))
        self.image.offer_layers(images, self.preferred_image(images))
        image = self.image.value
        others = [each for each in reversed(images) if each is not image and STILL not in each.metadata]
        smaller = [layer for layer in others if by_size([layer, image])[0] is image]
        likely = [*smaller, *reversed(areas), *others]
        if likely and inputs.is_split(likely[0]):  # a file's first channel stands for all
            likely[:1] = inputs.channel_layers(self.viewer, likely[0], image)
        choices = [layer for layer in layers if likely and layer in (*images, *areas)]
        choices += self.further_templates()
        self.template.offer_layers(choices, next(iter(likely), None))
        self.others.offer(layer for layer in choices if layer not in (image, self.template.value))
        self.drawn_on.offer_layers(images, nothing="the image under it")
        self.template_mask.offer_layers(areas, nothing="none")
        self.region.offer_layers(areas, nothing="whole image")
        is_in = image is not None and image.ndim <= self.viewer.dims.ndim  # the sliders may lag a new layer
        sliders = inputs.slider_axes(self.viewer, image) if is_in else []
        axes = [(inputs.axis_name(self.viewer, image, axis), axis) for axis in sliders]
        own = image and (LAYERS if inputs.is_split(image) else inputs.declared(image).axis("C"))
        slid = [("every channel" if axis == own else f"planes of {name}", axis) for name, axis in axes]
        joined = [("this layer only", None), ("visible layers of the same size", LAYERS)]
        self.channels.offer([*joined, *slid], own)
        self.axis.offer(item for item in axes if item[1] != self.channels.value)
        self.form.show_row(self.others.control, bool(self.others.choices))
        self.form.show_row(self.drawn_on, is_area(self.template.value) and len(images) > 1)
        self.form.show_row(self.axis, len(self.axis.choices) > 1)
        template, sizes = self.template.value, Calibration()
        source = template if isinstance(template, Image) else self.drawn_on.value or image
        if is_in and source.ndim <= self.viewer.dims.ndim:
            with suppress(ValueError):  # a 3D view
                first, second = (LayerPlane.first(self.viewer, layer) for layer in (image, source))
                sizes = Calibration.of(first, second, learned=source.metadata.get("template"))
        self.pixel_sizes.show(sizes, image, template)
        self.enable()
        self._say_idle()

    def enable(self) -> None:
        """Enable the buttons that can be used now."""
        self.run_button.setEnabled(not self.missing() and (self.no_match.looking or not self.runner.busy))
        self.draw_button.setEnabled(self.image.value is not None)

    def draw_template(self) -> None:
        """Add a Shapes layer that is ready to be drawn on, and choose it as the template."""
        image = self.image.value
        self.image.keep()
        place = {"scale": abs(image.extent.step), "units": image.units, "ndim": image.ndim}
        style = {"face_color": "transparent", "edge_color": "orange"}
        width = max(1.0, math.sqrt(inputs.pixel_count(image)[0]) / 300)
        self.template.value = self.viewer.add_shapes(name="template", edge_width=width, **style, **place)
        self.template.value.mode = "add_rectangle"
        self.runner.say(f"Drag a rectangle round the object, then press {self.run_button.text()}.")

    def query(self, **changes: Any) -> Query:
        """Read the controls, with these arguments of ``match_layers`` in place of theirs."""
        image, drawn_on = self.image.value, self.drawn_on.value
        template = image if changes.get("find") == "drift" else self.template.value
        mask, region, channels = self.template_mask.value, self.region.value, self.channels.value
        self._in_use = [image, template, drawn_on, mask, region, *self.others.value]

        def joined(layer: Any, but: Any = None) -> Any:
            is_joined = channels == LAYERS and isinstance(layer, Image)
            return inputs.channel_layers(self.viewer, layer, but) if is_joined else layer

        templates = {layer.name: joined(layer, image) for layer in (template, *self.others.value)}
        query = inputs.read_query(
            self.viewer,
            joined(image, template),
            templates if self.others.value and template is not image else templates[template.name],
            drawn_on=joined(drawn_on),
            mask=mask,
            image_mask=region,
            axis=self.axis.value if len(self.axis.choices) > 1 else None,
            channel_axis=None if channels == LAYERS else channels,
            **self.arguments() | self.pixel_sizes.keywords() | self.options.keywords() | changes,
        )
        return self.store.taught(query)

    def run(self) -> None:
        """Start the search that the controls describe."""
        self.no_match.forget()
        with self.runner.explaining():
            query = self.query()
            self.image.keep()
            self.template.keep()
            self.start(query, "Searching…" if preparation().done() else _PREPARING)

    def start(self, query: Query, message: str) -> None:
        """Run a search in a worker, and show what it finds."""

        def search(job: Job) -> Result:
            return Result.of(query).filled(query.run(job), self.store.view)

        self.runner.start(search, self.show_result, message, on_refusal=partial(self.refused, query))

    def refused(self, query: Query, error: ValueError) -> None:
        """Say why a search could not run. At another scale it may: the template may then fit the image."""
        self.no_match.look_wider(query, explain(error))

    def show_result(self, result: Result) -> None:
        """Draw a result, dock its table, and describe it. If it is empty, look further."""
        self.runner.spread(self.presenting(result))
        if result.query is not None and not result.found_any:
            self.no_match.look_wider(result.query, self.runner.status.text())

    def presenting(self, result: Result) -> Iterator[None]:
        """Take the steps of showing a result, between which the window may repaint."""
        appearing = self.store.take(result)
        show_table(self.viewer)
        yield from appearing
        self.runner.say(summary(result))

    def _offer_taken(self, asked: Query, found: Match, swapped: bool) -> None:
        labels = self.options.show(found.options, asked.options)
        if swapped:
            self.image.value, self.template.value = self.template.value, self.image.value
        with self.runner.explaining():
            query = self.query()
            if query.find != "best" or query.all_planes or None not in query.templates:
                self.start(query, "Searching…")
                return
            result, view = Result.of(query), self.store.view
            result.news += [f"Changed in the settings: {', '.join(labels)}."] * bool(labels)
            self.runner.start(lambda _: result.filled(Matches([found]), view), self.show_result, "Drawing…")

    def _chosen(self) -> None:
        self.no_match.forget()
        self.refresh()

    def _say_idle(self) -> None:
        """Say what to do next, unless the status line holds news."""
        if self.runner.status.text() == self._idle_text or (self.missing() and not self._in_use):
            ready = f"Press {self.run_button.text()}." if preparation().done() else _PREPARING
            self._idle_text = self.missing() or ready
            self.runner.say(self._idle_text)

    def _check_prepared(self) -> None:
        if preparation().done():
            self._preparing.stop()
            collect_once()
            if self.runner.busy and self.runner.status.text() == _PREPARING:
                self.runner.say("Searching…")
            self._say_idle()

    def _layer_added(self, event: Any) -> None:
        """Whoever opens a sample means to try it, whatever was searched before."""
        choice = {"image": self.image, "template": self.template}.get(event.value.metadata.get(inputs.SAMPLE))
        if choice is not None and event.value in choice.choices and not self.runner.busy:
            choice.value = event.value
            self._idle_text = self.runner.status.text()
            self._say_idle()

    def _layer_removed(self, event: Any) -> None:
        if event.value in self._in_use:
            self._in_use = []
            self.runner.cancel(f"Stopped, because {event.value.name!r} was removed.")
            self.no_match.forget()

    def _result_changed(self) -> None:
        if not self.runner.busy and self.store.current is not None:
            self.runner.say(summary(self.store.current))
