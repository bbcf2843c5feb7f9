"""Run the affine-match command on a folder, beside reading and matching the same files in a plain loop.

Also time the package's import, and save an aligned picture on a gigapixel grid.

python tests/benchmarks/folder.py
"""

import argparse
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
import tifffile
from fields import detail, noisy, paste, random_pose, terrain
from measuring import hardware, resident, timed

from napari_affine_match import match, match_each
from napari_affine_match.api.command import main as command

SIDE = 1024


def clocks(function):
    start = time.process_time()
    _, seconds = timed(function)
    return np.array([seconds, time.process_time() - start])


def compare(folder, count):
    template, rng = noisy(detail(128), 0), np.random.default_rng(0)
    tifffile.imwrite(folder / "template.tif", template)
    (folder / "plate").mkdir()
    paths = [folder / "plate" / f"{number:03}.ome.tif" for number in range(count)]
    for number, path in enumerate(paths):
        pose = random_pose(rng, template, rng.uniform(200, SIDE - 200, 2))
        tifffile.imwrite(path, noisy(paste(terrain((SIDE, SIDE), number), detail(128), pose), number))

    def run(*images):
        arguments = ["--template", folder / "template.tif", *images, "--out", folder / "table.csv"]
        assert command([*map(str, arguments), "--overwrite", "--quiet"]) == 0

    run(*paths[:2])  # start-up
    ways = {
        "the command": lambda: run(folder / "plate"),
        "imread, then match, for each": lambda: [match(tifffile.imread(path), template) for path in paths],
        "imread all, then match_each": lambda: match_each(
            [tifffile.imread(path) for path in paths], template
        ),
    }
    times = {name: clocks(way) for name, way in ways.items()}
    print(f"{count} files of {SIDE} x {SIDE}; the command found {len(pd.read_csv(folder / 'table.csv'))}")
    for name, own in times.items():
        ratios = times["the command"] / own
        print(
            f"{name}: {own[0]:.1f} s ({own[1]:.1f} s of CPU); "
            f"the command takes {ratios[0]:.2f} ({ratios[1]:.2f}) times that"
        )


def save(folder):
    """A two-channel field of 2048 px at half an overview's pixel size, saved on the whole overview's grid."""
    scene = noisy(terrain((2048, 2048), 0), 0)
    found = match(
        scene[::2, ::2],
        np.dstack([scene, scene[::-1]]),
        channel=0,
        channel_axis=2,
        template_spacing=1,
        image_spacing=2,
    )
    with resident() as samples:
        _, seconds = timed(
            lambda: found.shifted((9e3, 2e4), (32768, 32768)).save_aligned(folder / "a.ome.tif", "image")
        )
    return f"save_aligned on 32768 x 32768: {seconds:.1f} s, {max(samples):.0f} MB for the whole process"


def import_time():
    script = "import time, napari_affine_match; print(time.process_time())"
    return min(float(subprocess.check_output([sys.executable, "-c", script])) for _ in range(5))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--count", type=int, default=200)
    count = parser.parse_args().count
    print(hardware())
    print(f"import napari_affine_match: {import_time():.2f} s of CPU, with Python's own start")
    with tempfile.TemporaryDirectory() as folder:
        compare(Path(folder), count)
        with ProcessPoolExecutor(
            1, get_context("spawn")
        ) as pool:  # so that its memory owes nothing to the rest
            print(pool.submit(save, Path(folder)).result())


if __name__ == "__main__":
    main()
