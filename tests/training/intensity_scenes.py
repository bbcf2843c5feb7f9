"""Scenes with known answers, from which the weights for "itself" and "look-alike" are fitted.

Each maker takes a random generator and the name of a picture. A scene belongs to its picture, so
that whole pictures can be held out.
"""

from dataclasses import dataclass, field
from pathlib import Path

import matplotlib as mpl
import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage as ndi

from ..benchmarks.scenes import corners, is_well_posed, random_linear, rotation
from .pictures import NAMES, cells, picture, smooth_field, texture

FONTS = [
    Path(mpl.get_data_path(), "fonts", "ttf", name)
    for name in (
        "DejaVuSans.ttf",
        "DejaVuSerif.ttf",
        "DejaVuSansMono-Bold.ttf",
        "STIXGeneral.ttf",
        "cmtt10.ttf",
    )
]
LETTERS = "abcefghkmnrstxyz"  # none is another turned round
SIGNS = "ABCDEFGHJKMNOPQRSTVXY2346"


@dataclass(frozen=True)
class Scene:
    """`truths` are the right poses. `by_center` asks only for the place, as for a symmetric object.

    `frames` says that both pictures came from one camera, and asks for the pose to within 2 pixels.
    """

    image: np.ndarray
    template: np.ndarray
    truths: list = field(default_factory=list)
    by_center: bool = False
    look_alike: bool = False
    options: dict = field(default_factory=dict)
    frames: bool = False

    def is_right(self, matrix):
        found = corners(matrix, shape := np.shape(getattr(self.template, "mask", self.template)))
        for true in (corners(truth, shape) for truth in self.truths):
            miss = (found - true).mean(0, keepdims=True) / 3 if self.by_center else found - true
            if np.hypot(*miss.T).mean() <= (
                2 if self.frames else 0.05 * np.hypot(*(true[:2] - true[2:]).T).mean()
            ):
                return True
        return False


def matrix_of(linear, center, shape):
    return np.vstack([np.c_[linear, center - linear @ (np.array(shape) - 1) / 2], [0, 0, 1]])


def cut(image, matrix, shape):
    """Each template pixel is the mean of 2 x 2 samples, as a sensor would integrate."""
    fine = matrix @ [[0.5, 0, -0.25], [0, 0.5, -0.25], [0, 0, 1]]
    samples = ndi.affine_transform(
        image, fine, output_shape=(2 * shape[0], 2 * shape[1]), order=2, mode="nearest"
    )
    return samples.reshape(shape[0], 2, shape[1], 2).mean((1, 3))


def noisy(rng, image, std):
    return (image + rng.normal(0, std, image.shape)).astype(np.float32)


def another(rng, name, shape):
    other = picture(rng.choice([each for each in NAMES if each != name]))
    other = np.pad(other, [(0, max(n - m, 0)) for n, m in zip(shape, other.shape, strict=True)], "symmetric")
    return np.roll(other, rng.integers(0, 400), 0)[: shape[0], : shape[1]]


def place(rng, image, model, largest=150):
    """A template's shape and pose. Most have detail that fixes all six parameters."""
    for _ in range(300):
        side, aspect = np.exp(rng.uniform(np.log(26), np.log(largest))), np.exp(rng.normal(0, 0.45))
        shape = max(round(side * aspect**0.5), 20), max(round(side / aspect**0.5), 20)
        linear = random_linear(rng) if model == "affine" else rotation(rng.uniform(0, 7) * (model == "rigid"))
        matrix = matrix_of(linear, rng.uniform(0, image.shape), shape)
        box = corners(matrix, shape)
        if box.min() < 2 or (box > np.array(image.shape) - 3).any():
            continue
        if np.sqrt(np.linalg.det(matrix)) * min(shape) >= 16 and (
            is_well_posed(ndi.affine_transform(image, matrix, output_shape=shape, order=1))
            or rng.random() < 0.003
        ):
            break
    return shape, matrix


def _in_template(matrix, shape, image_shape):
    """Each image pixel's (row, col) in the template, from -1 to 1."""
    back = np.linalg.inv(matrix)
    points = np.moveaxis(np.indices(image_shape), 0, -1) @ back[:2, :2].T + back[:2, 2]
    return points / (np.array(shape) - 1) * 2 - 1


