"""The "Match template" widget."""

from __future__ import annotations

from typing import Any

from magicgui.widgets import CheckBox, ComboBox

from ...results import Matches
from ..display import Outcome
from ..inputs import LayerPlane, in_world
from ..running import explain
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
        self.candidate_button = button(
            "Show best candidate", "Draw the best candidate, although it is improbable.", self.show_candidate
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
            self.candidate_button,
            *self.sections,
            self.open_button,
        ]
        fill_scrolling(self, parts)
        self.store.changed.connect(self._offer_candidate)
        self.runner.busy_changed.connect(self._offer_candidate)
        self._offer_candidate()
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

    def show_candidate(self) -> None:
        """Lower the cut until the best candidate shows."""
        result = self.store.current
        if result is not None and (best := result.best_doubtful) is not None:
            result.filter(min(best.match.score, result.default_score - 1e-9))

    def open_results(self) -> None:
        """Ask for a results file, and show it on the chosen image."""
        if (path := ask_to_open(self, "Open results")) is None:
            return
        layer = self.image.value
        try:
            image = LayerPlane.of(self.viewer, [layer], frame_axis=self.axis.value)
        except ValueError as error:
            self.runner.say(explain(error))
            return
        self._in_use = [layer]
        outcome = Outcome(image, path.stem, (layer.unique_id, path))
        self.runner.start(
            lambda _: outcome.filled(_placed(Matches.load(path), image)), self.show_outcome, "Opening…"
        )

    def _offer_candidate(self) -> None:
        result = self.store.current
        self.candidate_button.setVisible(
            not (self.runner.busy or result is None or result.best_doubtful is None)
        )


def _placed(matches: Matches, image: LayerPlane) -> Matches:
    """Return saved matches on a layer, if they can be of that layer."""
    frames = {found.frame or 0 for found in matches}
    for found in matches:
        if tuple(found.image_shape) != image.shape:
            theirs, ours = (f"{rows} x {cols}" for rows, cols in (found.image_shape, image.shape))
            raise ValueError(
                f"These results are of a {theirs} image, but {image.name!r} is {ours}: choose theirs first."
            )
    if (len(frames) > 1 or image.frames > 1) and max(frames, default=0) >= image.frames:
        raise ValueError(
            f"These results reach frame {max(frames)}, which {image.name!r} lacks: choose their stack first."
        )
    return Matches((in_world(found, image) for found in matches), matches.failures)
