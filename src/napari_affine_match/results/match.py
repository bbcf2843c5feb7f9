"""One found object: where it lies, how sure that is, and how to move pictures and points through it."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..files import ImageInfo, Location
from ..model import PARAMETERS, Array, Geometry, Options, Pair, Pose, Progress, Template, Wave
from .aligning import moving_picture, warped, write_aligned
from .axes import read_planes
from .drawing import bounding_box, draw_warped, template_blur, template_outline, template_picture
from .resampling import Interpolator, antialiasing, draw_mapped

UNDETERMINED_STD = 1e3
"""A standard deviation of this or more means that the image does not determine the parameter."""

MEASURES = (*PARAMETERS, *(f"{name}_std" for name in PARAMETERS), "probability", "score", "visible_fraction")
"""The numbers that every row of the table has."""

_WAVE = [f"wave_{name}_{axis}" for name in ("amplitude", "wavenumber", "center") for axis in ("row", "col")]
_SPLINE_REACH = 8  # pixels read round the object, past which a cubic spline's weights are negligible


@dataclass(frozen=True, eq=False, kw_only=True)
class Match:
    """A template found in an image.

    Attributes
    ----------
    pose
        Where the object lies.
    covariance
        6 x 6, for row, col, rotation, scale_row, scale_col and shear. Zero for what the model fixes.
    probability
        That the template, or something closely like it, is here.
    score
        How alike the visible part looks, 0 to 1.
    visible_fraction
        The share of the template that is in view and not covered.
    ambiguous
        Whether another place or pose explains the image about as well.
    look_alike
        Whether it is only another of the template's kind, and not the thing itself or an exact copy.
    appearance
        What found it: "intensity" or "structure". By structure, ``score`` is the correlation of the
        edges' directions, and no part counts as covered.
    inverted
        Whether the object's contrast is the reverse of the template's.
    by_hand
        Whether the pose is as a user set it, and not fitted to the pixels.
    interpolated
        For drift: whether the frame could not be measured, and has its pose from its neighbors.
    modes
        The coefficients of a learned template's modes, in standard deviations.
    channel_gains
        How strongly each of the image's channels shows the template, the strongest being 1. Empty unless
        a grey template was found in one channel, or a template's channels had to be rebalanced.
    label
        Its template's key, when a mapping of templates was sought.
    frame
        The image's index, when several were searched.
    world, world_units
        ``pose.center`` in a viewer's world coordinates, and their units, when the image was a layer.
        For a calibrated file, its stage coordinates.
    template, options, geometry, image_shape
        What was sought, how, with which pixel sizes, and in an image of which (rows, cols).
    searched
        That image's name, fingerprint, channel axis and calibration. None in files of version 1.
    find
        The ``find`` of the `Recipe` that gave it, if one did.
    measurements
        The names and values of the columns that `Matches.measured` has added. None is NaN.
    """

    pose: Pose
    geometry: Geometry
    template: Template
    options: Options
    image_shape: tuple[int, int]
    covariance: Array
    probability: float
    score: float
    visible_fraction: float
    ambiguous: bool
    inverted: bool = False
    look_alike: bool = False
    appearance: str = "intensity"
    modes: tuple[float, ...] = ()
    channel_gains: tuple[float, ...] = ()
    label: str | None = None
    frame: int | None = None
    world: Pair | None = None
    world_units: tuple[str, str] | None = None
    searched: ImageInfo | None = None
    find: str | None = None
    measurements: tuple[tuple[str, float | None], ...] = ()
    by_hand: bool = False
    interpolated: bool | None = None

    @property
    def channel_axis(self) -> int | None:
        """The axis of the searched image that held its channels, counted from the first, or None."""
        return None if self.searched is None else self.searched.channel_axis

    @property
    def found_channel(self) -> int | None:
        """The one channel of the image in which the template was found, or None if several show it."""
        return int(np.argmax(self.channel_gains)) if np.count_nonzero(self.channel_gains) == 1 else None

    @property
    def matrix(self) -> Array:
        """The 3 x 3 map from template pixels to image pixels, in (row, col), without the deformation."""
        return self.geometry.matrix(self.pose)

    @property
    def homography(self) -> Array:
        """Like ``matrix``, with the perspective, to which ``matrix`` is tangent at the template's center."""
        return self.geometry.homography(self.pose)

    @property
    def std(self) -> dict[str, float]:
        """The standard deviation of each of the six affine parameters."""
        return dict(zip(PARAMETERS, np.sqrt(np.abs(np.diagonal(self.covariance))).tolist(), strict=True))

    @property
    def undetermined(self) -> tuple[str, ...]:
        """The names of the parameters that the image does not determine, such as a disc's rotation."""
        return tuple(name for name, std in self.std.items() if not std < UNDETERMINED_STD - 1e-6)

    def map(self, points: Any) -> Array:
        """Take (N, 2) template points to image points, deformation included."""
        points = _points(points)
        offsets = (points.reshape(-1, 2) - self.geometry.middle).T
        return self.geometry.place(self.pose, offsets).T.reshape(points.shape)

    def unmap(self, points: Any) -> Array:
        """Take (N, 2) image points to template points: the inverse of ``map``."""
        points = _points(points)
        offsets = self.geometry.unplace(self.pose, points.reshape(-1, 2).T)
        return (offsets.T + self.geometry.middle).reshape(points.shape)

    def outline(self) -> Array:
        """Return (N, 2) image points round the object, from the template's top left along its top."""
        return self.map(template_outline(self.template, self.pose.deformation is not None))

    def warp(self, values: Any = None, *, order: int = 3, channel_axis: int | None = None) -> Array:
        """Draw the template on the image's grid, with NaN elsewhere and any channels last.

        Parameters
        ----------
        values
            Something else on the template's grid to draw, such as its labels or another channel.
        order
            3 is cubic and 1 linear. 0, for labels, keeps the values and their type, with 0 elsewhere.
        channel_axis
            Where its channels are. By default, where the searched image's were.
        """
        return self._warped(values, order, channel_axis, whole=True)[0]

    def warp_region(
        self, values: Any = None, *, order: int = 3, channel_axis: int | None = None
    ) -> tuple[Array, tuple[int, int]]:
        """Return only the object's bounding box of ``warp``, and that box's first (row, col) in the image."""
        return self._warped(values, order, channel_axis, whole=False)

    def rectify(self, image: Any, *, order: int = 3, channel_axis: int | None = None) -> Array:
        """Draw the object on the template's grid, with NaN where it is off the image.

        ``image`` is the searched one, or another on its grid, with any further axes before or after its rows
        and columns. Of a lazy array, only the part round the object is read. The rest is as in `warp`.
        """
        geometry = self.geometry
        blur = antialiasing(geometry.linear(self.pose))
        margin = _SPLINE_REACH + 3 * max(blur)
        box = bounding_box(geometry, self.pose, (0, 0), self.image_shape, margin=margin)
        region, restore = read_planes("image", image, self.image_shape, box, channel_axis, self.channel_axis)
        pose = self.pose.shifted((-box[0].start, -box[1].start))
        picture = Interpolator(region, order, blur)
        canvas = picture.blank_canvas(geometry.template_shape)
        if region.size:
            rows, cols = (np.arange(size) - (size - 1) / 2 for size in geometry.template_shape)
            bent = pose.deformation is not None
            draw_mapped(canvas, picture, rows, cols, lambda offsets: geometry.place(pose, offsets), bent)
        return restore(canvas)

    def save_aligned(
        self,
        path: Location,
        resolution: str = "template",
        *,
        picture: Any = None,
        crop: bool = False,
        order: int = 3,
        channel_axis: int | None = None,
        progress: Progress | None = None,
    ) -> None:
        """Write the template as it lies on the image, with any deformation, to a calibrated OME-TIFF.

        The file covers the image's area, and has every channel of the template in its own type. It is 0
        (NaN for floats) where the template is not, or is masked. It is written a tile at a time.

        Parameters
        ----------
        resolution
            "template" keeps the template's pixel size. "image" gives the image's own grid.
        picture
            A file or an array on the template's grid to move instead, such as its labels or its z-stack.
        crop
            Cover only the object's bounding box, whose place is then the file's stage position.
        order, channel_axis, progress
            As in `warp` and `match`.
        """
        moving = moving_picture(self.template, picture, channel_axis)
        write_aligned(path, *warped(moving, self, resolution, crop, order), progress, self.searched)

    def shifted(self, offset: Pair | Array, image_shape: tuple[int, int]) -> Match:
        """Return this match as seen in a larger image, in which the searched one starts at ``offset``."""
        return replace(self, pose=self.pose.shifted(offset), image_shape=image_shape)

    def to_dict(self) -> dict[str, Any]:
        """Return this match's row of the table."""
        pose, options, info = self.pose, self.options, self.searched or ImageInfo()
        quality = self.probability, self.score, self.visible_fraction
        numbers = map(float, [*pose.parameters[:6], *self.std.values(), *quality])
        row: dict[str, Any] = dict(zip(MEASURES, numbers, strict=True))
        optional = {  # None where the column does not apply
            "ambiguous": bool(self.ambiguous),
            "label": self.label,
            "file": None if info.path is None else info.name,
            "frame": None if self.frame is None else int(self.frame),
            "mirrored": bool(pose.mirrored) if options.allow_mirror or pose.mirrored else None,
            "inverted": bool(self.inverted) if options.allow_inverted or self.inverted else None,
            "look_alike": bool(self.look_alike) if options.look_alikes or self.look_alike else None,
            "appearance": self.appearance if "structure" in (options.appearance, self.appearance) else None,
            "interpolated": self.interpolated,
            "by_hand": self.by_hand or None,
            "channel": self.found_channel,
        }
        row |= {name: value for name, value in optional.items() if value is not None}
        if self.world is not None:
            row["world_row"], row["world_col"] = map(float, self.world)
        if options.model == "perspective":
            row["perspective_row"], row["perspective_col"] = map(float, pose.perspective)
        if isinstance(pose.deformation, Wave):
            row.update(zip(_WAVE, pose.deformation.parameters.tolist(), strict=True))
        elif options.deformation == "wave":
            row.update(dict.fromkeys(_WAVE, 0.0))
        row.update({f"mode_{number}": float(value) for number, value in enumerate(self.modes, 1)})
        return row | {name: math.nan if value is None else value for name, value in self.measurements}

    def to_skimage(self) -> Any:
        """Return scikit-image's transform from template to image, in (x, y), without the deformation."""
        from skimage.transform import AffineTransform, ProjectiveTransform

        kind = ProjectiveTransform if any(self.pose.perspective) else AffineTransform
        return kind(matrix=self.homography[np.ix_([1, 0, 2], [1, 0, 2])])

    def _warped(
        self, values: Any, order: int, axis: int | None, whole: bool
    ) -> tuple[Array, tuple[int, int]]:
        geometry, blur = self.geometry, template_blur(self.geometry, self.pose)
        if values is None:
            picture = template_picture(self.template, order, blur)
            restore = np.asarray if self.template.mean.ndim == 3 else lambda canvas: canvas[..., 0]
        else:
            shape = geometry.template_shape
            planes, restore = read_planes("values", values, shape, np.s_[:, :], axis, self.channel_axis)
            picture = Interpolator(planes, order, blur)
        box = bounding_box(geometry, self.pose, (0, 0), self.image_shape)
        canvas = picture.blank_canvas(self.image_shape if whole else [at.stop - at.start for at in box])
        origin = box[0].start, box[1].start
        draw_warped(canvas[box] if whole else canvas, picture, geometry, self.pose, origin)
        return restore(canvas), origin

    def __repr__(self) -> str:
        parts = [] if self.frame is None else [f"frame={self.frame}"]
        parts += [repr(self.pose)[len("Pose(") : -1], f"probability={self.probability:.3f}"]
        parts += [f"score={self.score:.3f}", f"visible_fraction={self.visible_fraction:.2f}"]
        flags = "ambiguous", "look_alike", "inverted", "by_hand", "interpolated"
        parts += [f"{name}=True" for name in flags if getattr(self, name)]
        if self.appearance != "intensity":
            parts.append(f"appearance={self.appearance!r}")
        if self.undetermined:
            parts.append(f"undetermined={self.undetermined}")
        return f"Match({', '.join(parts)})"


def _points(points: Any) -> Array:
    points = np.asarray(points, float)
    if points.shape[-1:] != (2,):
        raise ValueError(f"points has shape {points.shape}, but must be (N, 2): a (row, col) for each.")
    return points
