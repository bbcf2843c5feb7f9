"""Fields of many objects whose places and areas are known."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage


class Field(NamedTuple):
    image: np.ndarray
    centers: np.ndarray
    areas: np.ndarray
    kinds: np.ndarray

    def crop(self, index, half=17, shift=(0, 0)):
        top, left = np.rint(self.centers[index] + shift - half).astype(int)
        return self.image[top : top + 2 * half + 1, left : left + 2 * half + 1]

    def nearest(self, matches):
        """Each match's object. It must lie within 4 px, and none may be listed twice."""
        distances = np.linalg.norm(matches.table[["row", "col"]].to_numpy()[:, None] - self.centers, axis=2)
        assert (distances.min(1) < 4).all()
        assert len(set(distances.argmin(1))) == len(matches)
        return distances.argmin(1)


SHAPES = {"cell": (11, 9, 0), "ring": (11, 10, 0.8), "rod": (15, 4.5, 0)}
"""Half length, half width, and how hollow each is."""


def field(kinds=("cell",), side=6, seed=0, pitch=42):
    """Grainy ovals of many sizes, angles and brightnesses, near a lattice, on a shaded ground."""
    rng, size = np.random.default_rng(seed), (side + 1) * pitch
    centers = pitch * (1 + np.indices((side, side)).reshape(2, -1).T) + rng.uniform(-5, 5, (side**2, 2))
    names, (rows, cols) = np.resize(kinds, side**2), np.indices((size, size))
    grain = ndimage.gaussian_filter(rng.normal(size=(size, size)), 1.5)
    image, areas = np.zeros((size, size)), []
    for (row, col), name in zip(centers, names, strict=True):
        long, short, hollow = SHAPES[name]
        long, short = np.multiply((long, short), rng.uniform(0.85, 1.15))
        z = (rows - row + 1j * (cols - col)) * np.exp(1j * rng.uniform(0, np.pi))
        distance = np.hypot(z.real / long, z.imag / short)
        image += (distance < 1) * (1 - hollow * (distance < 0.6)) * rng.uniform(0.7, 1.3) * (1 + grain)
        areas.append(np.pi * long * short)
    image = ndimage.gaussian_filter(image, 0.8) + 0.3 * cols / size + rng.normal(0, 0.03, image.shape)
    return Field(image, centers, np.array(areas), names)
