"""The layout that docs/code.md describes: imports run one way, and enter a folder by its ``__init__``."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

SOURCE = Path(__file__).parents[1] / "src" / "napari_affine_match"
LAYERS = [
    "gui",
    "gui/widgets",
    "gui/running",
    "gui/display",
    "gui/inputs",
    "api",
    "tracking",
    "results",
    "execution",
    "search",
    "verdict",
    "fit",
    "image",
    "model",
    "files",
]
MODULES = {path.relative_to(SOURCE).with_suffix("").parts: path for path in SOURCE.rglob("*.py")}


def imported(module):
    """Yield every module of the package that this one imports: at the top, lazily, or only for types."""
    for node in ast.walk(ast.parse(MODULES[module].read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.level:
            base = (*module[: -node.level], *filter(None, (node.module or "").split(".")))
            for name in node.names:
                named = (*base, name.name)
                options = base, named, (*named, "__init__"), (*base, "__init__")
                yield next(each for each in options if each in MODULES)


IMPORTS = {module: set(imported(module)) for module in MODULES}
EDGES = [(module, target) for module, targets in IMPORTS.items() for target in targets]


def layer(module):
    """Return the place in ``LAYERS`` of the innermost listed folder that holds a module."""
    folder = "/".join(module[:-1][:2])
    return LAYERS.index(folder if folder in LAYERS else module[0])


def test_imports_run_down_the_layers():
    upward = [
        (module, target)
        for module, target in EDGES
        if len(module) > 1 and (len(target) == 1 or layer(target) < layer(module))
    ]
    assert not upward


def test_a_folder_is_entered_by_its_init():
    def is_inside(module, folder):
        return module[: len(folder)] == folder

    past_the_door = [
        (module, target)
        for module, target in EDGES
        if len(module) > 1 and target[-1] != "__init__" and not is_inside(module, target[:-1])
    ]
    assert not past_the_door


def test_there_is_no_cycle():
    assert set(TopologicalSorter(IMPORTS).static_order()) >= set(IMPORTS)


@pytest.mark.parametrize("folder", sorted({module[:-1] for module in MODULES}), ids="/".join)
def test_a_folder_holds_about_a_dozen_files(folder):
    assert sum(module[:-1] == folder and module[-1] != "__init__" for module in MODULES) <= 14
