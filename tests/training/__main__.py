"""Refit the verdict's weights from scenes that a plain clone can make, and check them on held-out pictures.

python -m tests.training [--only intensity] [--rounds 80] [--seed 0] [--dry-run]
"""

import argparse
import json
import os
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from multiprocessing import get_context

import numpy as np

from napari_affine_match.verdict.weights import WEIGHTS, WEIGHTS_FILE

from .pictures import FOLDS, one_scene
from .regression import reliability

PARTS = ("drift", "intensity", "structure", "crowd", "learned", "copies")
"""Modules with `MAKERS`, `observe(scene)`, `fit(observations, weights)` and `answers(observation)`."""


def refit(part, observed):
    """Fit a part's weights, and print how reliable they are on pictures that they were not fitted to."""
    start, held_out = dict(WEIGHTS), []
    for fold in range(FOLDS):
        WEIGHTS.update(part.fit([seen for own, seen in observed if own != fold], start))
        held_out += [answer for own, seen in observed if own == fold for answer in part.answers(seen)]
    WEIGHTS.update(part.fit([seen for _, seen in observed], start))
    print(
        f"\n{part.__doc__}\n{len(observed)} scenes. Each answer is weighed without its own picture's scenes."
    )
    print(reliability(*np.transpose(held_out)).to_string())


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", nargs="+", default=PARTS, choices=PARTS)
    parser.add_argument("--rounds", type=int, default=80, help="of scenes; each holds some of every kind")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--dry-run", action="store_true", help="leave the weights' file as it is")
    options = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = os.environ["NUMBA_NUM_THREADS"] = "1"  # a process on each core
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        for part in (import_module(f".{name}", __package__) for name in options.only):
            makers = [maker for maker, count in part.MAKERS.items() for _ in range(count)] * options.rounds
            jobs = [(part.observe, maker, [options.seed, index]) for index, maker in enumerate(makers)]
            refit(part, list(pool.map(one_scene, jobs, chunksize=10)))
    if not options.dry_run:
        WEIGHTS_FILE.write_text(json.dumps(WEIGHTS, indent=2) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
