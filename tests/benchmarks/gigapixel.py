"""Find a 256 px template in a 32768 x 32768 uint16 Zarr array, which takes 2 GB of disk until the end.

python tests/benchmarks/gigapixel.py
"""

import argparse
import tempfile
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import zarr
from fields import detail, error, noisy, paste, random_pose, terrain
from measuring import hardware, resident, timed

from napari_affine_match import match

BLOCK = 4096


def write(path, side, template, seed):
    """Write the image a block at a time, and return the object's pose."""
    rng = np.random.default_rng(seed)
    array = zarr.create_array(path, shape=(side, side), chunks=(1024, 1024), dtype=np.uint16)
    for top, left in product(range(0, side, BLOCK), repeat=2):
        block = terrain((min(BLOCK, side - top), min(BLOCK, side - left)), [seed, top, left])
        array[top : top + BLOCK, left : left + BLOCK] = noisy(block, [top, left])
    corner = rng.integers(0, side - 1024, 2)
    pose, place = random_pose(rng, template, np.full(2, 512)), tuple(slice(at, at + 1024) for at in corner)
    array[place] = noisy(paste(terrain((1024, 1024), seed), template, pose), seed)
    pose[:2, 2] += corner
    return pose


def search(path, template):
    with resident() as samples:
        found, seconds = timed(lambda: match(zarr.open_array(path, mode="r"), template))
    return None if found is None else found.matrix, seconds, max(samples)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--side", type=int, default=32768)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    template = detail(256)
    match(template, template[64:128, 64:128])  # so that Numba's cache is filled
    print(hardware())
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "image.zarr"
        pose = write(path, options.side, template, options.seed)
        for label, sought in {"present": template, "absent": detail(256, "gravel")}.items():
            # A new process, so that its memory owes nothing to the writing.
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                found, seconds, memory = pool.submit(search, path, sought).result()
            answer = "no match" if found is None else f"corner error {error(found, pose, template):.3f} px"
            print(f"{label}: {answer}, {seconds:.1f} s, {memory:.0f} MB for the whole process")


if __name__ == "__main__":
    main()
