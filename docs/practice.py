"""Write the files that the manual's five jobs use, into the current folder.

The tissue is scikit-image's ``immunohistochemistry``, from the Center for Microscopy and Molecular Imaging.
Its fluorescent versions, and all the nuclei, are simulated.
"""

from pathlib import Path

import numpy as np
import tifffile
from scipy import ndimage
from skimage import color, data, transform

random = np.random.default_rng(0)
section = data.immunohistochemistry()
stains = np.moveaxis(color.rgb2hed(section)[..., ::2], 2, 0)  # hematoxylin and DAB
stains = ndimage.gaussian_filter(stains / np.percentile(stains, 99, (1, 2), keepdims=True), (0, 1, 1)) ** 2


def save(name: str, light: np.ndarray, axes: str, size: float, **more: object) -> None:
    """Write brightnesses of about 0 to 1 as a camera would count them, with ``size`` micrometers a pixel."""
    pixels = light if light.dtype == np.uint8 else random.poisson(400 * light.clip(0) + 20).astype(np.uint16)
    metadata = {"axes": axes, "PhysicalSizeY": size, "PhysicalSizeX": size} | more
    if "C" in axes:
        metadata["Channel"] = {"Name": ["DAPI", "GFP"]}
    Path(name).parent.mkdir(exist_ok=True)
    tifffile.imwrite(name, pixels, ome=True, metadata=metadata)


def scattered(count: int, side: int, gap: float) -> np.ndarray:
    """Return random points that lie at least ``gap`` apart, and as far from the border."""
    points = np.empty((0, 2))
    while len(points) < count:
        point = random.uniform(gap, side - gap, 2)
        if (np.hypot(*(points - point).T) > gap).all():
            points = np.vstack([points, point])
    return points


def nucleus() -> np.ndarray:
    """Return a grainy oval, in the middle of 41 x 41 pixels."""
    rows, cols = np.indices((41, 41)) - 20
    radius = np.hypot(rows / random.uniform(10, 13), cols / random.uniform(8, 10))
    grain = ndimage.gaussian_filter(random.normal(size=radius.shape), 1.3)
    return random.uniform(0.6, 1) * (1 + grain) * np.clip(6 * (1 - radius), 0, 1)


def drawn(nuclei: list[np.ndarray], places: np.ndarray, angles: np.ndarray, side: int) -> np.ndarray:
    """Return a field of nuclei, each turned by its angle in radians."""
    field = np.zeros((side, side))
    for picture, place, angle in zip(nuclei, places, angles, strict=True):
        turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        field += ndimage.affine_transform(picture, turn, 20 - turn @ place, field.shape, order=1)
    return field


# An overview, and a field of it with four times smaller pixels.
stage = {"Plane": {"PositionY": [12000.0] * 2, "PositionX": [30000.0] * 2}}
save("overview.ome.tif", transform.downscale_local_mean(stains, (1, 2, 2)), "CYX", 2.6, **stage)
field = ndimage.rotate(stains, 25, (1, 2), reshape=False)[:, 130:290, 200:400]
save("field.ome.tif", ndimage.zoom(field, (1, 2, 2)), "CYX", 0.65)

# A brightfield section, and its nuclei in fluorescence: turned, and bent by a few pixels.
save("brightfield.ome.tif", section, "YXS", 1.3)
rows, cols = np.indices((340, 340)) + 86.0
bent = [rows + 3 * np.sin(cols / 50), cols + 3 * np.cos(rows / 60)]
turned = ndimage.rotate(stains[0], -20, reshape=False)
save("fluorescence.ome.tif", ndimage.map_coordinates(turned, bent), "YX", 1.3)

# Three wells of nuclei, of which some express GFP, and a crop of one nucleus.
for well, count in ("A1", 40), ("A2", 55), ("A3", 25):
    nuclei, places, angles = (
        [nucleus() for _ in range(count)],
        scattered(count, 384, 25),
        random.random(count),
    )
    marked = [each * random.choice([0.05, 0.6]) for each in nuclei]
    light = np.array([drawn(each, places, np.pi * angles, 384) for each in (nuclei, marked)])
    save(f"plate/{well}.ome.tif", light, "CYX", 0.65)
crop = nucleus()[3:-3, 3:-3]
save("nucleus.ome.tif", np.array([crop, 0.3 * crop]), "CYX", 0.65)

# Twelve nuclei that crawl over a faint, still ground, while the stage drifts.
nuclei, places, angles = [nucleus() for _ in range(12)], scattered(12, 256, 40), np.pi * random.random(12)
speeds, drift, frames = np.zeros((12, 2)), np.zeros(2), []
for _ in range(20):
    ground = 0.25 * ndimage.shift(stains[1, :384, :384], drift, order=1)[64:320, 64:320]
    frames.append(ground + drawn(nuclei, places + drift, angles, 256))
    speeds = 0.8 * speeds + random.normal(0, 0.6, speeds.shape)
    places, angles = places + speeds, angles + random.normal(0, 0.04, 12)
    drift += random.normal((0.8, -0.5), 0.7)
save("movie.ome.tif", np.array(frames), "TYX", 0.65, TimeIncrement=60.0)
print("Wrote the practice files to", Path.cwd())
