"""The manual's examples run, its links lead somewhere, and its reference agrees with the code."""

import re
import runpy
import shlex
import shutil
from contextlib import chdir
from dataclasses import fields
from pathlib import Path

import pytest

import napari_affine_match
from napari_affine_match import Options, Prior
from napari_affine_match.api.command import main

ROOT = Path(__file__).parents[1]
PAGES = {page: page.read_text("utf-8") for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)


def name(page):
    return page.name


@pytest.fixture(scope="module")
def practice(tmp_path_factory):
    with chdir(folder := tmp_path_factory.mktemp("practice")):
        runpy.run_path(str(ROOT / "docs/practice.py"))
    return folder


@pytest.mark.parametrize("page", [page for page, text in PAGES.items() if EXAMPLE.search(text)], ids=name)
def test_the_examples_run_from_top_to_bottom(page, practice, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(practice, tmp_path / "work"))
    names = {}
    for example in EXAMPLE.finditer(PAGES[page]):
        above = "\n" * PAGES[page].count("\n", 0, example.start(1))  # so that a failure gives the page's line
        exec(compile(above + example[1], page, "exec"), names)
    for command in re.findall(r"^affine-match (.*)", PAGES[page], re.MULTILINE):
        assert main(shlex.split(command)) == 0


def anchors(page):
    headings = re.findall(r"^#+ (.*)", PAGES[page], re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_to_files_and_headings(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", EXAMPLE.sub("", PAGES[page])):
        target = (page.parent / path).resolve() if path else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)


def test_the_readme_lists_every_page():
    assert [
        page for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in PAGES[ROOT / "README.md"]
    ] == []


def test_the_reference_has_every_name_and_default():
    text = PAGES[ROOT / "docs/api.md"]
    assert set(napari_affine_match.__all__) <= set(re.findall(r"^\| `(\w+)", text, re.MULTILINE))
    stated = dict(re.findall(r"^\| `(\w+)` \| `([^`]+)` \|", text, re.MULTILINE))
    for defaults in (Options(), Prior()):
        for part in fields(defaults):
            assert eval(stated[part.name], {"Prior": Prior}) == getattr(defaults, part.name)


def test_the_tour_names_files_that_exist():
    folders = [ROOT, ROOT / "src/napari_affine_match", ROOT / "tests/benchmarks"]
    named = re.findall(r"`([\w/]+\.py)`", PAGES[ROOT / "docs/code.md"])
    assert len(named) > 20
    assert [path for path in named if not any((folder / path).exists() for folder in folders)] == []
