"""A control for each of the ``Options``, which starts at that option's default."""

from __future__ import annotations

from dataclasses import fields
from typing import Any

from magicgui.widgets import CheckBox, ComboBox, Container, LineEdit
from qtpy.QtWidgets import QWidget

from ...files import plain
from ...model import APPEARANCES, DEFORMATIONS, METHODS, MODELS, Options, Prior
from .controls import Form, folded

_TEXT = {
    "model": (
        "Model",
        (
            "How the template may move. Translation: shift only. Rigid: also turn. Similarity: also grow or "
            "shrink. Affine: also stretch and shear. Perspective: a flat object seen at an angle."
        ),
    ),
    "deformation": (
        "Deformation",
        "Local bending on top of the model. Elastic: any smooth warp, as of tissue. Wave: one radial ripple.",
    ),
    "appearance": (
        "Compare",
        (
            "Intensity: the same picture, at any brightness. Structure: where edges lie, as between two "
            "stains or modalities. Auto: structure, where intensity finds nothing."
        ),
    ),
    "channel": (
        "Only channel",
        "Use just this one of the colors or joined channels: its name, or its number from 0.",
    ),
    "look_alikes": (
        "Accept",
        (
            "Others of its kind: one cell finds other cells. Only copies: just the thing itself. "
            "Auto: decide from the images."
        ),
    ),
    "rotation_range": (
        "Rotation (°)",
        "Angles to search, counter-clockwise. To cross the half turn, go past it: 170 to 190.",
    ),
    "scale_range": ("Scale", "Sizes to search, as multiples of the template's. Narrower is quicker."),
    "max_stretch": ("Max stretch", "The largest ratio between the object's two principal scales."),
    "allow_mirror": ("Also mirrored", "Also seek the template's mirror image, as of a flipped section."),
    "allow_inverted": ("Also inverted", "Also seek reversed contrast: dark where the template is bright."),
    "min_probability": ("Min probability", "A candidate counts as a match from this probability, 0 to 1."),
    "min_score": ("Min score", "A further cut on how alike a match looks, 0 to 1."),
    "max_matches": ("Max matches", "Keep at most this many matches of one plane, best first."),
    "max_overlap": (
        "Max overlap",
        "Of two matches that share more than this part of their area, only the better is kept.",
    ),
    "method": (
        "Method",
        (
            "Pyramid: the fast global search. Simplex: the paper's own, for reference; it needs a mild "
            "pose and equal brightness."
        ),
    ),
    "huber_threshold": (
        "Huber threshold",
        "Differences above this, in the image's units, count less. Empty estimates it from the image.",
    ),
    "scale_precision": ("Scale precision", "Larger pulls the scales toward 1 when the image is unclear."),
    "shear_mode": ("Shear mode (°)", "The most likely shear."),
    "shear_width": ("Shear width (°)", "Smaller pulls the shear toward its mode when the image is unclear."),
    "amplitude_std": (
        "Wave amplitude (px)",
        "The spread of a wave's amplitude. Smaller favors gentler waves.",
    ),
    "wavenumber_std": ("Wavenumber (1/px)", "The spread of a wave's frequency. Smaller favors longer waves."),
    "stiffness": (
        "Stiffness",
        "How much an elastic deformation resists bending. Empty lets the image decide.",
    ),
}
_CHOICES = {
    "model": MODELS,
    "deformation": DEFORMATIONS,
    "appearance": APPEARANCES,
    "method": METHODS,
    "look_alikes": (None, True, False),
}
_ITEM_NAMES = {True: "others of its kind", False: "only copies", "simplex": "simplex (reference)"}
_WHEN_EMPTY = {
    "min_score": "no cut",
    "max_matches": "no limit",
    "channel": "all",
    "look_alikes": "auto",
    "deformation": "none",
}
_PRIOR = [part.name for part in fields(Prior)]

_RANGES = ["rotation_range", "scale_range", "max_stretch", "allow_mirror", "allow_inverted"]
_THRESHOLDS = ["look_alikes", "min_probability", "min_score", "max_matches", "max_overlap"]


