"""Time match on other kinds of input: sizes, models, color, masks, crowds, and a new process."""

import os
import subprocess
import sys
import tempfile

import cv2
import numpy as np
import pandas as pd
import scenes
from fields import detail, error, matrix, noisy, paste, random_pose, terrain
from measuring import hardware, timed
from scipy import ndimage
from skimage import color, data

from napari_affine_match import match, match_all
from napari_affine_match.model.options import MODELS

SCENES = 60


def sizes():
    """Print the milliseconds for each size of image and template."""
    table = {}
    for side, templates in {
        128: [16, 64],
        512: [16, 64, 256],
        2048: [16, 64, 256, 1400],
        8192: [64, 256, 2000],
    }.items():
        image = noisy(terrain((side, side), 1), 1)
        for size in templates:
            truth = matrix(np.empty((size, size)), (side / 2 + 0.3, side / 2 - 0.6), 20, 1.05)
            template = ndimage.affine_transform(
                image, truth, output_shape=(size, size), output=float, order=1
            )
            found, seconds = timed(lambda image=image, template=template: match(image, template), 3)
            right = found is not None and error(found.matrix, truth, template) < 0.5
            table[side, size] = f"{1e3 * seconds:.0f}" if right else "missed"
    print(pd.Series(table).unstack().fillna("").rename_axis("image", columns="template (ms)"))


def models():
    image = noisy(terrain((2048, 2048), 2), 2).astype(np.float32)
    template = image[700:828, 900:1028].copy()
    times = {model: timed(lambda model=model: match(image, template, model=model), 7)[1] for model in MODELS}
    times["matchTemplate"] = timed(
        lambda: cv2.matchTemplate(image, template, cv2.TM_CCOEFF_NORMED).argmax(), 7
    )[1]
    print("128 px in 2048 x 2048 (ms):", {name: round(1e3 * seconds, 1) for name, seconds in times.items()})


def colors(rng):
    ratios = []
    for name in ["astronaut", "chelsea", "coffee", "immunohistochemistry"] * (SCENES // 4):
        image = getattr(data, name)() / 255
        truth = scenes.place(rng, color.rgb2gray(image), "clean")[1]
        template = np.dstack(
            [scenes.cut_template(plane, truth, (96, 96)) for plane in image.transpose(2, 0, 1)]
        )
        pairs = (image, template), (color.rgb2gray(image), color.rgb2gray(template))
        ratios.append(np.divide(*(timed(lambda pair=pair: match(*pair), 3)[1] for pair in pairs)))
    print(f"Color over grey: {np.exp(np.log(ratios).mean()):.2f} times the time")


def masks(rng):
    """Paste only the masked pixels of a template on another picture, and then all of them for comparison."""
    cases = list(scenes.synthetic("clean", SCENES, seed=int(rng.integers(1000))))
    for kind in ("disc", "blob", "L", "ring", "strip"):
        right, ratios = [], []
        for scene in cases:
            y, x = np.meshgrid(*(np.linspace(-1, 1, n) for n in scene.template.shape), indexing="ij")
            radius, lobes = np.hypot(y, x), 0.15 * np.sin(3 * np.arctan2(y, x))
            mask = {
                "disc": radius < 0.95,
                "blob": radius < 0.8 + lobes,
                "L": (y > 0.3) | (x < -0.3),
                "ring": abs(radius - 0.8) < 0.18,
                "strip": abs(y - x) < 0.3,
            }[kind]
            names = [
                name
                for name, image in scenes.sources().items()
                if name not in scene.name and len(image) == 512
            ]
            ground, truth = scenes.sources()[rng.choice(names)], random_pose(rng, scene.template, (256, 256))
            whole = paste(ground.copy(), scene.template, truth)
            part = np.where(
                paste(np.zeros(ground.shape), np.pad(mask[1:-1, 1:-1], 1) * 1.0, truth) > 0.5, whole, ground
            )
            found, seconds = timed(
                lambda part=part, scene=scene, mask=mask: match(part, scene.template, mask=mask)
            )
            right.append(found is not None and error(found.matrix, truth, scene.template) < 2)
            ratios.append(seconds / timed(lambda whole=whole, scene=scene: match(whole, scene.template))[1])
        print(
            f"Mask, {kind}: {np.mean(right):.0%} found, in {np.exp(np.log(ratios).mean()):.2f} times the time"
        )


def crowd(rng):
    template, image = detail(64, "camera"), terrain((2048, 2048), 3)
    centers = (rng.permutation(np.indices((15, 15)).reshape(2, -1).T)[:200] + 0.5) * 2048 / 15
    for center in centers:
        paste(image, template, random_pose(rng, template, center, (0.5, 1.45)))
    image = noisy(image, 3)
    matches, seconds = timed(lambda: match_all(image, template), 3)
    near = np.linalg.norm(matches.table[["row", "col"]].to_numpy()[:, None] - centers, axis=2) < 1
    print(f"200 instances in 2048 x 2048: {len(matches)} rows, {near.any(0).sum()} right, in {seconds:.2f} s")


def start_up():
    command = [sys.executable, "-c", "from napari_affine_match.api.matching import warm_up; warm_up()"]
    with tempfile.TemporaryDirectory() as cache:
        for when in ("first process", "later processes"):
            seconds = timed(
                lambda: subprocess.run(command, env=os.environ | {"NUMBA_CACHE_DIR": cache}, check=True)
            )[1]
            print(f"Import and first match, {when}: {seconds:.1f} s")


if __name__ == "__main__":
    print(hardware())
    start_up()
    sizes()
    models()
    for measure in colors, masks, crowd:
        measure(np.random.default_rng(0))
