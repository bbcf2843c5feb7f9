"""The "Match template" widget."""

from __future__ import annotations

from typing import Any

from magicgui.widgets import CheckBox, ComboBox

from ...results import Matches
from ..display import Outcome
from ..inputs import place_saved, readings
from ..running import Job, explain
from .controls import ask_to_open, button, fill_scrolling
from .search_panel import SearchPanel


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
        self.open_button = button(
            "Open results…", "Show saved results on the chosen image.", self.open_results
        )
        for control in (self.find_choice, self.all_planes, self.axis):
            self.form.add(control)
        parts = [
            self.form,
            self.run_button,
            self.runner,
            self.no_match,
            *self.sections,
            self.open_button,
        ]
        fill_scrolling(self, parts)
        self.refresh()

    def arguments(self) -> dict[str, Any]:
        """Return what to find, and in which planes."""
        return {
            "find": self.find_choice.value,
            "all_planes": bool(self.axis.choices) and self.all_planes.value,
        }

    def refresh(self, _event: Any = None) -> None:
        """Also show the controls for stacks, if the image is one."""
        super().refresh()
        self.form.show_row(self.all_planes, bool(self.axis.choices))
        self.form.show_row(self.axis, len(self.axis.choices) > 1)
        self.open_button.setEnabled(self.image.value is not None)

    def open_results(self) -> None:
        """Ask for a results file, and show it on the chosen image."""
        if (path := ask_to_open(self, "Open results")) is None:
            return
        layer = self.image.value
        try:
            planes = readings(self.viewer, layer, self.axis.value)
        except ValueError as error:
            self.runner.say(explain(error))
            return
        self.no_match.forget()
        self._in_use = [layer]

        def load(_: Job) -> Outcome:
            image, matches, warning = place_saved(Matches.load(path), planes)
            return Outcome(image, path.stem, (layer.unique_id, path), warning=warning).filled(
                matches, self.store.view
            )

        self.runner.start(load, self.show_outcome, "Opening…")
