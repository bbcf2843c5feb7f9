"""The ``affine-match`` command: a recipe run on files, with no screen."""

from __future__ import annotations

import argparse
import glob
import re
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, get_args, get_origin, get_type_hints

from ..execution import Series
from ..files import check_suffix, check_writable, list_images, plain
from ..model import Options, Prior
from ..results import Journal, Matches
from .recipe import FINDS, Recipe

_EXAMPLES = """\
examples:
  affine-match --template field.tif overview.ome.tif --out table.csv --out aligned.ome.tif
  affine-match --template cell.tif --find all --channel DAPI plate/ --out table.csv --out "{name}.geojson"
  affine-match --template red=red.png --template white=white.png --find all smears/*.png --out counts.csv
  affine-match --find drift movie.tif --out drift.csv --out still.ome.tif
  affine-match --recipe count.json plate/*.tif --out table.csv --resume --scheduler tcp://127.0.0.1:8786

exit status: 0 if all files were searched, 1 if some failed, 2 for a mistake in the command, 130 if stopped
"""
_TABLES, _PICTURES = (".csv", ".json"), (".tif", ".tiff")
_NAME = "{name}"
_LOG_INTERVAL = 30.0  # seconds between lines of progress in a log file


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    parser = _parser()
    given = vars(parser.parse_intermixed_args(arguments))
    own = {name: given.pop(name) for name in ("images", "out", "overwrite", "resume", "scheduler", "quiet")}
    copy = given.pop("save_recipe", None)
    try:
        recipe = _recipe(given)
        if copy is not None:
            _check_outputs([copy], own["overwrite"] or own["resume"])
            recipe.save(copy)
        return 0 if copy is not None and not own["images"] else _run(recipe, **own)
    except (OSError, ValueError) as error:
        print(f"{parser.prog}: error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130


def _run(
    recipe: Recipe,
    images: list[str],
    out: list[str],
    *,
    overwrite: bool,
    resume: bool,
    scheduler: str | None,
    quiet: bool,
) -> int:
    from tqdm import tqdm

    files = list_images(path for text in images for path in _expanded(text))
    if not (files and out):
        raise ValueError("give at least one image, or a folder that holds some, and --out. See --help.")
    tables, each = _outputs(out, files)
    first = Path((tables or out)[0])
    journal = Journal(
        first.with_name(f"{first.name.replace(_NAME, 'all')}.progress"), [recipe.content, out], files
    )
    resuming = resume and journal.path.exists()
    if journal.path.exists() and not (resume or overwrite):
        raise ValueError(
            f"{journal.path} shows an unfinished run. Add --resume, or --overwrite to start again."
        )
    sources = [Path(each.info.path) for each in recipe.templates.values() if each.info and each.info.path]
    _check_outputs(
        [*tables, *(path for paths in each for path in paths)], overwrite or resuming, [*files, *sources]
    )
    finished = journal.read() if resuming else {}
    failures: dict[int, str] = {}

    def on_file(index: int, matches: Matches) -> None:
        reasons = list(matches.failures.values())
        try:
            for path in each[index] if matches or not reasons else []:
                _save_one(matches, path, recipe, files[index])
        except (OSError, ValueError) as error:
            reasons.append(f"{files[index]}: {error}")
        if reasons:
            failures[index] = "; ".join(reasons)
            bar.write(f"Failed: {failures[index]}", sys.stderr)
        else:
            note(index, matches)
        bar.update()

    def save(matches: Matches, trouble: str) -> None:
        for path in tables:
            matches.save(path)
        done = f"Saved {len(matches)} match{'es' * (len(matches) != 1)} to {', '.join(out)}."
        if trouble or not quiet:
            bar.write(f"{trouble}. {done} Add --resume to do the rest." if trouble else done, sys.stderr)

    with ExitStack() as stack:
        if scheduler is not None:
            stack.enter_context(_client(scheduler))
        note = stack.enter_context(journal.writing(finished))
        stack.enter_context(_terminating_as_ctrl_c())
        interval = 0.1 if sys.stderr.isatty() else _LOG_INTERVAL
        bar = stack.enter_context(
            tqdm(total=len(files), initial=len(finished), unit="file", disable=quiet, mininterval=interval)
        )
        try:
            matches = recipe.run(files, progress=lambda _: None, on_file=on_file, finished=finished)
        except BaseException as error:
            if matches := vars(error).get("matches", Matches()):
                save(matches, "Stopped")
            raise
    save(matches, f"{len(failures)} of {len(files)} files failed" if failures else "")
    if not failures:
        journal.path.unlink()
    return int(bool(failures))


def _expanded(text: str) -> list[str]:
    """Windows leaves patterns to the program."""
    return [text] if Path(text).exists() else sorted(glob.glob(text)) or [text]  # noqa: PTH207


def _outputs(out: list[str], files: list[Path]) -> tuple[list[str], list[list[str]]]:
    """Return the paths that get all the rows, and for each file those that get its own."""
    suffixes = [check_suffix(path, *_TABLES, ".geojson", ".zip", *_PICTURES) for path in out]
    tables = [
        path for path, suffix in zip(out, suffixes, strict=True) if suffix in _TABLES and _NAME not in path
    ]
    series = Series("images", files)
    names = (Path(str(path).removeprefix(series.folder)).with_suffix("") for path in series.paths)
    each = [
        [path.replace(_NAME, "_".join(name.parts).removesuffix(".ome")) for path in out if path not in tables]
        for name in names
    ]
    if len({path for paths in each for path in paths}) < sum(map(len, each)):
        raise ValueError(
            f'outlines and pictures need a file for each image: --out "{_NAME}{suffixes[-1]}". '
            "The images' names must differ in more than their endings."
        )
    return tables, each


def _check_outputs(paths: Sequence[str], may_replace: bool, inputs: Sequence[Path] = ()) -> None:
    sources = {path.resolve() for path in inputs}
    for path in map(Path, paths):
        if path.resolve() in sources:
            raise ValueError(f"{path} is one of the images. Save under another name.")
        if path.exists() and not may_replace:
            raise ValueError(f"{path} exists. Choose another name, or add --overwrite.")
        check_writable(path)


def _save_one(matches: Matches, path: str, recipe: Recipe, file: Path) -> None:
    if not path.lower().endswith(_PICTURES):
        matches.save(path)
    elif not matches:
        raise ValueError(f"nothing was found, so {path} was not written.")
    elif recipe.takes_stacks:
        matches.save_aligned(path, picture=file, reference=max(recipe.start, 0), progress=lambda _: None)
    else:
        matches[0].save_aligned(path, progress=lambda _: None)


def _client(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise ValueError("--scheduler needs Dask's distributed package: pip install distributed") from None
    return Client(address)


@contextmanager
def _terminating_as_ctrl_c() -> Iterator[None]:
    """A cluster's queue ends a job that is out of time with SIGTERM."""
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


def _recipe(given: dict[str, Any]) -> Recipe:
    """Return the recipe file's job, if there is one, as the flags change it."""
    path, prior = (
        given.pop("recipe", None),
        {name: given.pop(name) for name in plain(Prior()) if name in given},
    )
    if "template" in given:
        given["template"] = _templates(given["template"])
    if path is None and "template" not in given and given.get("find") != "drift":
        raise ValueError("give --template or --recipe. See --help.")
    recipe = Recipe(**given) if path is None else Recipe.load(path).changed(**given)
    return recipe.changed(prior=replace(recipe.options.prior, **prior)) if prior else recipe


def _templates(texts: list[str]) -> str | dict[str, str]:
    pairs = [text.split("=", 1) if "=" in text and not Path(text).exists() else ["", text] for text in texts]
    if len(pairs) == 1 and not pairs[0][0]:
        return texts[0]
    labelled = {label or Path(path).stem.removesuffix(".ome"): path for label, path in pairs}
    if len(labelled) < len(pairs):
        raise ValueError("two templates have the same label. Name each one: --template LABEL=PATH.")
    return labelled


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "affine-match",
        usage="%(prog)s (--template FILE | --recipe FILE) IMAGE [IMAGE ...] --out FILE [options]",
        description="Find templates in image files. A flag overrides what the recipe says.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        argument_default=argparse.SUPPRESS,
    )
    add = parser.add_argument
    add("images", nargs="*", default=[], metavar="IMAGE", help="image files, or folders of them")
    add(
        "--template",
        action="append",
        metavar="[LABEL=]FILE",
        help="what to find. Repeat it for several classes",
    )
    add(
        "--recipe", metavar="FILE", help="templates and settings, from Save recipe in napari or --save-recipe"
    )
    add(
        "--out",
        action="append",
        default=[],
        metavar="FILE",
        help=".csv (the table), .json (everything), .geojson (QuPath), .zip (ImageJ) or .ome.tif (the "
        f"aligned picture or movie). It may be repeated. With {_NAME} in it, each image gets its own",
    )
    add("--overwrite", action="store_true", default=False, help="replace outputs that exist")
    add(
        "--resume",
        action="store_true",
        default=False,
        help="go on with a run that was stopped or had failures",
    )
    add("--scheduler", default=None, metavar="ADDRESS", help="run on this Dask cluster")
    add("--save-recipe", metavar="FILE", help="save these templates and settings as a .json recipe")
    add("--quiet", action="store_true", default=False, help="print only failures")
    add = parser.add_argument_group("what to do").add_argument
    add(
        "--find",
        choices=FINDS,
        help="the best match or every one; in a stack, an object's track or the drift",
    )
    add("--all-planes", action=argparse.BooleanOptionalAction, help="search every plane of each file's stack")
    add(
        "--start",
        type=int,
        metavar="FRAME",
        help="the frame at which tracking begins, or that drift leaves unmoved",
    )
    add("--measure", action=argparse.BooleanOptionalAction, help="add each object's size and intensities")
    add("--mask", metavar="FILE", help="the template's pixels that count")
    add("--image-mask", metavar="FILE", help="the image's pixels that count")
    add(
        "--channel-axis",
        type=int,
        metavar="AXIS",
        help="0 if a file's planes are channels, and it does not say so",
    )
    for name in "image", "template":
        add(
            f"--{name}-spacing",
            type=_sizes,
            metavar="SIZE",
            help=f"overrides the {name}'s pixel size: micrometers, or ROWxCOL",
        )
    for title, settings in ("options", Options()), ("prior", Prior()):
        group, meanings = parser.add_argument_group(f"the search's {title}"), _meanings(type(settings))
        for name, hint in get_type_hints(type(settings)).items():
            if hint is not Prior:
                text = f"{meanings.get(name, '')} Default: {getattr(settings, name)}".replace("%", "%%")
                group.add_argument(f"--{name.replace('_', '-')}", help=text, **_flag(hint))
    return parser


def _meanings(cls: type) -> dict[str, str]:
    """Return what a class's docstring says of each attribute."""
    from inspect import getdoc

    entries = re.findall(r"^([\w, ]+)\n((?: {4}.*\n?)+)", getdoc(cls) or "", re.MULTILINE)
    return {
        name: " ".join(text.replace("`", "").split()) for names, text in entries for name in names.split(", ")
    }


def _flag(hint: Any) -> dict[str, Any]:
    """Return how argparse reads an option of this type."""
    kinds = get_args(hint) if get_origin(hint) is UnionType else (hint,)
    if bool in kinds:
        return {"action": argparse.BooleanOptionalAction}
    if get_origin(hint) is tuple:
        return {"type": float, "nargs": 2, "metavar": ("LOW", "HIGH")}

    def value(text: str) -> Any:
        if NoneType in kinds and text.lower() == "none":
            return None
        return (
            int(text)
            if int in kinds and text.lstrip("-").isdecimal()
            else text
            if str in kinds
            else kinds[0](text)
        )

    return {"type": value, "metavar": "NAME" if str in kinds else "NUMBER"}


def _sizes(text: str) -> list[float]:
    return [float(size) for size in text.split("x")]
