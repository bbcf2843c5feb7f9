"""Finishing a pose from three rough landmarks, in another modality. The scenes are those of unlike.py.

python tests/benchmarks/landmarks.py [--pairs FOLDER]
"""

import argparse
import sys
from pathlib import Path

import numpy as np
import pandas as pd

if not __package__:  # run as a script
    sys.path.insert(0, str(Path(__file__).parents[1]))

from benchmarks.measuring import hardware, timed
from benchmarks.scenes import corner_error, is_found
from benchmarks.unlike import from_pair
from benchmarks.unlike_scenes import FAMILIES, unlike

from napari_affine_match import place, refine

CLICK = 0.045  # of the object's side: the standard deviation of a landmark on each axis


def measure(scene, rng):
    shape, angles = np.array(scene.template.shape[:2]), rng.uniform(0, 7) + np.array([0, 2.1, 4.2])
    ours = shape * (0.5 + 0.4 * np.column_stack([np.cos(angles), np.sin(angles)]))
    side = np.sqrt(shape.prod() * abs(np.linalg.det(scene.truth)))
    start = ours, ours @ scene.truth[:2, :2].T + scene.truth[:2, 2] + rng.normal(0, CLICK * side, (3, 2))
    before = place(scene.template, scene.image.shape[:2], start).matrix
    found, seconds = timed(lambda: refine(scene.image, scene.template, start))
    worse = corner_error(found.matrix, scene) > 1.5 * corner_error(before, scene)
    return 100 * is_found(before, scene), 100 * is_found(found.matrix, scene), 100 * worse, 1e3 * seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "--count", type=int, default=10, help="scenes of each family, or of each of your pairs"
    )
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--pairs", type=Path, help="a folder of your own pairs")
    options = parser.parse_args()
    rng = np.random.default_rng(options.seed)
    if options.pairs is None:
        groups = [unlike(family, options.count, options.seed) for family in FAMILIES]
    else:
        groups = [from_pair(path, options.count, rng) for path in sorted(options.pairs.rglob("*.json"))]
    rows = [measure(scene, rng) for scenes in groups for scene in scenes]
    table = pd.DataFrame(rows, columns=["right before, %", "right after, %", "worse by half, %", "ms"])
    print(hardware(), table.agg(["count", "mean", "median"]).round(1).to_string(), sep="\n")


if __name__ == "__main__":
    main()
