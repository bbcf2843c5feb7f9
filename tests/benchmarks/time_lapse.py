"""Track a 96 px template through 512 x 512 frames, beside OpenCV's ECC and pystackreg's affine mode.

python tests/benchmarks/time_lapse.py
"""

import argparse

import numpy as np
import pandas as pd
import scenes
from fields import detail, error, matrix, movie
from measuring import hardware, timed
from peers import SWAP, as_rows_columns, polish
from pystackreg import StackReg
from scipy import ndimage

from napari_affine_match import match, track

SHAPE, SIDE, GAP = (512, 512), 96, 10


def path(template, count, rng):
    """It wanders, turns once round, and grows by half."""
    time, phase = np.linspace(0, 1, count), rng.uniform(0, 2 * np.pi)
    centers = 256 + 110 * np.column_stack([np.sin(4 * time + phase), np.cos(3 * time + phase)])
    centers += rng.normal(0, 0.5, centers.shape)
    return [
        matrix(template, center, 360 * t, 0.9 + 0.45 * t) for center, t in zip(centers, time, strict=True)
    ]


def ours(stack, template, _):
    found = {each.frame: each.matrix for each in track(stack, template)}
    return [found.get(frame) for frame in range(len(stack))]


def ecc(stack, template, pose):
    """Each frame starts from the last pose, in a crop round it."""
    poses = []
    for frame in stack:
        pose = as_rows_columns(polish(frame, template, (SWAP @ pose @ SWAP)[:2])[1])
        poses.append(pose)
    return poses


def stackreg(stack, template, pose):
    """It aligns whole images of one size, so it gets each frame cut out through the last pose."""
    poses, register = [], StackReg(StackReg.AFFINE).register
    for frame in stack:
        patch = ndimage.affine_transform(frame, pose, output_shape=template.shape, order=1)
        # It has no model of gain, so bleaching is taken out for it.
        pose = pose @ SWAP @ register(template, (patch - patch.mean()) / (patch.std() or 1)) @ SWAP
        poses.append(pose)
    return poses


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--frames", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rng, count, rows, gaps = np.random.default_rng(options.seed), options.frames, [], []
    for name in rng.choice(scenes.BUNDLED, 5, replace=False):
        template, seed = detail(SIDE, name), int(rng.integers(10**6))
        poses = path(template, count, rng)
        stack = movie(template, poses, SHAPE, gains=np.geomspace(1, 0.3, count), seed=seed)
        track(stack[:2], template)
        for label, tracker in {"track": ours, "ECC": ecc, "pystackreg": stackreg}.items():
            found, seconds = timed(lambda: tracker(stack, template, poses[0]))  # noqa: B023
            misses = [
                np.inf if a is None else error(a, b, template) for a, b in zip(found, poses, strict=True)
            ]
            rows.append((label, count / seconds, np.median(misses), 100 * np.mean(np.less(misses, 1))))
        gaps.append(vanishing(template, poses, seed))

    print(hardware())
    print("Median of 5 movies that turn, grow and bleach. Only the peers are given the first pose.")
    table = pd.DataFrame(rows, columns=["", "frames a second", "median error (px)", "% within 1 px"])
    print(table.groupby("", sort=False).median().to_string(float_format="{:.3g}".format))
    exact, ratios = np.transpose(gaps)
    print(f"Gone for {GAP} frames and back elsewhere: exactly those are missing in {exact.sum():.0f} of 5.")
    print(f"A missing frame costs {np.median(ratios):.2f} of a match on it (at most {ratios.max():.2f}).")


def vanishing(template, poses, seed):
    """Return whether just the frames without the object are missing, and their cost over match's."""
    half_turn = np.array([[-1, 0, SHAPE[0]], [0, -1, SHAPE[1]], [0, 0, 1]])
    stack = movie(template, [*poses[:5], *[None] * GAP, *(half_turn @ poses[5:10])], SHAPE, seed=seed)
    matches, whole = timed(lambda: track(stack, template), 5)
    _, in_view = timed(lambda: track(np.delete(stack, np.s_[5 : 5 + GAP], 0), template), 5)
    _, alone = timed(lambda: [match(frame, template) for frame in stack[5 : 5 + GAP]], 5)
    return [found.frame for found in matches] == [*range(5), *range(5 + GAP, 10 + GAP)], (
        whole - in_view
    ) / alone


if __name__ == "__main__":
    main()