class OptionsForm:
    """The controls, by option name. ``sections`` holds those that are folded away."""

    def __init__(self) -> None:
        options = Options()
        self._defaults = {name: getattr(options.prior if name in _PRIOR else options, name) for name in _TEXT}
        self.controls = {name: _control(name, default) for name, default in self._defaults.items()}
        groups = [
            ("Search ranges", "Which poses to search.", _RANGES),
            ("Thresholds", "Which candidates count as matches.", _THRESHOLDS),
            (
                "Priors and method",
                "The constants of the model.",
                [*_PRIOR, "huber_threshold", "appearance", "method"],
            ),
        ]
        self.sections: list[QWidget] = [
            folded(title, tooltip, Form(self.controls[name] for name in names))
            for title, tooltip, names in groups
        ]

    def keywords(self) -> dict[str, Any]:
        """Return the options as keyword arguments."""
        values = {name: self._value(name) for name in self.controls}
        try:
            values["prior"] = Prior(**{name: values.pop(name) for name in _PRIOR})
            Options(**values)
        except ValueError as error:  # it begins with the option's name, where the form shows a label
            name, _, rest = str(error).partition(" ")
            raise ValueError(f"{_TEXT.get(name.removeprefix('Prior.'), (name,))[0]} {rest}") from None
        return values

    def change(self, old: Options, new: Options) -> list[str]:
        """Set the controls of the options that differ. Return their labels."""
        before, after = (plain(options) | plain(options.prior) for options in (old, new))
        names = [name for name in self.controls if before[name] != after[name]]
        self._set({name: after[name] for name in names})
        return [_TEXT[name][0] for name in names]

    def show(self, options: Options) -> None:
        """Set every control."""
        values = plain(options) | plain(options.prior)
        self._set({name: values[name] for name in self.controls})

    def _set(self, values: dict[str, Any]) -> None:
        for name, value in values.items():
            control = self.controls[name]
            if isinstance(control, Container):
                control[0].value, control[1].value = map(_text, value)
            else:
                control.value = _text(value) if isinstance(control, LineEdit) else value

    def _value(self, name: str) -> Any:
        control, default = self.controls[name], self._defaults[name]
        if isinstance(control, Container):
            return tuple(_number(name, end.value, usual) for end, usual in zip(control, default, strict=True))
        return _number(name, control.value, default) if isinstance(control, LineEdit) else control.value


def _control(name: str, default: Any) -> Any:
    label, tooltip = _TEXT[name]
    shared = {"name": name, "label": label, "tooltip": tooltip}
    if name in _CHOICES:
        choices = [
            (_WHEN_EMPTY[name] if value is None else _ITEM_NAMES.get(value, value), value)
            for value in _CHOICES[name]
        ]
        return ComboBox(choices=choices, value=default, **shared)
    if isinstance(default, bool):
        return CheckBox(value=default, **shared)
    if not isinstance(default, tuple):
        return _number_box(default, _WHEN_EMPTY.get(name, "automatic"), **shared)
    ends = [
        _number_box(end, "", tooltip=f"{side} {tooltip}")
        for side, end in zip(("From.", "To."), default, strict=True)
    ]
    pair = Container(widgets=ends, layout="horizontal", labels=False, **shared)
    pair.margins = (0, 0, 0, 0)
    return pair


def _text(value: float | str | None) -> str:
    return "" if value is None else str(value).removesuffix(".0" * isinstance(value, float))


def _number_box(default: float | None, when_empty: str, **shared: Any) -> LineEdit:
    """A text box rather than a spin box, since values run from 1e-9 to 1e9, and may be left empty."""
    text = "" if default is None else f"{default:g}"
    box = LineEdit(value=text, **shared)
    box.native.setPlaceholderText(text or when_empty)
    box.native.setMinimumWidth(40)
    return box


def _number(name: str, text: str, default: float | None) -> float | str | None:
    if not text.strip():
        return default
    whole = name in ("max_matches", "channel")
    try:
        return int(text) if whole else float(text)
    except ValueError:
        if name == "channel":
            return text.strip()
        need = "a whole number" if whole else "a number, such as 0.5"
        raise ValueError(f"{_TEXT[name][0]} is {text!r}, but must be {need}.") from None
