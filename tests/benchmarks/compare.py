"""Run match, with its defaults, beside SIFT, ASIFT and a sweep on the same scenes, and print the table.

python tests/benchmarks/compare.py --count 100 --seed 7 --plot
"""

import argparse
import time
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import scenes
from measuring import hardware

from napari_affine_match import match

TURN = 10  # matchers take turns this many scenes at a time, so that the machine's drift cancels
PLOT = Path(__file__).resolve().parents[2] / "docs" / "images" / "time_against_success.png"
LABELS = {"ours": "Affine Match", "sift": "SIFT + ECC", "asift": "ASIFT + ECC", "sweep": "Sweep + ECC"}


def ours(image, template):
    found = match(image, template)
    return None if found is None else found.matrix


def measure(matchers, families):
    """One row for each scene and matcher. Each call is whole: nothing about a scene is prepared before."""
    rows, warm_up = [], next(scenes.synthetic("clean", 1, seed=999))
    for matcher in matchers.values():
        matcher(warm_up.image, warm_up.template)
    for family, made in families.items():
        cases = list(made)
        for first, (name, matcher) in product(range(0, len(cases), TURN), matchers.items()):
            for scene in cases[first : first + TURN]:
                start = time.perf_counter()
                matrix = matcher(scene.image, scene.template)
                ms = 1e3 * (time.perf_counter() - start)
                right, given = scenes.is_found(matrix, scene), matrix is not None
                error = scenes.corner_error(matrix, scene) if right and given else np.nan
                rows.append((family, scene.name, name, right, given and not right, error, ms))
            time.sleep(0.1)  # lets this matcher's spinning threads go idle before the next is timed
    return pd.DataFrame(rows, columns=["family", "scene", "matcher", "right", "false", "error", "ms"])


def summary(rows):
    """Per cent right, per cent wrong but given as a match, median corner error, geometric mean time."""
    both = pd.concat([rows, rows.assign(family="all")])
    table = both.groupby(["family", "matcher"], sort=False).agg(
        right=("right", lambda right: 100 * right.mean()),
        false=("false", lambda false: 100 * false.mean()),
        error=("error", "median"),
        ms=("ms", lambda ms: np.exp(np.log(ms).mean())),
    )
    return table.unstack(sort=False)


def error_ratios(rows):
    """Our corner error over each peer's: the median over the scenes that both got right."""
    errors = rows.pivot(index="scene", columns="matcher", values="error")
    return errors.drop(columns="ours").rdiv(errors["ours"], axis=0).median()


def plot(table, path):
    from matplotlib.figure import Figure

    figure = Figure((7, 4.2), dpi=120, layout="constrained")
    axes = figure.subplots()
    for index, name in enumerate(table.ms):
        ms, right, color = table.ms[name], table.right[name], f"C{index}"
        axes.scatter(ms.drop("all"), right.drop("all"), 18, color, alpha=0.45, linewidths=0)
        axes.scatter(ms["all"], right["all"], 130, color, edgecolors="black", label=LABELS[name], zorder=3)
    axes.set(xscale="log", ylim=(-3, 105), xlabel="Time for one scene (ms)", ylabel="Scenes right (%)")
    axes.set_title("Large dots: all scenes. Small dots: each family.", fontsize=10)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter(lambda ms, _: f"{ms:g}" if f"{ms:e}"[0] in "25" else "")
    axes.grid(alpha=0.3)
    axes.legend(loc="lower left")
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--count", type=int, default=30, help="scenes in each family")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--families", nargs="*", default=scenes.FAMILIES, choices=scenes.FAMILIES)
    parser.add_argument("--peers", nargs="*", default=list(LABELS)[1:], choices=list(LABELS)[1:])
    parser.add_argument("--images", type=Path, help="a folder of your own images, in place of the bundled")
    parser.add_argument(
        "--oxford", type=Path, help="a folder of Oxford's affine sequences, as one more family"
    )
    parser.add_argument("--failures", action="store_true", help="name the scenes that match gets wrong")
    parser.add_argument("--plot", type=Path, nargs="?", const=PLOT, help="write the plot, to docs/images/")
    options = parser.parse_args()

    matchers = {"ours": ours}
    if options.peers:
        from peers import PEERS

        matchers |= {name: PEERS[name] for name in options.peers}
    count, seed = options.count, options.seed
    families = {name: scenes.synthetic(name, count, seed, options.images) for name in options.families}
    if options.oxford:
        families["oxford"] = scenes.oxford(count, seed, options.oxford)
    rows = measure(matchers, families)
    table = summary(rows)
    print(hardware())
    print("right, false: % of scenes. error: median at the corners, in pixels. ms: geometric mean.")
    print(table.to_string(float_format="{:.3g}".format))
    if options.peers:
        print("Our error over each peer's:", error_ratios(rows).round(2).to_dict())
        print(
            "Our time over each peer's:", (table.ms.ours["all"] / table.ms.loc["all"][1:]).round(3).to_dict()
        )
    if options.failures:
        print(*rows.query("matcher == 'ours' and not right").scene, sep="\n")
    if options.plot:
        plot(table, options.plot)


if __name__ == "__main__":
    main()
