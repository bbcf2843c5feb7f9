"""What the Match and Track widgets share: choosing layers and options, and running a search."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from napari.layers import Image
from qtpy.QtCore import QTimer

from ...results import Match, Matches
from ..display import Outcome, ResultStore, unwrapped
from ..inputs import (
    SAMPLE,
    Calibration,
    LayerPlane,
    Query,
    Request,
    axis_name,
    by_size,
    channel_layers,
    declared,
    is_area,
    is_result,
    is_split,
    pixel_count,
    read_query,
    slider_axes,
)
from ..running import PREPARING, Job, collect_once, explain, preparation
from .controls import Choice, Form, SeveralLayers, button, folded
from .files import PixelSizes
from .no_match import NoMatch
from .options_form import OptionsForm
from .panel import Panel
from .results_panel import show_table

LAYERS = "layers"  # the item of the Channels list that joins layers


class SearchPanel(Panel):
    """The controls of a search. A subclass lays them out, and says what to find."""

    def __init__(self, viewer: Any, verb: str, tooltip: str) -> None:
        super().__init__()
        self.viewer = unwrapped(viewer)
        self.store = ResultStore.of(self.viewer)
        self._verb = verb
        self._in_use: list[Any] = []
        self._idle_text = ""
        self.image = Choice("Image", "The layer to search. Of a stack, the plane on screen is searched.")
        self.template = Choice(
            "Template", "What to find: an Image layer, or a Shapes or Labels layer that marks it on an image."
        )
        self.others = SeveralLayers(
            self.viewer,
            "Also find",
            "Further templates, each with its layer's name as its label: other classes, or other fields.",
            self._chosen,
        )
        self.drawn_on = Choice("Drawn on", "The image to cut the marked template from.")
        self.axis = Choice(
            "Along", "The slider that frames are counted along. The others stay where they are."
        )
        self.template_mask = Choice(
            "Template mask", "Only the template's pixels under these shapes or labels count."
        )
        self.region = Choice(
            "Search region", "Only the image's pixels under these shapes or labels are searched."
        )
        self.channels = Choice(
            "Channels", "Match several channels together. The colors of an RGB layer always are."
        )
        self.options, self.pixel_sizes = OptionsForm(), PixelSizes()
        self.no_match = NoMatch(self.viewer, self.runner, self.options)
        self.no_match.taken.connect(self._offer_taken)
        self.run_button = button(verb, tooltip, self.run)
        self.run_button.setStyleSheet("font-weight: bold")
        self.form = Form([self.image])
        self.draw_button = button(
            "Draw", "Draw a rectangle on the image, and use that as the template.", self.draw_template
        )
        self.form.add(self.template, self.draw_button)
        for control in (
            self.others,
            self.drawn_on,
            self.pixel_sizes.control,
            self.options.controls["model"],
            self.options.controls["deformation"],
        ):
            self.form.add(control)
        marks = Form([self.template_mask, self.region, self.channels, self.options.controls["channel"]])
        self.sections = [
            folded("Mask, region and channels", "Which pixels count.", marks),
            *self.options.sections,
        ]

        layers = self.viewer.layers.events
        for event in (layers.inserted, layers.removed, layers.reordered, layers.renamed):
            event.connect(self.refresh)
        self.viewer.dims.events.order.connect(self.refresh)
        layers.inserted.connect(self._layer_added, position="last")
        layers.removed.connect(self._layer_removed)
        for choice in (self.image, self.template, self.drawn_on, self.channels):
            choice.changed.connect(self._chosen)
        self.runner.busy_changed.connect(self._enable)
        self.store.learned.connect(self._use_template)
        self.store.changed.connect(self._result_changed)
        self._preparing = QTimer(self)
        self._preparing.timeout.connect(self._check_prepared)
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

    def refresh(self, _event: Any = None) -> None:
        """Offer the layers that the viewer has now."""
        layers = [layer for layer in self.viewer.layers if not is_result(layer)]
        images = [layer for layer in layers if isinstance(layer, Image)]
        areas = [layer for layer in layers if is_area(layer)]
        self.image.offer_layers(images, self.preferred_image(images))
        image = self.image.value
        others = [layer for layer in reversed(images) if layer is not image]
        smaller = [layer for layer in others if by_size([layer, image])[0] is image]
        likely = [*smaller, *reversed(areas), *others]
        choices = [layer for layer in layers if layer in images or layer in areas] if likely else []
        choices += self.further_templates()
        self.template.offer_layers(choices, next(iter(likely), None))
        self.others.offer(layer for layer in choices if layer not in (image, self.template.value))
        self.form.show_row(self.others, bool(self.others.choices))
        self.drawn_on.offer_layers(images, nothing="the image under it")
        self.template_mask.offer_layers(areas, nothing="none")
        self.region.offer_layers(areas, nothing="whole image")
        sliders = (
            [] if image is None or image.ndim > self.viewer.dims.ndim else slider_axes(self.viewer, image)
        )
        axes = [(axis_name(self.viewer, image, axis), axis) for axis in sliders]
        joined = [("this layer only", None), ("visible layers of the same size", LAYERS)]
        own = image and (LAYERS if is_split(image) else declared(image).axis("C"))
        slid = [("every channel" if axis == own else f"planes of {name}", axis) for name, axis in axes]
        self.channels.offer([*joined, *slid], own)
        self.axis.offer(item for item in axes if item[1] != self.channels.value)
        self.form.show_row(self.drawn_on, is_area(self.template.value))
        self._show_pixel_sizes()
        self._enable()
        self._say_idle()

    def _show_pixel_sizes(self) -> None:
        image, template, found = self.image.value, self.template.value, Calibration()
        source = template if isinstance(template, Image) else self.drawn_on.value or image
        if image is not None and max(image.ndim, source.ndim) <= self.viewer.dims.ndim:
            with suppress(ValueError):  # a 3D view
                first, second = (LayerPlane.first(self.viewer, layer) for layer in (image, source))
                found = Calibration.of(first, second, learned=source.metadata.get("template"))
        self.pixel_sizes.show(found, image, template)

    def draw_template(self) -> None:
        """Add a Shapes layer that is ready to be drawn on, and choose it as the template."""
        image = self.image.value
        self.image.keep()
        place = {"scale": abs(image.extent.step), "units": image.units, "ndim": image.ndim}
        width = max(1.0, math.sqrt(pixel_count(image)[0]) / 300)
        shapes = self.viewer.add_shapes(
            name="template", face_color="transparent", edge_color="orange", edge_width=width, **place
        )
        shapes.mode = "add_rectangle"
        self.template.value = shapes
        self.runner.say(f"Drag a rectangle round the object, then press {self._verb}.")

    def query(self, **changes: Any) -> Query:
        """Read the controls, with these arguments of ``match_layers`` in place of theirs."""
        image, drawn_on = self.image.value, self.drawn_on.value
        template = image if changes.get("find") == "drift" else self.template.value
        mask, region, channels = self.template_mask.value, self.region.value, self.channels.value
        self._in_use = [image, template, drawn_on, mask, region, *self.others.value]

        def joined(layer: Any, but: Any = None) -> Any:
            is_joined = channels == LAYERS and isinstance(layer, Image)
            return channel_layers(self.viewer, layer, but) if is_joined else layer

        templates = {layer.name: joined(layer, image) for layer in (template, *self.others.value)}
        request = Request.of(
            joined(image, template),
            templates if self.others.value and template is not image else templates[template.name],
            drawn_on=joined(drawn_on),
            mask=mask,
            image_mask=region,
            axis=self.axis.value if len(self.axis.choices) > 1 else None,
            channel_axis=None if channels == LAYERS else channels,
            **self.arguments() | self.pixel_sizes.keywords() | self.options.keywords() | changes,
        )
        query = read_query(self.viewer, request)
        return self.store.taught(query) if request.teach else query

    def run(self) -> None:
        """Start the search that the controls describe."""
        self.no_match.forget()
        try:
            query = self.query()
        except ValueError as error:
            self.runner.say(explain(error))
        else:
            self.image.keep()
            self.template.keep()
            self.start(query, "Searching…" if preparation().done() else PREPARING)

    def start(self, query: Query, message: str) -> None:
        """Run a search in a worker, and show what it finds."""

        def search(job: Job) -> Outcome:
            job.wait_for_kernels()
            return Outcome.of(query).filled(query.run(job.progress), self.store.view)

        self.runner.start(search, self.show_outcome, message, on_refusal=partial(self.refused, query))

    def refused(self, query: Query, error: ValueError) -> None:
        """Say why a search could not run. At another scale it may: the template may then fit the image."""
        self.no_match.look_wider(query, explain(error))

    def show_outcome(self, outcome: Outcome) -> None:
        """Draw a result, dock its table, and describe it. If it is empty, look further."""
        self.runner.spread(self._presenting(outcome))
        if outcome.query is not None and not outcome.found_any:
            self.no_match.look_wider(outcome.query, self.runner.status.text())

    def _offer_taken(self, found: Match, swapped: bool, news: str) -> None:
        if swapped:
            self.image.value, self.template.value = self.template.value, self.image.value
        try:
            query = self.query()
        except ValueError as error:
            self.runner.say(explain(error))
            return
        if query.find != "best" or query.all_planes or query.classes:
            self.start(query, "Searching…")
            return
        outcome = replace(Outcome.of(query), news=[news])
        self.runner.start(
            lambda _: outcome.filled(Matches([found]), self.store.view), self.show_outcome, "Drawing…"
        )

    def _presenting(self, outcome: Outcome) -> Iterator[None]:
        result = self.store.take(outcome)
        show_table(self.viewer)
        yield from result.appearing()
        self.runner.say(result.summary)

    def _chosen(self) -> None:
        self.no_match.forget()
        self.refresh()

    def _enable(self) -> None:
        self.run_button.setEnabled(not self.missing() and (self.no_match.looking or not self.runner.busy))
        self.draw_button.setEnabled(self.image.value is not None)

    def _say_idle(self) -> None:
        """Say what to do next, unless the status line holds news."""
        if self.runner.status.text() == self._idle_text or (self.missing() and not self._in_use):
            ready = f"Press {self._verb}." if preparation().done() else PREPARING
            self._idle_text = self.missing() or ready
            self.runner.say(self._idle_text)

    def _check_prepared(self) -> None:
        if preparation().done():
            self._preparing.stop()
            collect_once()
            if self.runner.busy and self.runner.status.text() == PREPARING:
                self.runner.say("Searching…")
            self._say_idle()

    def _layer_added(self, event: Any) -> None:
        """Whoever opens a sample means to try it, whatever was searched before."""
        choice = {"image": self.image, "template": self.template}.get(event.value.metadata.get(SAMPLE))
        if choice is not None and event.value in choice.choices and not self.runner.busy:
            choice.value = event.value
            self._idle_text = self.runner.status.text()
            self._say_idle()

    def _layer_removed(self, event: Any) -> None:
        if event.value in self._in_use:
            self._in_use = []
            self.runner.cancel(f"Stopped, because {event.value.name!r} was removed.")
            self.no_match.forget()

    def _use_template(self, layer: Any) -> None:
        self.template.value = layer

    def _result_changed(self) -> None:
        if not self.runner.busy and self.store.current is not None:
            self.runner.say(self.store.current.summary)
