"""Finding a template in another modality: on pairs with exact truth, or on a folder of your own pairs.

python tests/benchmarks/unlike.py --count 50 --seed 7
python tests/benchmarks/unlike.py --pairs FOLDER

The folder, or its subfolders, holds NAME_a and NAME_b as pictures, and NAME.json with either "matrix",
the 3 x 3 map from a's (row, col) to b's, or "points_a" and "points_b", landmarks in (row, col).
Templates are cut from a.
"""

import argparse
import json
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import ndimage as ndi
from scipy.interpolate import RBFInterpolator
from skimage import io

if not __package__:  # run as a script
    sys.path.insert(0, str(Path(__file__).parents[1]))

from benchmarks.measuring import hardware, timed
from benchmarks.scenes import SUFFIXES, Scene, corner_error, grey, is_found, rotation
from benchmarks.unlike_scenes import FAMILIES, unlike

from napari_affine_match import Pose, match

LATTICE = np.indices((9, 9)).reshape(2, -1).T / 8
TRIED = 10  # places for each template, of which the most detailed is taken


def mapping(facts):
    if facts.get("matrix") is None:
        return RBFInterpolator(np.array(facts["points_a"]), np.array(facts["points_b"]), smoothing=1e3)
    matrix = np.array(facts["matrix"])
    return lambda points: (
        (points @ matrix[:2, :2].T + matrix[:2, 2]) / (points @ matrix[2:, :2].T + matrix[2, 2])
    )


def from_pair(path, count, rng):
    """Templates a third as wide as a, at any angle and at scales of 0.7 to 1.4, where a has detail."""
    first, second = (
        io.imread(
            next(
                file for file in path.parent.glob(f"{path.stem}_{side}.*") if file.suffix.lower() in SUFFIXES
            )
        )
        for side in "ab"
    )
    to_second, plain = mapping(json.loads(path.read_text("utf-8"))), grey(first)
    detail, places = np.abs(ndi.gaussian_filter(plain, 1.5) - ndi.gaussian_filter(plain, 8)), []
    for _ in range(200 * TRIED * count):
        scale = np.exp(rng.uniform(np.log(0.7), np.log(1.4)))
        side = round(np.clip(min(plain.shape) / 3, 96, 256) / scale)
        linear, corner = scale * rotation(rng.uniform(0, 2 * np.pi)), rng.uniform(0, plain.shape)
        here = LATTICE * (side - 1) @ linear.T + corner
        there = to_second(here)
        if (
            min(here.min(), there.min()) >= 0
            and (here < plain.shape).all()
            and (there < second.shape[:2]).all()
        ):
            places.append((detail[tuple(here.astype(int).T)].mean(), side, linear, corner, there))
        if len(places) == TRIED * count:
            break
    for _, side, linear, corner, there in sorted(places, key=lambda place: -place[0])[:count]:
        planes = np.moveaxis(np.atleast_3d(first), -1, 0).astype(float)
        template = np.dstack(
            [ndi.affine_transform(plane, linear, corner, (side, side), mode="nearest") for plane in planes]
        )
        truth = np.linalg.lstsq(np.c_[LATTICE * (side - 1), np.ones(len(LATTICE))], there)[0].T
        yield Scene(path.stem, second, template.squeeze(), np.vstack([truth, [0, 0, 1]]))


def measure(scenes, peer=None):
    """One row for each scene. `held` is the share of its six 95% intervals that hold the truth."""
    rows = []
    for scene in scenes:
        found, seconds = timed(lambda scene=scene: match(scene.image, scene.template))
        right = is_found(found and found.matrix, scene)
        rows.append({"right": right, "wrong": found is not None and not right, "ms": 1e3 * seconds})
        if peer is not None:
            theirs = peer(*(grey(each).astype(np.float32) for each in (scene.image, scene.template)))
            rows[-1] |= {"peer": is_found(theirs, scene)}
        if right:
            center = scene.truth[:2] @ [*(np.array(scene.template.shape[:2]) - 1) / 2, 1]
            miss = (found.pose.parameters - Pose.from_linear(scene.truth[:2, :2], center).parameters)[:6]
            miss[2] = (miss[2] + 180) % 360 - 180
            deviations = np.abs(miss) / list(found.std.values())
            rows[-1] |= {
                "error": corner_error(found.matrix, scene),
                "held": np.mean(deviations <= 1.96),
                "deviations": np.median(deviations),
            }
    return pd.DataFrame(rows, columns=["right", "wrong", "error", "held", "deviations", "ms", "peer"])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "--count", type=int, default=20, help="scenes of each family, or of each of your pairs"
    )
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--images", type=Path, help="a folder of single pictures, in place of the bundled")
    parser.add_argument("--pairs", type=Path, help="a folder of your own pairs")
    parser.add_argument("--peer", choices=["sift", "asift"], help="also give this matcher's share right")
    options = parser.parse_args()
    peer = options.peer and import_module("benchmarks.peers").PEERS[options.peer]
    if options.pairs is None:
        groups = {family: unlike(family, options.count, options.seed, options.images) for family in FAMILIES}
    else:
        rng, paths = np.random.default_rng(options.seed), sorted(options.pairs.rglob("*.json"))
        groups = {str(path.relative_to(options.pairs)): from_pair(path, options.count, rng) for path in paths}
    if not groups:
        parser.error(f"{options.pairs} holds no NAME.json.")
    rows = {name: measure(scenes, peer) for name, scenes in groups.items()}
    rows["all"] = pd.concat(rows.values())
    table = {
        name: {
            "right %": 100 * each.right.mean(),
            "wrong %": 100 * each.wrong.mean(),
            "median error, px": each.error.median(),
            "held %": 100 * each.held.mean(),
            "median ms": each.ms.median(),
            "peer right %": 100 * each.peer.astype(float).mean(),
        }
        for name, each in rows.items()
    }
    print(hardware(), pd.DataFrame(table).T.dropna(axis=1, how="all").round(2).to_string(), sep="\n")


if __name__ == "__main__":
    main()
