"""What a learned template gains over one example: a cleaner mean, and fewer errors on a class that varies."""

import math

import numpy as np
from bent_scenes import command_line, in_clutter, resampled, timed
from skimage import data

from napari_affine_match import Pose, learn_template, match

SIDE, EXAMPLES, NOISE = 64, 20, 0.1
TRAINING, SINGLES = 40, 3


def noisy_examples(rng, images):
    ratios, times = [], []
    for image in images[:14]:
        centers = rng.uniform(SIDE, np.subtract(image.shape, SIDE), (10, 2))
        center = max(centers, key=lambda each: resampled(image, np.eye(2), each, (SIDE, SIDE), order=0).std())
        turns = rng.uniform(-180, 180, EXAMPLES)
        clean = [
            resampled(image, Pose(rotation=turn).linear, center + rng.uniform(-2, 2, 2), (SIDE, SIDE))
            for turn in turns
        ]
        learned, seconds = timed(learn_template, [each + rng.normal(0, NOISE, each.shape) for each in clean])
        found = match(image, learned.mean, mask=learned.mask)
        error = (
            np.inf
            if found is None
            else np.sqrt(np.mean((found.rectify(image) - learned.mean)[learned.mask] ** 2))
        )
        ratios.append(error / NOISE)
        times.append(seconds)
    print(f"{EXAMPLES} noisy, turned examples of {len(ratios)} objects, in {np.median(times):.1f} s:")
    print(f"  the mean's error over one example's: median {np.median(ratios):.2f}, most {max(ratios):.2f}")


def errors(template, present, absent):
    """Count the faces that were missed or misplaced, and the scenes without one that had a match."""
    missed = 0
    for scene, pose in present:
        found = match(scene, template)
        missed += found is None or math.dist(found.pose.center, pose.center) > 6
    return missed, sum(match(scene, template) is not None for scene, _ in absent)


def faces(rng, images):
    pictures = data.lfw_subset()
    faces, others = rng.permutation(pictures[:100]), rng.permutation(pictures[100:])
    present = [in_clutter(rng, *pair) for pair in zip(images, faces[TRAINING:], strict=False)]
    absent = [in_clutter(rng, *pair) for pair in zip(images, others, strict=False)]
    singles = sorted((errors(face, present, absent) for face in faces[:SINGLES]), key=sum)
    print(f"(missed, false) among {len(present)} faces and {len(absent)} non-faces in clutter:")
    print(
        f"  learned from {TRAINING} other faces: {errors(learn_template(faces[:TRAINING]), present, absent)}"
    )
    print(f"  the median of {SINGLES} single faces: {singles[SINGLES // 2]}")


if __name__ == "__main__":
    rng, images = command_line(__doc__)
    for measure in noisy_examples, faces:
        measure(rng, images)
