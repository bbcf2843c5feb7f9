"""The elastic field beside scikit-image's optical flow, and the perspective model beside the affine."""

from collections import defaultdict

import numpy as np
from bent_scenes import command_line, offsets, random_field, random_linear, scene, summary, timed
from skimage.registration import optical_flow_ilk, optical_flow_tvl1

from napari_affine_match import match

SIDE = 128


def flow_error(made, affine, flow):
    """The error of optical flow from the template to the object, once the affine match has rectified that."""
    if affine is None:
        return np.inf
    shifts = flow(made.template, np.nan_to_num(affine.rectify(made.image)))
    points = np.moveaxis(np.indices(made.template.shape) + shifts, 0, -1)
    return np.linalg.norm(affine.map(points) - made.truth, axis=-1).mean()


def smooth_warps(rng, images):
    errors, ratios = defaultdict(list), []
    for image in images:
        made = scene(rng, image, random_linear(rng), random_field(rng, SIDE, 6))
        affine, affine_seconds = timed(match, made.image, made.template, min_probability=0)
        found, seconds = timed(match, made.image, made.template, deformation="elastic")
        ratios.append(seconds / affine_seconds)
        errors["elastic"].append(made.error(found))
        errors["affine"].append(made.error(affine))
        for flow in optical_flow_ilk, optical_flow_tvl1:
            errors[flow.__name__].append(flow_error(made, affine, flow))
    print("Smooth warps of up to 6 px:")
    for name, values in errors.items():
        print(f"  {name}: {summary(values)}")
    print(f"  time over the affine match's: median {np.median(ratios):.1f}, most {max(ratios):.1f}")


def no_warp(rng, images):
    added = []
    for image in images:
        made = scene(rng, image, random_linear(rng), np.zeros((2, SIDE, SIDE)))
        affine, elastic = (match(made.image, made.template, deformation=kind) for kind in (None, "elastic"))
        added.append(made.error(elastic) - made.error(affine) if affine else 0.0)
    print(f"No warp: elastic adds {np.median(added):.4f} px at the median, and {max(added):.4f} px at most")


def viewpoints(rng, images):
    errors = defaultdict(list)
    for image in images:
        linear, tilt = random_linear(rng), rng.uniform(-0.15, 0.15, 2) / SIDE
        flat = np.tensordot(linear, offsets(SIDE), 1)
        made = scene(rng, image, linear, flat / (1 + np.tensordot(tilt, offsets(SIDE), 1)) - flat)
        for model in "perspective", "affine":
            errors[model].append(made.error(match(made.image, made.template, model=model)))
    print("Depth changing by up to 15% along each side:")
    for name, values in errors.items():
        print(f"  {name}: {summary(values)}")


if __name__ == "__main__":
    rng, images = command_line(__doc__)
    for measure in smooth_warps, no_warp, viewpoints:
        measure(rng, images)
