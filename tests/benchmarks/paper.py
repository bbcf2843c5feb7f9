"""Reproduce the paper's Figure 1, Figure 2 and Table 1 on a bundled photograph of a face.

Prints the table, and draws the figures into docs/images.
"""

from pathlib import Path

import numpy as np
from bent_scenes import NOISE, TABLE_1, Scene, offsets, photograph, wave_field
from matplotlib.figure import Figure
from scipy import ndimage

from napari_affine_match import Prior, Wave, match
from napari_affine_match.model.priors import wald

FOLDER = Path(__file__).parents[2] / "docs" / "images"
SIDE = 100
DATA_WEIGHT = 100  # of the normalized error against the prior, which the paper does not state
FACE = np.array([118.0, 224.0])
WAVE = Wave((1.96, 1.96), (0.0327, 0.0327), (12, -17))
ACTUAL = [30.47, 0, 0, 1.3077, 1.1923, 27, 1.96, 0.0327]
PUBLISHED = [29.7046, 2, 1, 1.3125, 1.2719, 24.6776, 0.0032, 0.0069]
ROWS = ["Rotation (degrees)", "Miss in x (px)", "Miss in y (px)", "Scale x", "Scale y", "Shear (degrees)"]
ROWS += ["Amplitude (px)", "Wavenumber"]


def sampled(image, linear, field=0.0):
    points = np.tensordot(linear, offsets(SIDE), 1) + field + FACE[:, None, None]
    return ndimage.map_coordinates(image, points, order=3), points


def figure_1(image, noisy):
    """Vary both scales, with the error summed over the template's footprint in the image, as in (8)."""
    template, scales = sampled(image, np.eye(2))[0], np.linspace(0.05, 2, 40)
    error = np.array(
        [
            [y * x * np.mean((sampled(noisy, np.diag([y, x]))[0] - template) ** 2) for x in scales]
            for y in scales
        ]
    )
    along = np.array([wald(scale, Prior().scale_precision)[0] for scale in scales])
    prior = along[:, None] + along
    figure = Figure((12, 3.1), layout="constrained")
    first, *others = figure.subplots(1, 4)
    show(
        first,
        image,
        "Image and template",
        np.pad(FACE + SIDE / 2 * np.array([[-1, -1], [-1, 1], [1, 1], [1, -1]]), [(0, 1), (0, 0)], "wrap"),
    )
    posterior = DATA_WEIGHT * error / error.max() + prior
    surfaces = {
        "Squared error (log)": np.log10(error / error.max()),
        "Wald prior": np.exp(-prior),
        "Negative log posterior (log)": np.log10(posterior - posterior.min() + 1),
    }
    for axes, (title, surface) in zip(others, surfaces.items(), strict=True):
        figure.colorbar(axes.contourf(scales, scales, surface, 16), ax=axes, shrink=0.7)
        axes.plot(1, 1, "r+", markersize=10)
        axes.set(title=title, xlabel="scale x", ylabel="scale y", aspect=1)
    figure.savefig(FOLDER / "figure-1.png", dpi=80)


def show(axes, picture, title, outline=None):
    axes.imshow(picture, cmap="gray", vmin=0, vmax=1)
    if outline is not None:
        axes.plot(*outline.T[::-1], color="orange", linewidth=1)
    axes.set(title=title, xticks=[], yticks=[])


def figure_2(made, found):
    figure = Figure((9.6, 3.3), layout="constrained")
    first, *others = figure.subplots(1, 3)
    show(first, made.template, "Template")
    for axes, (method, each) in zip(others, found.items(), strict=True):
        overlay = each.warp()
        show(
            axes,
            np.where(np.isnan(overlay), made.image, overlay),
            f'method="{method}"',
            np.vstack([each.outline(), each.outline()[:1]]),
        )
    figure.savefig(FOLDER / "figure-2.png", dpi=80)


def column(found):
    paper, wave = found.pose.to_paper(), found.pose.deformation or Wave((0, 0), (0, 0))
    miss = np.abs(paper.translation - FACE[::-1])
    return [
        paper.rotation,
        *miss,
        *paper.scale,
        paper.shear,
        np.mean(wave.amplitude),
        np.mean(wave.wavenumber),
    ]


def table_1(made, found):
    print('| | Actual | Published | `"simplex"` | Default |\n|---|---|---|---|---|')
    for name, *values in zip(ROWS, ACTUAL, PUBLISHED, *map(column, found.values()), strict=True):
        print(f"| {name} | " + " | ".join(f"{round(value, 4):g}" for value in values) + " |")
    print(
        "| Mean error of the map (px) | | | "
        + " | ".join(f"{made.error(each):.3f}" for each in found.values())
        + " |"
    )


if __name__ == "__main__":
    rng, image = np.random.default_rng(0), photograph("astronaut")[:300, :400]
    template, truth = sampled(image, TABLE_1.linear, wave_field(WAVE, SIDE))
    noisy, template = (each + rng.normal(0, NOISE, each.shape) for each in (image, template))
    made = Scene(noisy, template, np.moveaxis(truth, 0, -1))
    found = {
        method: match(noisy, template, deformation="wave", method=method, min_probability=0)
        for method in ("simplex", "pyramid")
    }
    figure_1(image, noisy)
    figure_2(made, found)
    table_1(made, found)
