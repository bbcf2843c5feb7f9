"""Most tests use napari's model of a viewer, which is quick. ``window`` is a real one, with OpenGL."""

import gc
import os
import shutil
import subprocess
import sys

import pytest
from napari.components import ViewerModel
from qtpy.QtWidgets import QFileDialog

from napari_affine_match.gui.running import preparation


@pytest.fixture(scope="session")
def qapp_args(pytestconfig):
    """On Linux, give Qt a virtual screen, or else none."""
    if sys.platform == "linux" and shutil.which("Xvfb"):
        read, write = os.pipe()
        # -terminate ends the server when this process lets go of it.
        command = ["Xvfb", "-displayfd", str(write), "-screen", "0", "1366x768x24", "-terminate"]
        pytestconfig.xvfb = subprocess.Popen(
            command, pass_fds=[write], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        os.close(write)
        with os.fdopen(read) as answer:
            os.environ.update(DISPLAY=f":{int(answer.readline())}", QT_QPA_PLATFORM="xcb")
    elif sys.platform == "linux" and not {"DISPLAY", "WAYLAND_DISPLAY"} & set(os.environ):
        os.environ["QT_QPA_PLATFORM"] = "offscreen"
    return ["pytest"]


@pytest.fixture(scope="session", autouse=True)
def compiled():
    """Also set all that is loaded by now aside, or napari's many collections take a quarter of the time."""
    preparation().result()
    gc.collect()
    gc.freeze()
    yield
    gc.unfreeze()


@pytest.fixture
def viewer():
    return ViewerModel()


@pytest.fixture
def window(qapp, request):
    if qapp.platformName() == "offscreen":
        pytest.skip("a real viewer needs a screen, or Xvfb")
    gc.freeze()  # and what earlier tests have loaded
    viewer = request.getfixturevalue("make_napari_viewer")(show=True)
    viewer.window.resize(1366, 768)
    return viewer


@pytest.fixture
def opened(qtbot, viewer):
    """Make a widget for ``viewer``."""

    def make(kind):
        widget = kind(viewer)
        qtbot.addWidget(widget)
        return widget

    return make


@pytest.fixture
def press(qtbot):
    """Click a button, and wait for the widget's work. Return the status line."""

    def click(widget, button=None):
        if button is not False:
            button = button or widget.run_button
            assert button.isEnabled()
            button.click()
        qtbot.waitUntil(lambda: not widget.runner.busy, timeout=60_000)
        return widget.runner.status.text()

    return click


@pytest.fixture
def choose_file(monkeypatch):
    """Answer the next file dialogs with a path."""

    def answer(path, kind=""):
        for dialog in ("getSaveFileName", "getOpenFileName"):
            monkeypatch.setattr(QFileDialog, dialog, lambda *_: (str(path), kind))

    return answer
