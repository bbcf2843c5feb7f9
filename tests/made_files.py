"""A calibrated overview and a finer field of view in it, as a microscope would save them."""

import numpy as np
import tifffile
from made_matches import texture
from scipy import ndimage

from napari_affine_match.model import rotation_matrix

NAMES = ["DAPI", "GFP"]
STAGE = (1200.0, -340.0)
"""Where the overview's first pixel lies, in micrometers."""
CENTER = (70.3, 95.6)
"""Where the field's center lies, in the overview's pixels."""
OVERVIEW = np.stack([300 + 3000 * texture((160, 200), seed, 2.0) for seed in (1, 2)]).astype(np.uint16)
_LINEAR = rotation_matrix(25) / 4
FIELD = (
    np.stack(
        [
            ndimage.affine_transform(channel * 1.0, _LINEAR, CENTER - _LINEAR @ (119.5, 139.5), (240, 280))
            for channel in OVERVIEW
        ]
    )
    .round()
    .astype(np.uint16)
)


def write_ome(path, pixels, size, axes="CYX", unit="µm", position=None, names=NAMES, **arguments):
    metadata = {"axes": axes, **({"Channel": {"Name": names}} if "C" in axes else {})}
    for axis, at in zip("YX", position or (None, None), strict=True):
        metadata |= {f"PhysicalSize{axis}": size, f"PhysicalSize{axis}Unit": unit}
        if position:
            planes = pixels.size // np.prod(pixels.shape[-2:])
            place = {f"Position{axis}": [at / 1000] * planes, f"Position{axis}Unit": ["mm"] * planes}
            metadata["Plane"] = metadata.get("Plane", {}) | place
    tifffile.imwrite(path, pixels, ome=True, photometric="minisblack", metadata=metadata, **arguments)
    return path


def write_imagej(path, pixels, size, axes="CYX", unit="um", **metadata):
    metadata |= {"axes": axes, "unit": unit}
    tifffile.imwrite(path, pixels, imagej=True, resolution=(1 / size, 1 / size), metadata=metadata)
    return path


def microscope_pair(folder):
    """The overview has pixels of 0.8 µm, and the field of 200 nm."""
    overview = write_ome(folder / "overview.ome.tif", OVERVIEW, 0.8, position=STAGE)
    return overview, write_imagej(folder / "field.tif", FIELD, 200, unit="nm", Labels=NAMES)


def write_plate(folder, count=4):
    """Return the paths of overviews in which the field lies 5 px further right each time, and the field's."""
    (folder / "plate").mkdir()
    wells = [np.roll(OVERVIEW, 5 * number, 2) for number in range(count)]
    paths = [
        write_ome(folder / "plate" / f"{number}.ome.tif", well, 0.8) for number, well in enumerate(wells)
    ]
    return paths, microscope_pair(folder)[1]
