"""``python -m napari_affine_match [image template]``: open napari with a template already matched."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from pathlib import Path


def main(arguments: Sequence[str] | None = None) -> None:
    """Read the command line, and run napari until its window is closed."""
    parser = argparse.ArgumentParser(
        "python -m napari_affine_match",
        description="Open napari and find a template in an image. Without paths, a sample is used.",
    )
    parser.add_argument("image", nargs="?", type=Path, help="the image to search")
    parser.add_argument("template", nargs="?", type=Path, help="what to find; without it, draw one in napari")
    given = parser.parse_args(arguments)
    paths = [path for path in (given.image, given.template) if path is not None]
    for path in paths:
        if not path.exists():
            parser.error(f"there is no file {str(path)!r}")

    from .gui.launch import launch

    try:
        launch(paths)
    except ValueError as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
