"""Find a 128 px template in 4096 x 4096 images, beside SIFT.

python tests/benchmarks/big_image.py
"""

import argparse

import numpy as np
import pandas as pd
import scenes
from compare import measure, ours, summary
from fields import detail, noisy, paste, random_pose, terrain
from measuring import hardware
from peers import sift

SIDE = 4096


def made(count, seed):
    rng = np.random.default_rng(seed)
    for index, name in enumerate(np.resize(rng.permutation(scenes.BUNDLED), count)):
        template = detail(128, str(name))
        pose = random_pose(rng, template, rng.uniform(200, SIDE - 200, 2))
        image = noisy(paste(terrain((SIDE, SIDE), [seed, index]), template, pose), index)
        yield scenes.Scene(f"{index}-{name}", image.astype(np.float32), template, pose)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--count", type=int, default=9)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rows = measure({"ours": ours, "sift": sift}, {"big": made(options.count, options.seed)})
    table = pd.DataFrame(summary(rows).loc["all"].unstack(0, sort=False))
    print(hardware())
    print(table.to_string(float_format="{:.4g}".format))
    ratios = rows.pivot(index="scene", columns="matcher", values="ms").eval("ours / sift")
    print(f"Our time over SIFT's: {table.ms['ours'] / table.ms['sift']:.3f} (at most {ratios.max():.3f})")


if __name__ == "__main__":
    main()
