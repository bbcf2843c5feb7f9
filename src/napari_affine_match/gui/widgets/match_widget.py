"""The "Match template" widget."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
from magicgui.widgets import CheckBox, ComboBox

from ...api import Recipe
from ...files import absolute
from ...model import Options, Template
from ...results import Matches
from ..display import Outcome, add_files, show_template
from ..inputs import LayerPlane, declared, describe, place_saved, readings, searched_file, template_pixel
from ..running import Job, explain
from .controls import ask_to_open, ask_to_save, button, fill_scrolling, row
from .files import show_folder
from .search_panel import LAYERS, SearchPanel


class MatchWidget(SearchPanel):
    """Finds a template in an image: the best match or all, in one plane or all."""

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer, "Match", "Search the image for the template.")
        self.find_choice = ComboBox(
            choices=["best", "all"],
            name="find",
            label="Find",
            tooltip="The one best match, or every instance.",
        )
        self.all_planes = CheckBox(
            name="all_planes", text="All planes", tooltip="Search every plane of the stack, each on its own."
        )
        self.teach = CheckBox(
            value=True,
            name="teach",
            text="Learn from my corrections",
            tooltip="Objects that you added to the last result are examples, and deleted ones are not.",
        )
        self.find_choice.changed.connect(self._chosen)
        self.open_button = button(
            "Open results…", "Show saved results, with their template and settings.", self.open_results
        )
        self.recipe_button = button(
            "Save recipe…", "Save the template and every setting, to run on other files.", self.save_recipe
        )
        self.folder_button = button(
            "Run on folder…",
            "Run this search on each image of a folder. With no template chosen, run a saved recipe.",
            self.run_on_folder,
        )
        for control in (self.find_choice, self.teach, self.all_planes, self.axis):
            self.form.add(control)
        parts = [
            self.form,
            self.run_button,
            self.runner,
            self.no_match,
            *self.sections,
            row(self.recipe_button, self.folder_button),
            self.open_button,
        ]
        fill_scrolling(self, parts)
        self.refresh()

    def arguments(self) -> dict[str, Any]:
        """Return what to find, and in which planes."""
        return {
            "find": self.find_choice.value,
            "teach": self.find_choice.value == "all" and self.teach.value,
            "all_planes": bool(self.axis.choices) and self.all_planes.value,
        }

    def refresh(self, _event: Any = None) -> None:
        """Also show the controls for stacks, if the image is one."""
        super().refresh()
        self.form.show_row(self.teach, self.find_choice.value == "all")
        self.form.show_row(self.all_planes, bool(self.axis.choices))
        self.form.show_row(self.axis, len(self.axis.choices) > 1)
        self.recipe_button.setEnabled(not self.missing())

    def open_results(self) -> None:
        """Ask for a results file, and show it."""
        if (path := ask_to_open(self, "Open results")) is not None:
            self.runner.start(
                lambda _: Matches.load(path), lambda matches: self.show_saved(matches, path), "Opening…"
            )

    def show_saved(self, matches: Matches, path: Path, *, dropped: bool = False) -> None:
        """Show saved matches on their image, and set the controls to their template and settings.

        The image is the chosen one. With none, or for a file that was ``dropped`` on the viewer, it is the
        layer or the file that was searched. napari reads a dropped file at once, so no worker is used then.
        """
        if len({found.searched.path for found in matches if found.searched}) > 1:
            show_folder(self.viewer).show_saved(matches, path.name)
            self.runner.say(f"{path.name} holds the matches of several files.")
            return
        try:
            layer = self.image.value
            layer = self._searched_layer(matches, path) if dropped or layer is None else layer
            planes = readings(self.viewer, layer, self.axis.value if layer is self.image.value else None)
        except (OSError, ValueError) as error:
            self.runner.say(explain(error))
            return
        self.no_match.forget()
        self._in_use = [layer]

        def load(_: Job | None) -> Outcome:
            image, placed, warning = place_saved(matches, planes)
            return Outcome(image, path.stem, (layer.unique_id, path), warning=warning).filled(
                placed, self.store.view
            )

        def show(outcome: Outcome) -> None:
            self.image.value = layer
            self._restore(matches, outcome.image, path.stem)
            self.show_outcome(outcome)

        if dropped:
            self.runner.stop()
            show(load(None))
            self.runner.stop()  # which draws the rest at once
        else:
            self.runner.start(load, show, "Opening…")

    def save_recipe(self) -> None:
        """Ask for a path, and save the templates and every setting there."""
        if (recipe := self._recipe()) and (
            path := ask_to_save(self, "Save recipe", "recipe", {".json": "Recipe"})
        ):
            self.runner.start(
                lambda _: recipe.save(path), lambda _: self.runner.say(f"Saved {path}."), "Saving…"
            )

    def run_on_folder(self) -> None:
        """Run the search that the controls describe on a folder, or if they describe none, a saved recipe."""
        if self.missing():
            show_folder(self.viewer).choose_recipe()
        elif recipe := self._recipe():
            show_folder(self.viewer).choose_folder(recipe, f"The search for {self.template.current_choice!r}")

    def _recipe(self) -> Recipe | None:
        try:
            return self.query().recipe(Options(**self.options.keywords()))
        except ValueError as error:
            self.runner.say(explain(error))
            return None

    def _searched_layer(self, matches: Matches, path: Path) -> Any:
        file = searched_file(matches, path)
        if file is not None:
            opened = [
                layer for layer in self.image.choices if declared(layer).info.path == str(absolute(file))
            ]
            return opened[0] if opened else add_files(self.viewer, file)[0][0]
        info = matches.like and matches.like.searched
        named = [layer for layer in self.image.choices if info and layer.name == info.name]
        if self.image.value is None:
            which = f", {info.name}" if info and info.name else ""
            raise ValueError(f"First open the image that was searched{which}. Then open {path.name} again.")
        return self.image.value if self.image.value in named or not named else named[0]

    def _restore(self, matches: Matches, image: LayerPlane, name: str) -> None:
        if (like := matches.like) is None:
            return
        self.channels.value = LAYERS if len(image.ids) > 1 else image.channel_axis
        self.options.show(like.options)
        frames = [found.frame for found in matches]
        self.find_choice.value = (
            "all"
            if like.find == "all" or len({(each.frame, each.label) for each in matches}) < len(frames)
            else "best"
        )
        self.all_planes.value = len(set(frames)) > 1
        if (
            like.searched
            and like.searched.pixel_size
            and not np.allclose(like.searched.pixel_size, describe(image).pixel_size or 0, atol=0)
        ):
            self.pixel_sizes.boxes["image"].value = "{:.9g} x {:.9g} ".format(*like.searched.pixel_size) + (
                like.searched.unit or ""
            )
        templates = {found.label: found for found in reversed(matches or [like])}
        layers = []
        for label, found in templates.items():
            whole = found.template.with_all_channels()
            shown = [layer for layer in self.image.choices if is_same(layer.metadata.get("template"), whole)]
            pixel = template_pixel(image, found)
            layers.append(
                shown[0] if shown else show_template(self.viewer, whole, label or f"{name} template", pixel)
            )
        self.template.value, *self.others.value = layers


def is_same(shown: Any, template: Template) -> bool:
    """Tell whether what a layer carries is this template, pixel for pixel."""
    return isinstance(shown, Template) and np.array_equal(shown.mean, template.mean, equal_nan=True)
