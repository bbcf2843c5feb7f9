"""Matplotlib figures in napari's colors: a match under inspection, and a parameter over time."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.backends.backend_qtagg import FigureCanvasQTAgg
from matplotlib.figure import Figure
from matplotlib.ticker import FixedLocator, MaxNLocator
from napari.utils.theme import get_theme

from ....api import Inspection, Surfaces
from ....model import Array
from ...display import Result, contrast_limits
from .table import heading

_LINE, _MARK = "#3d9be9", "#ff5a36"  # legible in both themes, and on the surfaces' colors


class Plot(FigureCanvasQTAgg):
    """A canvas that keeps how it was last drawn, to draw it again when the theme changes."""

    def __init__(self, viewer: Any, tooltip: str) -> None:
        super().__init__(Figure(figsize=(3, 2)))
        self._viewer = viewer
        self._paint: Callable[[Figure], None] | None = None
        self.setToolTip(tooltip)
        viewer.events.theme.connect(self._restyle)
        self._restyle()

    def show_figure(self, paint: Callable[[Figure], None] | None) -> None:
        """Clear the figure, and let ``paint`` fill it."""
        self._paint = paint
        self._restyle()

    def _restyle(self, _event: Any = None) -> None:
        theme = get_theme(self._viewer.theme)
        ink, paper = theme.text.as_hex(), theme.background.as_hex()
        inked = ("text.color", "axes.labelcolor", "axes.edgecolor", "xtick.color", "ytick.color")
        style: Any = {"font.size": 8, "axes.titlesize": 9, "axes.facecolor": paper}
        self.figure.clear()
        self.figure.set_facecolor(paper)
        if self._paint is not None:
            with mpl.rc_context(style | dict.fromkeys(inked, ink)):
                self._paint(self.figure)
        self.draw_idle()


def draw_inspection(inspection: Inspection, surfaces: Surfaces, figure: Figure) -> None:
    """Draw the pictures of a match in a row, then the three surfaces of the paper's Figure 1."""
    found = inspection.match
    rows, cols = found.geometry.template_shape
    reach = float(np.percentile(np.abs(np.nan_to_num(inspection.residual)), 99.5)) or 1.0
    visible = f"Visible ({found.visible_fraction:.0%})"
    pictures: list[tuple[str, Array, dict[str, Any]]] = [
        ("Template", *_displayed(inspection.template)),
        ("Object", *_displayed(inspection.rectified)),
        (f"Residual (±{reach:.2g})", inspection.residual, {"cmap": "RdBu_r", "vmin": -reach, "vmax": reach}),
        (visible, inspection.visible, {"cmap": "cividis", "vmin": 0, "vmax": 1}),
    ]
    if (edges := inspection.compared) is not None:
        pictures[2:] = [("Template edges", edges[0], {}), ("Object edges", edges[1], {})]
    bent = found.pose.deformation is not None
    left = figure.add_gridspec(1, 4 + bent, left=0.005, right=0.52, bottom=0.04, top=0.87, wspace=0.05)
    for place, (title, values, style) in enumerate(pictures):
        axes = figure.add_subplot(left[place], title=title)
        axes.imshow(values, extent=(-0.5, cols - 0.5, rows - 0.5, -0.5), **style)
        axes.set_axis_off()
    if bent:
        axes = figure.add_subplot(left[-1], title="Deformation", aspect=1)
        lines = inspection.grid_lines()
        axes.plot(lines[..., 1].T, lines[..., 0].T, color=_LINE, linewidth=0.8)
        axes.invert_yaxis()
        axes.set_axis_off()
    right = figure.add_gridspec(1, 3, left=0.6, right=0.99, bottom=0.24, top=0.87, wspace=0.12)
    terms = {"Data": surfaces.data, "Prior": surfaces.prior, "Posterior": surfaces.posterior}
    for place, (title, nats) in enumerate(terms.items()):
        axes = figure.add_subplot(right[place], title=f"{title}, {nats.max():.2g} nats")
        _draw_surface(axes, surfaces, nats)
        axes.set_ylabel("" if place else heading(surfaces.names[0]))
        axes.tick_params(labelleft=not place)


def _draw_surface(axes: Any, surfaces: Surfaces, nats: Array) -> None:
    down, across = surfaces.axes
    extent = (across[0], across[-1], down[0], down[-1])
    shades = np.sqrt(nats)  # which spaces those of a quadratic bowl evenly
    axes.imshow(shades, "viridis_r", origin="lower", extent=extent, aspect="auto", interpolation="bilinear")
    axes.plot(*surfaces.ellipse.T[::-1], color=_MARK, linewidth=1.2)
    axes.plot(*surfaces.estimate[::-1], "+", color=_MARK)
    axes.set(xlim=extent[:2], ylim=extent[2:], xlabel=heading(surfaces.names[1]))
    axes.xaxis.set_major_locator(FixedLocator(_round_inside(across).tolist()))
    axes.yaxis.set_major_locator(MaxNLocator(3))
    axes.ticklabel_format(useOffset=False)


def _round_inside(values: Array) -> Array:
    """Return two round numbers well inside a range, whose labels clear those of the next plot."""
    span = values[-1] - values[0]
    return np.round(values[0] + span * np.array([0.25, 0.75]), 1 - int(np.floor(np.log10(span))))


def _displayed(values: Array) -> tuple[Array, dict[str, Any]]:
    """Return a picture in color if it has three channels, or else in grey, and how to show it."""
    values = values[:: 1 + len(values) // 512, :: 1 + values.shape[1] // 512]
    if values.shape[2:] != (3,):
        values = np.atleast_3d(values).mean(2)
    low, high = contrast_limits(values)
    scaled = ((values - low) / (high - low)).clip(0, 1)
    if scaled.ndim == 2:
        return scaled, {"cmap": "gray", "vmin": 0, "vmax": 1}
    return np.dstack([np.nan_to_num(scaled), np.isfinite(scaled[..., 0])]), {}


def draw_series(result: Result, column: str, figure: Figure) -> None:
    """Draw a column against the frame: a line for each object, and a 95% band if there is one."""
    entries, frames, colors = list(result.shown.values()), result.image.frames, result.colors
    axes = figure.add_axes((0.2, 0.22, 0.77, 0.74), xlabel="frame", ylabel=heading(column, entries[0]))
    series: dict[Any, Array] = defaultdict(lambda: np.full((2, frames), np.nan))
    for entry in entries:
        if column not in entry.undetermined:
            numbers = entry.row.get(column, np.nan), entry.row.get(f"{column}_std", np.nan)
            series[entry.match.label][:, entry.match.frame] = numbers
    for label, (values, spread) in series.items():
        if column == "rotation":  # so that an object that keeps turning draws one line
            values[np.isfinite(values)] = np.unwrap(values[np.isfinite(values)], period=360)
        color = _LINE if len(series) == 1 else colors[label]
        if len(series) == 1:
            band = values - 1.96 * spread, values + 1.96 * spread
            axes.fill_between(range(frames), *band, color=color, alpha=0.35)
        axes.plot(values, ".-", color=color, markersize=3, linewidth=1)
    axes.set_xlim(-0.5, frames - 0.5)
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.yaxis.set_major_locator(MaxNLocator(4))
    axes.ticklabel_format(useOffset=False)