def _covered(rng, image, cover, inside, share):
    """Hide a share of the object, from one side or under a disc."""
    reach, towards = np.abs(inside).max(-1), rotation(rng.uniform(0, 7))[0]
    depth = (
        inside @ towards
        if rng.random() < 0.65
        else -np.linalg.norm(inside - rng.uniform(0, 1.2) * towards, axis=-1)
    )
    return np.where((depth > np.quantile(depth[reach <= 1], 1 - share)) & (reach < 1.3), cover, image)


def _changed(rng, image, size):
    """The specimen on another day: a little bent, with other fine detail and uneven staining."""
    length = size * rng.uniform(0.25, 0.6)
    bend = rng.uniform(0, 0.015) * size * np.array([smooth_field(rng, image.shape, length) for _ in range(2)])
    image = ndi.map_coordinates(image, np.indices(image.shape) + bend, order=2, mode="nearest")
    sigma = np.exp(rng.uniform(-0.3, 1))
    detail = image - ndi.gaussian_filter(image, sigma)
    own = np.sqrt(ndi.gaussian_filter(detail**2, 4)) * texture(rng, image.shape, sigma / 2)
    angle = rng.uniform(0.3, 1.4)
    image = image + (np.cos(angle) - 1) * detail + np.sin(angle) * own
    return image * np.exp(rng.uniform(0, 0.3) * smooth_field(rng, image.shape, length))


def field_of_view(rng, name, present=True):
    """A part of a picture, sought in the picture after any of the usual damage."""
    image, model = picture(name), str(rng.choice(["affine", "rigid", "translation"], p=[0.8, 0.1, 0.1]))
    shape, matrix = place(rng, image, model)
    retaken = rng.random() < 0.15
    image = ndi.gaussian_filter(image, 1.2) if retaken else image
    template, inside = cut(image, matrix, shape), _in_template(matrix, shape, image.shape)
    contrast, other = template.std(), another(rng, name, image.shape)
    if not present:
        image = np.where(np.abs(inside).max(-1) < 1.2, other, image) if rng.random() < 0.75 else other
    elif rng.random() < 0.3:
        cover = other if rng.random() < 0.85 else rng.uniform(-0.2, 1.2)
        image = _covered(rng, image, cover, inside, rng.uniform(0.1, 0.5))
    if rng.random() < 0.2:
        image = _changed(rng, image, np.sqrt(np.linalg.det(matrix) * np.prod(shape)))
    if rng.random() < 0.15:
        shading = smooth_field(rng, image.shape, 150)
        image = image.clip(0) ** np.exp(rng.uniform(-0.5, 0.5)) * np.exp(0.3 * shading) + 0.1 * shading
    if rng.random() < 0.15:
        image = ndi.gaussian_filter(image, np.exp(rng.uniform(0, 1.6)))
    if rng.random() < 0.15:  # the image's edge cuts the object
        rows = np.nonzero(np.abs(inside).max(-1) <= 1)[0]
        if rows.mean() < len(image) / 2:
            image, rows = image[::-1, ::-1], len(image) - 1 - rows
            matrix = matrix_of(-np.eye(2), (np.array(image.shape) - 1) / 2, image.shape) @ matrix
        image = image[: int(np.quantile(rows, rng.uniform(0.45, 0.9)))]
    if rng.random() < 0.1 and min(shape) > 50:  # a mask, of any shape
        field = smooth_field(rng, shape, min(shape) / 5)
        template = np.where(field > np.quantile(field, rng.uniform(0.3, 0.85)), template, np.nan)
    if rng.random() < 0.1:  # hot and dead pixels
        image = np.where(
            rng.random(image.shape) < np.exp(rng.uniform(-5, -1.5)), rng.integers(0, 2, image.shape), image
        )
    noise = rng.uniform(0.15, 0.4) * contrast if retaken else np.exp(rng.uniform(-5.5, -4))
    faint = np.exp(rng.uniform(-0.7, 1.2)) * contrast if rng.random() < 0.25 else noise
    return Scene(
        noisy(rng, image, faint), noisy(rng, template, noise), [matrix] * present, options={"model": model}
    )


def absent_field(rng, name):
    return field_of_view(rng, name, present=False)


