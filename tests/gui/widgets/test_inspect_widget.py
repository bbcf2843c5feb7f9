import numpy as np
import pytest
from made_layers import POSES, TEMPLATE, add_scene

from napari_affine_match import match_layers
from napari_affine_match.gui import samples
from napari_affine_match.gui.widgets.inspect_widget import InspectWidget


def titles(widget):
    return [axes.get_title().split()[0].rstrip(",") for axes in widget.plot.figure.axes]


def test_inspect_shows_the_selected_match(viewer, opened, press):
    widget = opened(InspectWidget)
    assert widget.runner.status.text() == "Find a match first."
    matches = match_layers(viewer, *add_scene(viewer, POSES), "all")
    viewer.layers["template outline"].selected_data = {2}
    press(widget, False)
    assert widget.inspection.match is matches[2]
    assert titles(widget) == ["Template", "Object", "Residual", "Visible", "Data", "Prior", "Posterior"]
    assert np.abs(widget.inspection.rectified - TEMPLATE)[2:-2, 2:-2].max() < 0.03
    widget.number.value, widget.first.value, widget.second.value = 2, "rotation", "row"
    press(widget, False)
    ellipse, estimate = widget.plot.figure.axes[-1].lines
    assert estimate.get_xydata()[0] == pytest.approx([matches[1].pose.center[0], matches[1].pose.rotation])
    assert np.ptp(ellipse.get_xdata()) == pytest.approx(2 * 2.448 * matches[1].std["row"], rel=0.01)
    viewer.theme = "light"
    widget.plot.draw()
    assert min(widget.plot.figure.get_facecolor()) > 0.8
    widget.second.value = "rotation"
    assert press(widget, False) == "Choose two different parameters."


def test_inspect_draws_a_deformation_as_a_grid(viewer, opened, press):
    match_layers(viewer, *(viewer.add_image(data) for data, *_ in samples.face()), deformation="elastic")
    widget = opened(InspectWidget)
    press(widget, False)
    grid = widget.plot.figure.axes[titles(widget).index("Deformation")]
    assert 1 < np.ptp(grid.lines[4].get_ydata()) < 6
