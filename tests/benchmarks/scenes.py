"""Matching problems with known answers, made from real images without the package's code.

All coordinates are (row, column) with pixel centres on integers. A truth is the 3 x 3 matrix
that takes a template pixel to its place in the image.
"""

from __future__ import annotations

import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from scipy import ndimage as ndi
from skimage import color, data, io, transform

BUNDLED = (
    "astronaut",
    "camera",
    "chelsea",
    "coffee",
    "coins",
    "gravel",
    "hubble_deep_field",
    "immunohistochemistry",
    "retina",
)
FAMILIES = (
    "clean",
    "retaken",
    "noisy",
    "lighting",
    "blurred",
    "occluded",
    "small",
    "elongated",
    "cut",
    "absent",
)
SIDE = 512
SUFFIXES = (".bmp", ".jpeg", ".jpg", ".png", ".tif", ".tiff")


@dataclass(frozen=True)
class Scene:
    name: str
    image: np.ndarray
    template: np.ndarray
    truth: np.ndarray | None  # None: the template is not in the image


def corners(matrix: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    h, w = shape[0] - 1, shape[1] - 1
    points = np.array([[0, 0, 1], [0, w, 1], [h, w, 1], [h, 0, 1]], float) @ matrix.T
    return points[:, :2] / points[:, 2:]


def corner_error(matrix: np.ndarray, scene: Scene) -> float:
    """Mean distance in image pixels between the four found and the four true corners."""
    shape = scene.template.shape
    return float(np.linalg.norm(corners(matrix, shape) - corners(scene.truth, shape), axis=1).mean())


def is_found(matrix: np.ndarray | None, scene: Scene) -> bool:
    """Right means corners within 5% of the object's diagonal, or no match where there is none."""
    if matrix is None or scene.truth is None:
        return matrix is None and scene.truth is None
    a, b, c, d = corners(scene.truth, scene.template.shape)
    return corner_error(matrix, scene) <= 0.025 * (np.linalg.norm(a - c) + np.linalg.norm(b - d))


def grey(image: np.ndarray) -> np.ndarray:
    image = color.rgb2gray(image[..., :3]) if image.ndim == 3 else image.astype(float)
    low, high = np.percentile(image, [0.1, 99.9])
    return np.clip((image - low) / (high - low or 1), 0, 1)


@cache
def sources(folder: Path | None = None) -> dict[str, np.ndarray]:
    """Grey images of at most SIDE x SIDE: a folder's, or those bundled with scikit-image."""
    if folder is None:
        raw = {name: getattr(data, name)() for name in BUNDLED}
    else:
        raw = {p.name: io.imread(p) for p in sorted(folder.glob("*")) if p.suffix.lower() in SUFFIXES}
    if len(raw) < 2:
        raise SystemExit(f"{folder} must hold at least two images ({', '.join(SUFFIXES)}).")
    images = {}
    for name, original in raw.items():
        if original.ndim != 2 and original.shape[2:] not in ((3,), (4,)):
            raise SystemExit(f"{name} has shape {original.shape}, but must be one grey or RGB plane.")
        image = grey(original)
        if min(image.shape) >= 2 * SIDE:
            image = transform.downscale_local_mean(image, 2)
        top, left = (max(0, (n - SIDE) // 2) for n in image.shape)
        images[name] = image[top : top + SIDE, left : left + SIDE]
    return images


def rotation(angle: float) -> np.ndarray:
    return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])


def random_linear(rng: np.random.Generator) -> np.ndarray:
    """Any rotation, both principal scales in 0.5 to 2, their ratio at most 1.8, on any axes."""
    while True:
        scales = np.exp(rng.uniform(np.log(0.5), np.log(2), 2))
        if scales.max() / scales.min() <= 1.8:
            return rotation(rng.uniform(0, 2 * np.pi)) @ np.diag(scales) @ rotation(rng.uniform(0, np.pi))


def cut_template(image: np.ndarray, matrix: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """Each template pixel is the mean of 3 x 3 cubic-spline samples, as a sensor would integrate."""
    fine = matrix @ np.array([[1 / 3, 0, -1 / 3], [0, 1 / 3, -1 / 3], [0, 0, 1]])
    samples = ndi.affine_transform(image, fine, output_shape=(3 * shape[0], 3 * shape[1]), mode="nearest")
    return transform.downscale_local_mean(samples, 3)


def is_well_posed(template: np.ndarray, least_contrast: float = 0.05) -> bool:
    """Flat patches, lone edges and lone round blobs do not determine six parameters."""
    if template.std() < least_contrast:
        return False
    smooth = ndi.gaussian_filter(template, max(1.0, min(template.shape) / 48))
    y, x = np.meshgrid(*(np.linspace(-1, 1, n) for n in template.shape), indexing="ij")
    jacobian = np.stack([g * c for g in np.gradient(smooth) for c in (y, x, 1)], -1).reshape(-1, 6)
    information = np.linalg.eigvalsh(jacobian.T @ jacobian)
    return bool(information[0] > 0.03 * information[-1])


def place(rng: np.random.Generator, image: np.ndarray, family: str) -> tuple[np.ndarray, np.ndarray] | None:
    for _ in range(400):
        if family == "small":
            shape = tuple(rng.integers(28, 41, 2))
        elif family == "elongated":
            shape = tuple(rng.permutation([rng.integers(40, 57), rng.integers(130, 181)]))
        else:
            side = rng.integers(64, 145)
            shape = (side, int(side * rng.uniform(0.8, 1.25)))
        linear, matrix = random_linear(rng), np.eye(3)
        matrix[:2, :2] = linear
        matrix[:2, 2] = rng.uniform(0, image.shape) - linear @ (np.array(shape) - 1) / 2
        box = corners(matrix, shape)
        if box.min() < 2 or (box > np.array(image.shape) - 3).any():
            continue
        if np.sqrt(np.linalg.det(linear)) * min(shape) < 16:
            continue
        if is_well_posed(ndi.affine_transform(image, matrix, output_shape=shape, order=1)):
            return cut_template(image, matrix, shape), matrix
    return None


def degrade(rng, family, image, other, template, matrix) -> tuple[np.ndarray, np.ndarray | None]:
    """Return the image as this family damages it, and the truth in its frame."""
    pixels = np.indices(image.shape).reshape(2, -1)
    inside = (np.linalg.inv(matrix) @ np.vstack([pixels, np.ones(pixels.shape[1])]))[:2].T
    inside = (inside / (np.array(template.shape) - 1) * 2 - 1).reshape(*image.shape, 2)
    covered = np.abs(inside).max(-1) <= 1
    angle = rng.uniform(0, 2 * np.pi)
    along = inside @ [np.cos(angle), np.sin(angle)]
    if family == "noisy":  # noise as strong as the object's own contrast
        image = image + rng.normal(0, template.std(), image.shape)
    elif family == "lighting":  # gamma, gain, offset and shading
        y, x = np.meshgrid(*(np.linspace(-1, 1, n) for n in image.shape), indexing="ij")
        ramp = y * np.cos(angle) + x * np.sin(angle)
        image = image ** np.exp(rng.uniform(-0.5, 0.5)) * np.exp(0.6 * ramp) * rng.uniform(
            0.4, 0.8
        ) + 0.15 * (2 - ramp)
    elif family == "blurred":
        image = ndi.gaussian_filter(image, rng.uniform(1.5, 3))
    elif family == "occluded":  # 30% of the object lies under another picture
        hidden = (along > np.quantile(along[covered], 0.7)) & (np.abs(inside).max(-1) < 1.3)
        image = np.where(hidden, transform.resize(other, image.shape), image)
    elif family == "cut":  # 25% of the object lies beyond the image's edge
        axis = int(rng.integers(2))
        where = np.indices(image.shape)[axis][covered]
        if where.mean() > image.shape[axis] / 2:
            image = image.take(np.arange(int(np.quantile(where, 0.75))), axis)
        else:
            start = int(np.quantile(where, 0.25))
            image, matrix = image.take(np.arange(start, image.shape[axis]), axis), matrix.copy()
            matrix[axis, 2] -= start
    elif family == "absent":  # the same kind of content, without the object
        return np.where(np.abs(inside).max(-1) < 1.2, transform.resize(other, image.shape), image), None
    return image, matrix


def synthetic(family: str, count: int, seed: int = 0, folder: Path | None = None) -> Iterator[Scene]:
    images = sources(folder)
    names = list(images)
    rng = np.random.default_rng([seed, zlib.crc32(family.encode())])
    made = tried = 0
    while made < count:
        if (tried := tried + 1) > 50 * (made + 1):
            raise SystemExit("These images are too small or too plain to cut templates from.")
        name, other = rng.choice(names, 2, replace=False)
        # Two exposures share no sensor noise: smooth the source's away, and give each its own.
        source = ndi.gaussian_filter(images[name], 1.2) if family == "retaken" else images[name]
        if (placed := place(rng, source, family)) is None:
            continue
        template, matrix = placed
        image, truth = degrade(rng, family, source, images[other], template, matrix)
        noise = 0.3 * template.std() if family == "retaken" else 0.01
        image, template = (a + rng.normal(0, noise, a.shape) for a in (image, template))
        yield Scene(f"{family}-{made}-{name}", image.astype(np.float32), template.astype(np.float32), truth)
        made += 1


def oxford(count: int, seed: int, folder: Path) -> Iterator[Scene]:
    """Squares of a sequence's first photograph, sought in a later one; the truth is its homography.

    Each folder within ``folder`` holds img1.png to img6.png, and H1to2.txt to H1to6.txt.
    """
    rng = np.random.default_rng(seed)
    sequences = sorted(p for p in folder.iterdir() if p.is_dir())
    swap = np.eye(3)[[1, 0, 2]]
    made = 0
    while made < count:
        sequence, later = sequences[made % len(sequences)], int(rng.integers(2, 7))
        first, image = (grey(io.imread(sequence / f"img{n}.png")) for n in (1, later))
        homography = swap @ np.loadtxt(sequence / f"H1to{later}.txt") @ swap
        for _ in range(20):
            side = int(rng.integers(80, 161))
            top, left = (int(rng.integers(n - side)) for n in first.shape)
            template = first[top : top + side, left : left + side]
            truth = homography @ np.array([[1, 0, top], [0, 1, left], [0, 0, 1]])
            box = corners(truth, template.shape)
            scales = np.linalg.svd(np.stack([box[3] - box[0], box[1] - box[0]]) / side, compute_uv=False)
            in_range = scales[1] >= 0.5 and scales[0] <= min(2, 1.8 * scales[1])
            if in_range and box.min() > 0 and (box < image.shape).all() and is_well_posed(template):
                name = f"oxford-{made}-{sequence.name}{later}"
                yield Scene(name, image.astype(np.float32), template.astype(np.float32), truth)
                made += 1
                break
