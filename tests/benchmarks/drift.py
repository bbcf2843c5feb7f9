"""Add a random walk to movies and recover it, beside pystackreg and scikit-image's phase correlation.

python tests/benchmarks/drift.py [MOVIE.tif ...]

A real movie has some drift of its own, so each method's answer for the movie as it is gets subtracted.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
import tifffile
from measuring import hardware, timed
from pystackreg import StackReg
from scipy import ndimage
from skimage import data
from skimage.registration import phase_cross_correlation

from napari_affine_match import find_drift

STEP = 2.0  # pixels a frame, on each axis
PATTERN = 0.3  # of the movie's standard deviation


def ours(stack):
    return np.array([found.matrix[:2, 2] for found in find_drift(stack)])


def stackreg(stack):
    return StackReg(StackReg.TRANSLATION).register_stack(stack, reference="previous")[:, [1, 0], 2]


def phase(stack):
    steps = [
        phase_cross_correlation(stack[k + 1], stack[k], upsample_factor=20)[0] for k in range(len(stack) - 1)
    ]
    return np.cumsum([[0, 0], *steps], 0)


def living(rng):
    """A picture of tissue that churns, each part its own way, and bleaches."""
    picture = data.immunohistochemistry()[100:356, 100:356].mean(-1)
    flow = ndimage.gaussian_filter(rng.normal(size=(2, *picture.shape)), (0, 20, 20))
    flow *= 0.3 / flow.std()
    frames = [
        ndimage.map_coordinates(picture, np.indices(picture.shape) + k * flow, mode="reflect")
        for k in range(30)
    ]
    return np.float32(rng.poisson(np.maximum(frames, 0) * 0.98 ** np.arange(30)[:, None, None]))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("movies", nargs="*", type=Path, help="grey time-lapses; by default, a made one")
    parser.add_argument("--walks", type=int, default=3)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rng, rows = np.random.default_rng(options.seed), []
    methods = {"find_drift": ours, "pystackreg": stackreg, "phase_cross_correlation": phase}
    movies = {path.stem[:20]: np.float32(tifffile.imread(path)) for path in options.movies} or {
        "made": living(rng)
    }
    for name, movie in movies.items():
        own = {label: method(movie) for label, method in methods.items()}
        for _ in range(options.walks):
            walk = np.cumsum([[0, 0], *rng.normal(0, STEP, (len(movie) - 1, 2))], 0)
            walked = np.array(
                [ndimage.shift(*each, mode="nearest") for each in zip(movie, walk, strict=True)]
            )
            pattern = rng.normal(0, PATTERN * movie.std(), movie.shape[1:]).astype(np.float32)
            for camera, stack in ("clean", walked), ("fixed pattern", walked + pattern):
                for label, method in methods.items():
                    found, seconds = timed(lambda: method(stack))  # noqa: B023
                    misses = np.hypot(*(found - own[label] - walk).T)
                    rows.append((name, camera, label, np.median(misses), misses.max(), len(stack) / seconds))
    print(hardware())
    table = pd.DataFrame(
        rows, columns=["movie", "camera", "", "median (px)", "worst (px)", "frames a second"]
    )
    walks = table.groupby(["movie", "camera", ""], sort=False)
    summary = walks.median().assign(**{"worst of all (px)": walks["worst (px)"].max()})
    print(summary.to_string(float_format="{:.3g}".format))


if __name__ == "__main__":
    main()