def drowned(rng, name):
    """A small part of a picture, under noise of up to four times its contrast. It may be covered or gone."""
    image, present = picture(name)[:320, :320], rng.random() < 0.85
    shape, matrix = place(rng, image, "affine", largest=100)
    template, inside = cut(image, matrix, shape), _in_template(matrix, shape, image.shape)
    other = another(rng, name, image.shape)
    if not present:
        image = np.where(np.abs(inside).max(-1) < 1.2, other, image) if rng.random() < 0.5 else other
    elif rng.random() < 0.3:
        image = _covered(rng, image, other, inside, rng.uniform(0.1, 0.5))
    return Scene(
        noisy(rng, image, rng.uniform(1, 4) * template.std()), noisy(rng, template, 0.01), [matrix] * present
    )


def only_noise(rng, name):
    """A blank view, perhaps little larger than the template."""
    scene = field_of_view(rng, name)
    side = round(max(scene.template.shape) * rng.uniform(1.3, 3))
    return Scene(texture(rng, (side, side), rng.uniform(0.2, 0.8)), scene.template, options=scene.options)


def overlapping_tiles(rng, name):
    """Two views of one size that share a strip, or nothing."""
    image, share = picture(name), rng.uniform(-0.3, 0.5)
    side = min(image.shape) // 2 - 10
    offset = np.array([rng.uniform(0, 9), side * (1 - max(share, -0.04))])
    matrix = matrix_of(rotation(rng.normal(0, 0.01)), offset + (side - 1) / 2, (side, side))
    template = cut(image, matrix, (side, side))
    noise = rng.uniform(0.02, 0.25) * template.std() + 0.002
    return Scene(noisy(rng, image[:side, :side], noise), noisy(rng, template, noise), [matrix] * (share > 0))


def _written(text, font, size):
    face = ImageFont.truetype(font, size)
    left, top, right, bottom = face.getbbox(text)
    page = Image.new("L", (right - left + 2, bottom - top + 2))
    ImageDraw.Draw(page).text((1 - left, 1 - top), text, 255, face)
    return np.array(page) / 255


