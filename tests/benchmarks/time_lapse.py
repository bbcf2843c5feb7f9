"""Track a 96 px template through 512 x 512 frames, beside OpenCV's ECC and pystackreg's affine mode.

Also 50 objects at once, and made movies of cells that change.

python tests/benchmarks/time_lapse.py
"""

import argparse

import cells
import numpy as np
import pandas as pd
import scenes
from fields import detail, error, matrix, movie, texture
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
    print(f"50 objects cost {many(rng):.1f} times one.")
    print("Per cent of frames, for cells that change. Right is within 0.4 of a cell's size.")
    print(living(rng).to_string(float_format="{:.1f}".format))


def many(rng, count=100, side=32):
    """Return the time for 50 objects that wander on their own, over that for one of them."""
    places = 32 + 64 * np.argwhere(np.ones((8, 8)))[:50] + rng.normal(0, 0.5, (count, 50, 2)).cumsum(0)
    pictures = [texture((side, side), seed) for seed in range(50)]
    paths = [
        [matrix(picture, place) for place in path]
        for picture, path in zip(pictures, places.swapaxes(0, 1), strict=True)
    ]
    stack = movie(pictures[0], paths[0], SHAPE, others=list(zip(pictures[1:], paths[1:], strict=True)))
    corners = np.rint(places[0] - side / 2).astype(int) + 2
    cuts = {
        number: stack[0, top : top + side - 4, left : left + side - 4]
        for number, (top, left) in enumerate(corners)
    }
    found, together = timed(lambda: track(stack, cuts))
    alone = np.mean([timed(lambda: track(stack, cuts[number]))[1] for number in range(0, 50, 5)])  # noqa: B023
    assert len(found) == 50 * count
    return together / alone


def living(rng):
    """Box each cell that is whole in the first frame, and track them all at once."""
    rows = {}
    for name, count, radius in ("small", 30, 13), ("large", 16, 28):
        thickness, truth = cells.crawling(count, radius, rng, lasting=0.6)
        low, high = (np.rint(truth[:, 0, :2] + sign * 0.6 * truth[:, 0, 2:]) for sign in (-1, 1))
        whole = np.flatnonzero(((low >= 0) & (high < thickness.shape[1:])).all(1))
        for kind in cells.KINDS:
            stack, misses = cells.seen_by(kind, thickness, rng), np.full(truth.shape[:2], np.nan)
            boxes = {
                cell: stack[
                    0, *(slice(int(a), int(b) + 1) for a, b in zip(low[cell], high[cell], strict=True))
                ]
                for cell in whole
            }
            for found in track(stack, boxes):
                true = truth[int(found.label), found.frame]
                misses[int(found.label), found.frame] = np.hypot(*(found.pose.center - true[:2])) / np.sqrt(
                    true[2:].prod()
                )
            misses = misses[whole, 1:][np.isfinite(truth[whole, 1:, 0])]
            rows[name, kind] = 100 * np.mean(misses < 0.4), 100 * np.mean(misses >= 0.4)
    return pd.DataFrame(rows, ["right", "wrong"]).T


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
