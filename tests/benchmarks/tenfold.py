"""Measure what ten times the pixels, the frames or the instances cost in time and memory.

python tests/benchmarks/tenfold.py
"""

from functools import partial
from itertools import islice, product

import dask.array as da
import numpy as np
import pandas as pd
from fields import detail, matrix, movie, noisy, paste, random_pose, terrain
from measuring import allocated, hardware, timed

from napari_affine_match import match, match_all, match_each, track


def pixels(side, times):
    side, template = round(side * times**0.5), detail(128)
    image = noisy(paste(terrain((side, side), 0), template, matrix(template, (400, 700), 50, 1.2)), 0)
    return lambda: int(match(image, template) is not None), 1


def frames(function, count, times):
    """A lazy stack, which plays one loop of 20 frames again and again."""
    template, turns = detail(96), np.linspace(0, 2 * np.pi, 20, endpoint=False)
    poses = [matrix(template, 256 + 20 * np.array([np.sin(t), np.cos(t)]), 20 * np.sin(t)) for t in turns]
    loop = movie(template, poses, (512, 512))
    stack = da.map_blocks(
        lambda block_id: loop[[block_id[0] % 20]],
        chunks=((1,) * count * times, (512,), (512,)),
        meta=loop[:0],
    )
    return lambda: len(function(stack, template)), count * times


def instances(count, side, times):
    """With ``side`` None, the image grows with the instances."""
    rng, template, count = np.random.default_rng(0), detail(64), count * times
    side = side or 128 * int(np.ceil(count**0.5))
    image = terrain((side, side), 0)
    for center in islice(rng.permutation(list(product(range(64, side, 128), repeat=2))), count):
        paste(image, template, random_pose(rng, template, center, (0.7, 1.35)))
    image = noisy(image, 0)
    return lambda: len(match_all(image, template)), count


CASES = {
    "match, from 1296 x 1296": partial(pixels, 1296),
    "match, from 2592 x 2592": partial(pixels, 2592),
    "match, from 5184 x 5184": partial(pixels, 5184),
    "track, from 100 frames": partial(frames, track, 100),
    "match_each, from 40 frames": partial(frames, match_each, 40),
    "match_all, from 20 in 2048 x 2048": partial(instances, 20, 2048),
    "match_all, from 100, as dense": partial(instances, 100, None),
}


def main():
    rows = {}
    for name, make in CASES.items():
        row = rows[name] = {}
        for times in (1, 10):
            search, expected = make(times)
            memory = allocated(search)
            found, seconds = timed(search, 3)
            row |= {f"found x{times}": f"{found}/{expected}", f"s x{times}": seconds, f"MB x{times}": memory}
        row["time ratio"] = row["s x10"] / row["s x1"]
    print(hardware())
    print("MB is the most that the call holds at once, beyond its input.")
    print(pd.DataFrame.from_dict(rows, orient="index").to_string(float_format="{:.3g}".format))


if __name__ == "__main__":
    main()
