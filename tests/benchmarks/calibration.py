"""Check that the error bars hold the truth as often as they say, and that probability means what it says.

python tests/benchmarks/calibration.py --count 200 --seed 7
"""

import argparse
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import scenes

from napari_affine_match import Pose, match, match_all
from napari_affine_match.model.pose import PARAMETERS

sys.path.append(str(Path(__file__).resolve().parents[1]))
from made_scenes import lay
from training.regression import reliability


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


def drowned(rng, image, template):
    """Add noise of up to four times the template's contrast, so that many answers are doubtful."""
    return image + rng.normal(0, rng.uniform(1, 4) * template.std(), image.shape)


def best_answers(count, seed, folder):
    """Yield the probability of `match`'s best candidate, and whether it is the object."""
    rng = np.random.default_rng(seed)
    for family, number in {"small": 2 * count, "occluded": count, "absent": count}.items():
        for scene in scenes.synthetic(family, number, seed, folder):
            found = match(drowned(rng, scene.image, scene.template), scene.template, min_probability=0)
            if found is not None:
                yield found.probability, scenes.is_found(found.matrix, scene)


def all_answers(count, seed, folder):
    """Yield the probability of each row of `match_all`, and whether it is one of up to nine copies."""
    rng, pictures = np.random.default_rng(seed), list(scenes.sources(folder).values())
    for scene in scenes.synthetic("small", count, seed + 1, folder):
        image = np.pad(pictures[rng.integers(len(pictures))], (0, 300), "symmetric")[:300, :300]
        centers = 50 + 100 * np.indices((3, 3)).reshape(2, -1).T + rng.uniform(-15, 15, (9, 2))
        centers = rng.permutation(centers)[: rng.choice([0, 3, 9])]
        for center in centers:
            pose = Pose(tuple(center), rng.uniform(-180, 180), tuple(rng.uniform(0.85, 1.2, 2)))
            image = lay(image, scene.template, pose)
        for found in match_all(drowned(rng, image, scene.template), scene.template, min_probability=0.01):
            yield found.probability, np.hypot(*(centers - found.pose.center).T).min(initial=np.inf) < 5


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

    for name, answers in ("match", best_answers), ("match_all", all_answers):
        print(f"\nThe probability that {name} gave on hard scenes, and the share that was right")
        print(reliability(*np.transpose(list(answers(*setting)))).to_string())


if __name__ == "__main__":
    main()
