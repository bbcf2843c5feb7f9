"""Count the objects in annotated images, from examples boxed as a user would box them.

    python tests/benchmarks/crowds.py FOLDER

Each image in the folder, or in a folder within it, has a CSV file of the same name with the columns row,
col, height and width: one object's center and box in each row. If there is a column `label`, only the
commonest label is counted. Each folder is a kind, and the last row is the mean of the kinds.

An answer is right if it lies within half an object's size of an annotation that no better answer has taken.
Objects that the border cuts do not count, nor do wrong answers beside the border.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
from skimage import io

from napari_affine_match import learn_template, match_all

MARGIN = 0.15  # of an object's box, added on each side of an example
SUFFIXES = (".png", ".tif", ".tiff", ".jpg")


class Annotated:
    def __init__(self, path):
        table = pd.read_csv(path.with_suffix(".csv"))
        if "label" in table:
            table = table[table.label == table.label.mode()[0]]
        self.kind, self.image = path.parent.name, io.imread(path)
        self.centers, self.sizes = table[["row", "col"]].to_numpy(), table[["height", "width"]].to_numpy()
        self.whole = self.room(self.centers, self.sizes / 2) >= 1
        self.size = np.median(self.sizes[self.whole], 0)

    def room(self, centers, halves):
        """How far boxes lie inside the image."""
        return np.minimum(centers - halves, np.subtract(self.image.shape[:2], 1) - centers - halves).min(1)

    def crop(self, center, size):
        low, high = np.rint(center + 0.5 + np.outer([-1, 1], (0.5 + MARGIN) * size)).astype(int).clip(0)
        return self.image[low[0] : high[0], low[1] : high[1]]

    def examples(self, indices):
        return [self.crop(self.centers[index], self.sizes[index]) for index in indices]

    def typical(self, rng):
        """The half of the objects whose areas are nearest the median, in a random order."""
        inside = np.flatnonzero(self.room(self.centers, (0.5 + MARGIN) * self.sizes) >= 0)
        oddness = np.abs(np.log(self.sizes[inside].prod(1) / self.size.prod()))
        return rng.permutation(inside[oddness.argsort()[: max(len(inside) // 2, 5)]])

    def judge(self, template):
        """Search, and return which annotations were found, and the wrong answers."""
        points = match_all(self.image, template, progress=lambda _: None).table[["row", "col"]].to_numpy()
        found, wrong = np.zeros(len(self.centers), bool), []
        for point, room in zip(points, self.room(points, self.size.mean() / 2), strict=True):
            away = np.where(found, np.inf, np.hypot(*(self.centers - point).T) / self.sizes.mean(1))
            if away.min() <= 0.5:
                found[away.argmin()] = True
            elif room >= 0:
                wrong.append(point)
        return found, wrong


def runs(field, picks):
    """Yield the result from one example; from three; and after up to three corrections of each sort."""
    yield "one", field.judge(*field.examples(picks[:1]))
    found, wrong = field.judge(learn_template(field.examples(picks[:3])))
    yield "three", (found, wrong)
    missed = [index for index in picks[3:] if not found[index]][:3]
    struck = [field.crop(point, field.size) for point in wrong[:: max(len(wrong) // 3, 1)][:3]]
    yield (
        "corrected",
        field.judge(learn_template(field.examples([*picks[:3], *missed]), counterexamples=struck)),
    )


def measure(folder, draws, seed):
    paths = [path for path in sorted(folder.rglob("*")) if path.suffix.lower() in SUFFIXES]
    fields = [Annotated(path) for path in paths if path.with_suffix(".csv").exists()]
    if not fields:
        raise SystemExit(f"{folder} holds no image with a CSV file of the same name.")
    rng, rows = np.random.default_rng(seed), []
    list(runs(fields[0], fields[0].typical(rng)))  # compiles the kernels
    for field in fields * draws:
        start = time.perf_counter()
        for method, (found, wrong) in runs(field, field.typical(rng)):
            hits, true = (found & field.whole).sum(), field.whole.sum()
            scores = 2 * hits / (hits + len(wrong) + true), hits / max(hits + len(wrong), 1), hits / true
            rows.append((field.kind, method, *scores, time.perf_counter() - start))
            start = time.perf_counter()
    rows = pd.DataFrame(rows, columns=["kind", "method", "F1", "precision", "recall", "seconds"])
    table = rows.groupby(["kind", "method"], sort=False).mean().unstack(sort=False)
    table.loc["mean"] = table.mean()
    return table


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--draws", type=int, default=3, help="choices of examples in each image")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    print(measure(options.folder, options.draws, options.seed).round(2).to_string())
