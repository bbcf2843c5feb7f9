"""How well and how quickly the wave is recovered, and what the paper's simplex method can do."""

import numpy as np
from bent_scenes import (
    TABLE_1,
    command_line,
    random_linear,
    random_wave,
    scene,
    summary,
    timed,
    wave_field,
    without_object,
)

from napari_affine_match import Pose, Wave, match

SIDE = 100
FLAT = np.zeros((2, SIDE, SIDE))


def table_1(rng, images):
    errors, misses, ratios = [], [], []
    for image in images:
        wave = Wave((1.96, 1.96), (0.0327, 0.0327), tuple(rng.uniform(-30, 30, 2)))
        made = scene(rng, image, TABLE_1.linear, wave_field(wave, SIDE))
        found, seconds = timed(match, made.image, made.template, deformation="wave")
        errors.append(made.error(found))
        ratios.append(seconds / timed(match, made.image, made.template)[1])
        has_wave = found and found.pose.deformation
        misses.append(np.abs(has_wave.parameters - wave.parameters)[:4] if has_wave else np.full(4, np.inf))
    amplitude, wavenumber = np.median(np.reshape(misses, (-1, 2, 2)), (0, 2))
    print(f"Table 1: {summary(errors)}")
    print(f"  median miss: amplitude {amplitude:.3f} px, wavenumber {wavenumber / 0.0327:.3%}")
    print(f"  time over the affine match's: median {np.median(ratios):.1f}, most {max(ratios):.1f}")


def other_waves(rng, images):
    errors = []
    for image in images:
        linear = random_linear(rng)
        made = scene(rng, image, linear, wave_field(random_wave(rng, linear, SIDE), SIDE))
        errors.append(made.error(match(made.image, made.template, deformation="wave")))
    print(f"Other waves: {summary(errors)}")


def no_wave(rng, images):
    given, false = 0, dict.fromkeys([None, "wave", "elastic"], 0)
    for image in images:
        made = scene(rng, image, random_linear(rng), FLAT)
        found = match(made.image, made.template, deformation="wave")
        given += found is not None and found.pose.deformation is not None
        absent = without_object(rng, made)
        for kind in false:
            false[kind] += match(absent, made.template, deformation=kind) is not None
    print(f"No wave: {given} of {len(images)} scenes were given one")
    print(f"No object: false matches in {len(images)} scenes, by deformation allowed: {false}")


def simplex(rng, images):
    errors, times = [], []
    for image in images:
        made = scene(rng, image, Pose(rotation=rng.choice([-10, 10]), scale=(1.1, 1.1)).linear, FLAT)
        found, seconds = timed(match, made.image, made.template, method="simplex")
        errors.append(made.error(found))
        times.append(seconds)
    print(f"Simplex at 10 degrees and scale 1.1: {summary(errors, 0.5)}, in {np.median(times):.2f} s")


if __name__ == "__main__":
    rng, images = command_line(__doc__)
    for measure in table_1, other_waves, no_wave, simplex:
        measure(rng, images)
