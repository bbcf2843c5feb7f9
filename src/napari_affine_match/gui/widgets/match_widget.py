"""The "Match template" widget."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from magicgui.widgets import CheckBox, ComboBox

from ...api import Recipe
from ...files import absolute
from ...model import Options, Template
from ...results import Match, Matches
from ..display import Result, add_files, show_template
from ..inputs import LayerPlane, declared, describe, readings, searched_file, template_pixel
from .controls import button, fill_scrolling, row
from .folder_panel import FolderPanel
from .panel import dock
from .search_panel import LAYERS, SearchPanel


class MatchWidget(SearchPanel):
    """Finds a template in an image: the best match or all, in one plane or all."""

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer, "Match", "Search the image for the template.")
        tooltip = "The one best match, or every instance."
        self.find_choice = ComboBox(choices=["best", "all"], name="find", label="Find", tooltip=tooltip)
        self.find_choice.changed.connect(self._chosen)
        tooltip = "Objects that you added to the last result are examples, and deleted ones are not."
        self.teach = CheckBox(value=True, name="teach", text="Learn from my corrections", tooltip=tooltip)
        tooltip = "Search every plane of the stack, each on its own."
        self.all_planes = CheckBox(name="all_planes", text="All planes", tooltip=tooltip)
        self.form.add(self.find_choice, self.teach, self.all_planes, self.axis)
        actions = [
            ("Save recipe…", "Save the template and every setting, to run on other files.", self.save_recipe),
            ("Run on folder…", "Run this search, or a saved recipe, on a folder.", self.run_on_folder),
            ("Open results…", "Show saved results, with their template and settings.", self.open_results),
        ]
        self.recipe_button, self.folder_button, self.open_button = (button(*each) for each in actions)
        files = row(self.recipe_button, self.folder_button), self.open_button
        fill_scrolling(self, self.form, self.run_button, self.runner, self.no_match, *self.sections, *files)
        self.refresh()

    def arguments(self) -> dict[str, Any]:
        """Return what to find, and in which planes."""
        find, all_planes = self.find_choice.value, bool(self.axis.choices) and self.all_planes.value
        return {"find": find, "teach": find == "all" and self.teach.value, "all_planes": all_planes}

    def refresh(self) -> None:
        """Also show the controls for stacks, if the image is one."""
        super().refresh()
        self.form.show_row(self.teach, self.find_choice.value == "all")
        self.form.show_row(self.all_planes, bool(self.axis.choices))
        self.recipe_button.setEnabled(not self.missing())

    def save_recipe(self) -> None:
        """Ask for a path, and save the templates and every setting there."""
        with self.runner.explaining():
            recipe = self._recipe()
            self.save_as("Save recipe", "recipe", {"Recipe": ".json"}, lambda path, *_: recipe.save(path))

    def run_on_folder(self) -> None:
        """Run the search that the controls describe on a folder, or if they describe none, a saved recipe."""
        if self.missing():
            dock(self.viewer, "Folder", FolderPanel).choose_recipe()
            return
        with self.runner.explaining():
            recipe, name = self._recipe(), f"The search for {self.template.current_choice!r}"
            dock(self.viewer, "Folder", FolderPanel).choose_folder(recipe, name)

    def open_results(self) -> None:
        """Ask for a results file, and show it."""
        if (path := self.ask_to_open("Open results")) is not None:
            self.runner.start(lambda _: Matches.load(path), partial(self.show_saved, path=path), "Opening…")

    def show_saved(self, matches: Matches, path: Path, *, dropped: bool = False) -> None:
        """Show saved matches on their image, and set the controls to their template and settings.

        The image is the chosen one. With none, or for a file that was ``dropped`` on the viewer, it is the
        layer or the file that was searched. napari reads a dropped file at once, so no worker is used then.
        """

        def load(_: Any = None) -> Result:
            return Result.of_file(path, matches, planes, self.store.view)

        def show(result: Result) -> None:
            self.image.value = layer
            if matches.like is not None:
                self._restore(matches, matches.like, result.image, path.stem)
            self.show_result(result)

        if len({found.searched.path for found in matches if found.searched}) > 1:
            dock(self.viewer, "Folder", FolderPanel).show_saved(matches, path.name)
            self.runner.say(f"{path.name} holds the matches of several files.")
            return
        self.no_match.forget()
        self.runner.stop()
        with self.runner.explaining():
            layer = self.image.value
            layer = self._searched_layer(matches, path) if dropped or layer is None else layer
            planes = readings(self.viewer, layer, self.axis.value if layer is self.image.value else None)
            self._in_use = [layer]
            if dropped:
                show(load())
                self.runner.stop()  # which draws the rest at once
            else:
                self.runner.start(load, show, "Opening…")

    def _recipe(self) -> Recipe:
        return self.query().recipe(Options(**self.options.keywords()))

    def _searched_layer(self, matches: Matches, path: Path) -> Any:
        images, chosen = self.image.choices, self.image.value
        if (file := searched_file(matches, path)) is not None:
            opened = [layer for layer in images if declared(layer).info.path == str(absolute(file))]
            return opened[0] if opened else add_files(self.viewer, file)[0][0]
        name = matches.like and matches.like.searched and matches.like.searched.name
        if chosen is None:
            which = f", {name}" if name else ""
            raise ValueError(f"First open the image that was searched{which}. Then open {path.name} again.")
        return next((layer for layer in images if layer.name == name), chosen)

    def _restore(self, matches: Matches, like: Match, image: LayerPlane, name: str) -> None:
        self.channels.value = LAYERS if len(image.ids) > 1 else image.channel_axis
        self.options.show(like.options)
        repeats = len({(found.frame, found.label) for found in matches}) < len(matches)
        self.find_choice.value = "all" if like.find == "all" or repeats else "best"
        self.all_planes.value = len({found.frame for found in matches}) > 1
        size, unit = (like.searched.pixel_size, like.searched.unit) if like.searched else (None, None)
        if size and not np.allclose(size, describe(image).pixel_size or 0, atol=0):
            self.pixel_sizes.boxes["image"].value = f"{size[0]:.9g} x {size[1]:.9g} {unit or ''}"
        by_label = {found.label: found for found in reversed(matches or [like])}
        layers = [self._template_layer(found, image, name) for found in by_label.values()]
        self.template.value, *self.others.value = layers

    def _template_layer(self, found: Match, image: LayerPlane, name: str) -> Any:
        """Return the layer that carries a match's template, pixel for pixel, adding it if need be."""
        whole = found.template.with_all_channels()
        for layer in self.image.choices:
            shown = layer.metadata.get("template")
            if isinstance(shown, Template) and np.array_equal(shown.mean, whole.mean, equal_nan=True):
                return layer
        name = found.label or f"{name} template"
        return show_template(self.viewer, whole, name, template_pixel(image, found))
