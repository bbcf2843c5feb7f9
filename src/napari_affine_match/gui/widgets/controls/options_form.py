"""A control for each of the ``Options``, which starts at that option's default."""

from __future__ import annotations

from dataclasses import fields
from typing import Any

from magicgui.widgets import CheckBox, ComboBox, LineEdit

from ....files import plain
from ....model import APPEARANCES, DEFORMATIONS, METHODS, MODELS, Options, Prior
from .basic import Form, folded, pair

# Each option's label and tooltip, by its section.
_MAIN = {
    "model": "Model: How the template may move. Translation: shift only. Rigid: also turn. Similarity: also "
    "grow or shrink. Affine: also stretch and shear. Perspective: a flat object seen at an angle.",
    "deformation": "Deformation: Local bending on top of the model. Elastic: any smooth warp, as of tissue. "
    "Wave: one radial ripple.",
    "channel": "Only channel: Use just one of the colors or joined channels: its name, or its number from 0.",
}
_RANGES = {
    "rotation_range": "Rotation (°): Counter-clockwise. To cross the half turn, go past it: 170 to 190.",
    "scale_range": "Scale: Sizes to search, as multiples of the template's. Narrower is quicker.",
    "max_stretch": "Max stretch: The largest ratio between the object's two principal scales.",
    "allow_mirror": "Also mirrored: Also seek the template's mirror image, as of a flipped section.",
    "allow_inverted": "Also inverted: Also seek reversed contrast: dark where the template is bright.",
}
_COUNTS = {
    "look_alikes": "Accept: Others of its kind: one cell finds other cells. Only copies: just the thing "
    "itself. Auto: decide from the images.",
    "appearance": "Compare: Intensity: the same picture, at any brightness. Structure: where edges lie, as "
    "between two stains or modalities. Auto: structure, where intensity finds nothing.",
    "min_probability": "Min probability: A candidate counts as a match from this probability, 0 to 1.",
    "min_score": "Min score: A further cut on how alike a match looks, 0 to 1.",
    "max_matches": "Max matches: Keep at most this many matches of one plane, best first.",
    "max_overlap": "Max overlap: Of two matches that share more than this part, only the better is kept.",
}
_PRIORS = {
    "scale_precision": "Scale precision: Larger pulls the scales toward 1 when the image is unclear.",
    "shear_mode": "Shear mode (°): The most likely shear.",
    "shear_width": "Shear width (°): Smaller pulls the shear toward its mode when the image is unclear.",
    "amplitude_std": "Wave amplitude (px): The spread of a wave's amplitude. Smaller favors gentler waves.",
    "wavenumber_std": "Wavenumber (1/px): The spread of a wave's frequency. Smaller favors longer waves.",
    "stiffness": "Stiffness: How much an elastic deformation resists bending. Empty lets the image decide.",
    "huber_threshold": "Huber threshold: Differences above this, in the image's units, count less. Empty "
    "estimates it from the image.",
    "method": "Method: Pyramid: the fast global search. Simplex: the paper's own, for reference; it needs a "
    "mild pose and equal brightness.",
}
_SECTIONS = [
    ("Search ranges", "Which poses to search.", _RANGES),
    ("What counts as a match", "Look-alikes, other stains, and thresholds.", _COUNTS),
    ("Priors and method", "The constants of the model.", _PRIORS),
]
_TEXT = {name: text.split(": ", 1) for name, text in (_MAIN | _RANGES | _COUNTS | _PRIORS).items()}
_CHOICES: dict[str, Any] = {
    "model": MODELS,
    "deformation": [(each or "none", each) for each in DEFORMATIONS],
    "appearance": APPEARANCES,
    "method": [(each.replace("simplex", "simplex (reference)"), each) for each in METHODS],
    "look_alikes": [("auto", None), ("others of its kind", True), ("only copies", False)],
}
_WHEN_EMPTY = {"min_score": "no cut", "max_matches": "no limit", "channel": "all"}


class OptionsForm:
    """The controls, by option name. ``sections`` holds those that are folded away."""

    def __init__(self) -> None:
        self._defaults = _values(Options())
        self.controls = {name: _control(name, default) for name, default in self._defaults.items()}
        self.sections = [folded(*text, Form(*map(self.controls.get, names))) for *text, names in _SECTIONS]  # type: ignore[call-arg]
        self.show(Options())

    def keywords(self) -> dict[str, Any]:
        """Return the options as keyword arguments."""
        values = {name: _read(name, each, self._defaults[name]) for name, each in self.controls.items()}
        try:
            values["prior"] = Prior(**{part.name: values.pop(part.name) for part in fields(Prior)})
            Options(**values)
        except ValueError as error:  # it begins with the option's name, where the form shows a label
            name, _, rest = str(error).partition(" ")
            raise ValueError(f"{_TEXT.get(name.removeprefix('Prior.'), [name])[0]} {rest}") from None
        return values

    def show(self, options: Options, old: Options | None = None) -> list[str]:
        """Set every control, or only those of the options that differ from ``old``. Return their labels."""
        values, before = _values(options), old and _values(old)
        names = [name for name in values if not before or values[name] != before[name]]
        for name in names:
            _write(self.controls[name], values[name])
        return [_TEXT[name][0] for name in names]


def _values(options: Options) -> dict[str, Any]:
    values = plain(options) | plain(options.prior)
    return {name: values[name] for name in _TEXT}


def _control(name: str, default: Any) -> Any:
    """Numbers get text boxes rather than spin boxes, since they run from 1e-9 to 1e9, and may be empty."""
    label, tooltip = _TEXT[name]
    shared = {"name": name, "label": label, "tooltip": tooltip}
    if name in _CHOICES:
        return ComboBox(choices=_CHOICES[name], **shared)
    if isinstance(default, bool):
        return CheckBox(**shared)
    if isinstance(default, tuple | list):
        return pair(*(LineEdit(tooltip=f"{end} {tooltip}") for end in ("From.", "To.")), **shared)
    box = LineEdit(**shared)
    box.native.setPlaceholderText(_WHEN_EMPTY.get(name, "automatic") if default is None else f"{default:g}")
    return box


def _write(control: Any, value: Any) -> None:
    if isinstance(value, tuple | list):
        for end, each in zip(control, value, strict=True):
            _write(end, each)
    elif isinstance(control, LineEdit):
        control.value = "" if value is None else str(value).removesuffix(".0" * isinstance(value, float))
    else:
        control.value = value


def _read(name: str, control: Any, default: Any) -> Any:
    if isinstance(default, tuple | list):
        return tuple(_read(name, end, usual) for end, usual in zip(control, default, strict=True))
    if not isinstance(control, LineEdit):
        return control.value
    text, whole = control.value.strip(), name in ("max_matches", "channel")
    try:
        return default if not text else int(text) if whole else float(text)
    except ValueError:
        if name == "channel":
            return text
        need = "a whole number" if whole else "a number, such as 0.5"
        raise ValueError(f"{_TEXT[name][0]} is {text!r}, but must be {need}.") from None