def _polygon(rng, sides, size, filled):
    """A shape that no affine map takes to one with another number of corners."""
    angles = (np.arange(sides) + rng.uniform(-0.2, 0.2, sides)) * 2 * np.pi / sides
    radii = 2 * size * rng.uniform(0.7, 0.95, sides) * np.where((np.arange(sides) % 2) * (sides > 5), 0.35, 1)
    points = [tuple(each) for each in 2 * size + radii[:, None] * np.c_[np.cos(angles), np.sin(angles)]]
    page = Image.new("L", (4 * size, 4 * size))
    ImageDraw.Draw(page).polygon(points, 255 * filled, 255, size // 3)
    return np.array(page.reduce(4)) / 255


def _figures(rng, name):
    """Twelve unlike drawings in one style. Some words differ from the first by only a letter or two."""
    font, style = FONTS[NAMES.index(name) % len(FONTS)], rng.random()
    if style < 0.4:
        size, first = int(rng.integers(15, 30)), rng.choice(list(LETTERS), rng.integers(4, 9))
        words, kept = ["".join(first)], rng.uniform(0.1, 0.9)
        while len(words) < 12:
            word = "".join(rng.choice(list(LETTERS), len(first)))
            if len(words) < 4:
                count = round(kept * (len(first) - 1))
                word = (
                    words[0][:count] + word[count:]
                    if len(words) % 2
                    else word[: len(word) - count] + words[0][len(word) - count :]
                )
            words += [word] * (word not in words)
        return [_written(word, font, size) for word in words]
    size = int(rng.integers(24, 56))
    if style < 0.8:
        return [_written(sign, font, size) for sign in rng.permutation(list(SIGNS))[:12]]
    first, *others = rng.permutation([3, 4, 6, 8, 10])
    filled = rng.random() < 0.6
    return [_polygon(rng, sides, size, filled) for sides in (first, *others * 3)][:12]


def drawing(rng, name):
    """A word, a sign or a shape, among others on a plain ground. It may be missing, or there many times."""
    figures, copies = _figures(rng, name), rng.choice([0, 0, 0, 1, 1, 5])
    template = np.pad(figures[0], rng.integers(2, 8))
    template = np.pad(template, [(max(16 - n, 0) // 2,) * 2 for n in template.shape])
    shown = [figures[0]] * copies + figures[1 : rng.integers(2, 13)]
    cell = np.max([each.shape for each in figures], 0) + rng.integers(0, 16)
    page, truths = np.zeros(cell * (6, 4) + 40), []
    for index, spot in zip(range(len(shown)), rng.permutation(24), strict=False):
        (top, left), (height, width) = 20 + cell * divmod(spot, 4), shown[index].shape
        page[top : top + height, left : left + width] = shown[index]
        center = np.array([top + (height - 1) / 2, left + (width - 1) / 2])
        truths += [matrix_of(np.eye(2), center, template.shape)] * int(index < copies)
    if rng.random() < 0.6:
        linear = rotation(rng.uniform(0, 7)) @ np.diag(np.exp(rng.uniform(-0.1, 0.3, 2)))
        shape = np.ceil(np.abs(linear) @ page.shape).astype(int)
        view = matrix_of(linear, (shape - 1) / 2, page.shape)
        page = ndi.affine_transform(page, np.linalg.inv(view), output_shape=tuple(shape), order=2)
        truths = [view @ truth for truth in truths]
    if copies == 1 and rng.random() < 0.2:
        inside = _in_template(truths[0], template.shape, page.shape)
        page = _covered(
            rng, page, 0.15 + 0.7 * another(rng, name, page.shape), inside, rng.uniform(0.1, 0.35)
        )
    if rng.random() < 0.4:  # printed, then photographed
        page = ndi.gaussian_filter(page * (1 + 0.1 * texture(rng, page.shape, 2)), rng.uniform(0.3, 1.1))
        page += 0.02 * texture(rng, page.shape, 1.5) + 0.05 * smooth_field(rng, page.shape, 100)
    noise = np.exp(rng.uniform(-6, -1.8))
    return Scene(noisy(rng, page, noise), noisy(rng, template, noise * (rng.random() < 0.4)), truths, True)


def lone_sign(rng, name):
    """One sign or word alone on a page: the template's, or one that often differs by only a stroke."""
    font, size = FONTS[NAMES.index(name) % len(FONTS)], int(rng.integers(20, 64))
    group = rng.choice(
        ["AV", "EF", "PRB", "CGOQ", "38B", "ce", "nhm", "vy", "XY", "56S", "TI7", "tlf", "bhk", "aeo"]
    )
    sought, shown = rng.choice(list(group), 2, replace=rng.random() < 0.6)
    if rng.random() < 0.5:  # within a word
        before, after = ("".join(rng.choice(list(LETTERS), rng.integers(5))) for _ in range(2))
        sought, shown, size = before + sought + after, before + shown + after, size * 3 // 4
    template, page = (
        np.pad(_written(sought, font, size), rng.integers(3, 10)),
        np.pad(_written(shown, font, size), 45),
    )
    view = matrix_of(
        rotation(rng.uniform(0, 7) * (rng.random() < 0.5)), (np.array(page.shape) - 1) / 2, page.shape
    )
    page, noise = ndi.affine_transform(page, np.linalg.inv(view), order=2), np.exp(rng.uniform(-6, -2.3))
    truth = matrix_of(np.eye(2), (np.array(page.shape) - 1) / 2, template.shape)
    return Scene(noisy(rng, page, noise), template, [truth] * int(sought == shown), True)


def plain_shape(rng, name):
    """A bar, a disc, a ring or a box with no texture at all, on a plain ground or missing from a picture."""
    size, style = rng.uniform(7, 24), rng.integers(4)

    def drawn(shape, center, turn):
        down, across = np.abs(np.tensordot(turn, np.indices(shape) - np.reshape(center, (2, 1, 1)), 1))
        radius = np.hypot(down, across)
        depth = [
            size / 3 - down,
            size - radius,
            size / 4 - abs(radius - 0.75 * size),
            size - np.maximum(down, across),
        ]
        return np.clip(depth[style] + 0.5, 0, 1)

    side, center = 2 * round(size * rng.uniform(1.2, 1.8)) + 1, rng.uniform(60, 140, 2)
    template, turn = drawn((side, side), (side // 2,) * 2, np.eye(2)), rotation(rng.uniform(0, 7))
    if style and rng.random() < 0.4:
        return Scene(noisy(rng, picture(_without_objects(rng, name)), 0.01), template)
    places = center + np.arange(-200, 200, 4)[:, None] * turn[1] if style == 0 else [center]
    ground = rng.uniform(0, 0.4) * another(rng, name, (200, 200)) * (rng.random() < 0.4)
    image = noisy(rng, drawn((200, 200), center, turn) + ground, np.exp(rng.uniform(-8, -1.5)))
    return Scene(image, template, [matrix_of(np.eye(2), each, template.shape) for each in places], True)


def needle(rng, name):
    """A thin object with one thick and one dim end, over a picture. Or the picture alone."""
    half, width, ground = int(rng.integers(30, 90)), rng.uniform(1, 3.5), picture(name)[:300, :300]
    rows, cols = np.indices((2 * round(2 * width + 3) + 1, 2 * half + 11))
    along, across = (cols - half - 5) / half, np.abs(rows - rows.mean())
    drawn = (
        (across <= width * (1 + 0.4 * along))
        * (np.abs(along) < 1)
        * np.where(along > rng.uniform(0, 0.6), 0.6, 1)
    )
    template, present = ndi.gaussian_filter(drawn, 0.6), rng.random() < 0.6
    linear = rotation(rng.uniform(0, 7)) * rng.uniform(0.8, 1.2)
    matrix = matrix_of(linear, np.array(ground.shape) / 2 + rng.normal(0, 10, 2), template.shape)
    image = ndi.affine_transform(template, np.linalg.inv(matrix), output_shape=ground.shape) * present
    return Scene(noisy(rng, image + rng.uniform(0.05, 0.7) * ground, 0.02), template, [matrix] * present)


def _without_objects(rng, name):
    while name.split()[0] in ("nuclei", "spots", "grains", "pores", "coins", "cell", "hubble_deep_field"):
        name = rng.choice(NAMES)
    return name


def _boxed(rng, image, center, radius):
    half = np.rint(radius * rng.uniform(1.2, 1.6) * rng.uniform(0.93, 1.07, 2)).astype(int)
    top, left = np.maximum(center - half + np.rint(rng.normal(0, 0.07 * radius, 2)).astype(int), 0)
    return image[top : top + 2 * half[0] + 1, left : left + 2 * half[1] + 1]


def _kind(rng, name):
    """An example of a kind of object, a field of others, and their centers."""
    if name == "coins":
        image = picture(name)
        labels = ndi.label(ndi.binary_opening(ndi.binary_fill_holes(image > 0.48), iterations=6))[0]
        boxes = [box for box in ndi.find_objects(labels) if 28 < box[1].stop - box[1].start < 75]
        centers = np.array([[(side.start + side.stop) // 2 for side in box] for box in boxes])
        chosen = rng.choice(np.flatnonzero(centers[:, 0] > 165))
        template = _boxed(rng, image, centers[chosen], (boxes[chosen][1].stop - boxes[chosen][1].start) / 2)
        grid = [(row, col) for row in (52, 123) for col in (45, 100, 155, 212, 275, 335)]
        return template, image[:160], np.array(grid)
    image, centers, radius = cells(rng, (400, 300), rng.integers(12, 90), rng.uniform(0.95, 1.5))
    image = image + rng.uniform(0, 0.06) * texture(rng, image.shape, 4)
    image = noisy(rng, image, np.exp(rng.uniform(-4.5, -1.8)))
    chosen = centers[np.hypot(*(centers - (345, 150)).T / [[1], [3]]).argmin()]
    rows = max(min(chosen[0] - int(1.7 * radius), 290), 64)
    return _boxed(rng, image, chosen, radius), image[:rows], centers[centers[:, 0] < rows + radius]


def look_alike(rng, name):
    """One cell or coin, sought among others of its kind."""
    template, image, centers = _kind(rng, name if rng.random() < 0.8 else "coins")
    if rng.random() < 0.25:  # a view so small that it may hold only slivers of them
        side = min(round(max(template.shape) * rng.uniform(0.7, 1.3)), *image.shape)
        top, left = rng.integers(0, np.subtract(image.shape, side - 1))
        image, centers = image[top : top + side, left : left + side], centers - (top, left)
    centers = centers[((centers >= 0) & (centers < image.shape)).all(1)]
    return Scene(
        image, template, [matrix_of(np.eye(2), each, template.shape) for each in centers], True, True
    )


def absent_kind(rng, name):
    """One cell or coin, sought in a picture that has no such things."""
    return Scene(
        noisy(rng, picture(_without_objects(rng, name)), 0.01),
        _kind(rng, "coins" if rng.random() < 0.2 else "")[0],
    )


def one_of_its_kind(rng, name):
    """One cell, sought in another exposure that shows it among others of its kind."""
    image, centers, radius = cells(rng, (256, 256), rng.integers(10, 70), rng.uniform(0.95, 1.5))
    side = round(radius * rng.uniform(2.4, 3.2))
    center = centers[np.hypot(*(centers - 128).T).argmin()] + rng.normal(0, 0.07 * radius, 2)
    matrix = matrix_of(rotation(rng.uniform(0, 7)), center, (side, side))
    noise = np.exp(rng.uniform(-5, -2.3))
    return Scene(
        noisy(rng, image, noise), noisy(rng, cut(image, matrix, (side, side)), noise), [matrix], True
    )


def _camera(rng, shape):
    """A camera with any of a field stop, dust, hot pixels, a sensor pattern and a caption."""
    gain, offset, faults = np.ones(shape), np.zeros(shape), rng.random(5) < 0.3
    distance = np.hypot(*(np.indices(shape) - (np.array(shape)[:, None, None] - 1) / 2))
    if faults[0]:
        gain *= np.clip((rng.uniform(0.42, 0.6) * min(shape) - distance) / rng.uniform(0.5, 5), 0, 1)
    if faults[1]:
        dust = ndi.gaussian_filter(1.0 * (rng.random(shape) < rng.uniform(1e-4, 6e-4)), rng.uniform(1.5, 5))
        gain *= 1 - rng.uniform(0.2, 0.7) * dust / (dust.max() + 1e-9)
    if faults[2]:
        offset += (rng.random(shape) < rng.uniform(5e-4, 8e-3)) * rng.uniform(0.3, 2, shape)
    if faults[3]:
        offset += rng.uniform(0.01, 0.12) * (
            rng.normal(size=shape) + rng.uniform(0, 1) * rng.normal(size=shape[1])
        )
    if faults[4]:
        caption = _written(
            f"{rng.integers(999)} um  {rng.integers(99)} kV", FONTS[0], int(rng.integers(12, 22))
        )
        (height, width), bar = caption.shape, rng.random() < 0.5
        gain[-height - 8 :] *= not bar
        offset[-height - 4 : -4, 4 : 4 + width] += rng.uniform(1, 2) * caption[:, : shape[1] - 4]
    return lambda scene: gain * scene + offset


def two_frames(rng, name, cropped=0.4):
    """Two frames from one camera: of a scene that is still or has drifted, or of two scenes.

    One object may move over the scene. With the chance `cropped`, the template is only a part of its frame.
    """
    source, side, case = (
        picture(name),
        min(rng.integers(160, 260), min(picture(name).shape) - 20),
        rng.random(),
    )
    corner = rng.integers(0, np.subtract(source.shape, side))
    drift = rng.normal(0, rng.choice([2, 8]), 2) * (case < 0.3)
    first, second = (
        ndi.shift(source, shift, order=2, mode="reflect")[corner[0] :, corner[1] :][:side, :side]
        for shift in (0, drift)
    )
    related, contrast = case < 0.7, np.exp(rng.uniform(-2, 0))
    if not related:
        second = another(rng, name, first.shape)
    elif rng.random() < 0.4:
        second = _changed(rng, second, side / 4)
    elif rng.random() < 0.4:
        inside = _in_template(np.eye(3), first.shape, first.shape)
        second = _covered(rng, second, another(rng, name, first.shape), inside, rng.uniform(0.1, 0.5))
    elif rng.random() < 0.5:
        place, step = rng.uniform(0.3, 0.7, (2, 1, 1)) * side, rng.integers(-12, 13, 2)
        under, thing = (
            np.hypot(*np.indices(first.shape) - place) < rng.uniform(8, 35),
            another(rng, name, first.shape),
        )
        first, second = (
            np.where(under, thing, first),
            np.where(*np.roll([under, thing], step, (1, 2)), second),
        )
    camera, noise = _camera(rng, first.shape), np.exp(rng.uniform(-5.3, -3))
    template, image = (
        noisy(rng, camera(0.6 + contrast * (each - each.mean())), noise) for each in (first, second)
    )
    top, left = rng.integers(side // 5, side // 2, 2) * (rng.random() < cropped)
    template = template[top:, : side - left]
    truth = matrix_of(np.eye(2), drift + (top, 0) + (np.array(template.shape) - 1) / 2, template.shape)
    return Scene(image, template, [truth] * related, frames=True)


MAKERS = {
    field_of_view: 12,
    absent_field: 8,
    drowned: 11,
    only_noise: 1,
    overlapping_tiles: 2,
    drawing: 6,
    lone_sign: 7,
    plain_shape: 1,
    needle: 1,
    look_alike: 3,
    absent_kind: 2,
    one_of_its_kind: 1,
    two_frames: 4,
}
"""Each maker, and how many of its scenes go into a round."""
