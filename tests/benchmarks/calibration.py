"""Check that the error bars hold the truth as often as they say, and that probability means what it says.

python tests/benchmarks/calibration.py --count 200 --seed 7
"""

import argparse
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import scenes

from napari_affine_match import Pose, match
from napari_affine_match.model.pose import PARAMETERS

BINS = (0, 0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99, 1)


def coverage(family, count, seed, folder):
    """Per cent of the objects found whose true parameter lies within 1.96 standard deviations."""
    held = []
    for scene in scenes.synthetic(family, count, seed, folder):
        found = match(scene.image, scene.template)
        if found is not None and scenes.is_found(found.matrix, scene):
            center = scene.truth[:2] @ [*(np.array(scene.template.shape) - 1) / 2, 1]
            miss = (found.pose.parameters - Pose.from_linear(scene.truth[:2, :2], center).parameters)[:6]
            miss[2] = (miss[2] + 180) % 360 - 180
            held.append(np.abs(miss) <= 1.96 * np.array(list(found.std.values())))
    return {"found": len(held), **dict(zip(PARAMETERS, 100 * np.mean(held, 0), strict=True))}


def verdicts(count, seed, folder):
    """The best candidate's probability, and whether it is the object, in as many scenes without as with."""
    present = [family for family in scenes.FAMILIES if family != "absent"]
    each = max(count // 3, 1)
    rows = []
    for family, number in {**dict.fromkeys(present, each), "absent": each * len(present)}.items():
        for scene in scenes.synthetic(family, number, seed, folder):
            found = match(scene.image, scene.template, min_probability=0)
            right = found is not None and scenes.is_found(found.matrix, scene)
            rows.append((0.0 if found is None else found.probability, right))
    return pd.DataFrame(rows, columns=["probability", "right"])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--count", type=int, default=100, help="scenes for each row of the first table")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--images", type=Path, help="a folder of your own images, in place of the bundled")
    options = parser.parse_args()
    setting = options.count, options.seed, options.images

    table = pd.DataFrame({family: coverage(family, *setting) for family in ("clean", "retaken", "noisy")}).T
    print("Per cent of 95% intervals that hold the truth")
    print(table.astype({"found": int}).round(1).to_string())

    rows = verdicts(*setting)
    groups = rows.groupby(pd.cut(rows.probability, BINS, include_lowest=True), observed=False)
    table = groups.agg(scenes=("right", "size"), said=("probability", "mean"), right=("right", "mean"))
    table.index = [f"{low:g} to {high:g}" for low, high in pairwise(BINS)]
    print("\nReliability of probability: the mean that was said, and the share that was right")
    print(table.round(3).to_string())
    print(f"Brier score: {np.mean((rows.probability - rows.right) ** 2):.4f}")
    gap = (table.scenes * (table.said - table.right).abs()).sum() / len(rows)
    print(f"Expected calibration error: {gap:.4f}")


if __name__ == "__main__":
    main()
