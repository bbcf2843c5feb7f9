"""Dataclasses and arrays as JSON values, and back with every value checked by pydantic.

A dataclass's own fields are its schema. So a new field is saved and checked with no change here, and a
file that lacks it gets the field's default.
"""

from __future__ import annotations

import base64
import operator
from dataclasses import MISSING, fields, is_dataclass
from functools import cache, reduce
from types import UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

import numpy as np
from numpy.typing import NDArray


def plain(value: Any) -> Any:
    """Return what JSON holds for a dataclass, an array or a NumPy number. Parts are left as they are."""
    if isinstance(value, np.ndarray):
        data = base64.b64encode(value.tobytes()).decode("ascii")
        return {"dtype": value.dtype.str, "shape": value.shape, "base64": data}
    if isinstance(value, np.generic):
        return value.item()
    return {part.name: getattr(value, part.name) for part in fields(value)}


def checked(hint: Any, values: Any) -> Any:
    """Return JSON values as the annotated type, or raise a ``ValueError`` that names the first bad one."""
    from pydantic import TypeAdapter, ValidationError

    try:
        return TypeAdapter(schema(hint)).validate_python(values)
    except ValidationError as errors:
        error = errors.errors(include_input=False)[0]
        where, problem = ".".join(map(str, error["loc"])), error["msg"].removeprefix("Value error, ")
        if error["type"] in ("missing", "extra_forbidden"):
            raise ValueError(f"{where} is {'missing' if error['type'] == 'missing' else 'unknown'}") from None
        raise ValueError(f"{where}: {problem}" if where else problem) from None


def number(low: float | None = None, high: float | None = None, kind: type = float) -> Any:
    """Return the annotation of a finite number between two limits, which are allowed."""
    from pydantic import BeforeValidator, Field

    limits = Field(strict=True, ge=low, le=high, allow_inf_nan=False if kind is float else None)
    return Annotated[float, limits] if kind is float else Annotated[int, limits, BeforeValidator(_whole)]


def _whole(value: Any) -> Any:
    """Some programs write every number with a point."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


def record(name: str, parts: dict[str, Any], build: Any = dict) -> Any:
    """Return the annotation of a JSON object that is passed to ``build`` as keywords.

    Each part is an annotation, or an annotation and a default.
    """
    from pydantic import AfterValidator, create_model

    parts = {key: part if isinstance(part, tuple) else (part, ...) for key, part in parts.items()}
    # Under other names, since a model keeps some for its own attributes.
    definitions: Any = {f"{key}_": (schema(hint), default) for key, (hint, default) in parts.items()}
    config: Any = {"extra": "forbid", "alias_generator": lambda key: key[:-1], "protected_namespaces": ()}
    model = create_model(name, __config__=config, **definitions)
    return Annotated[model, AfterValidator(lambda read: build(**{key[:-1]: value for key, value in read}))]


def parts_of(cls: Any) -> dict[str, tuple[Any, Any]]:
    """Return each field of a dataclass as a part of a ``record``."""
    hints, parts = get_type_hints(cls, include_extras=True), {}
    for part in fields(cls):
        default = part.default if part.default_factory is MISSING else part.default_factory()
        parts[part.name] = hints[part.name], ... if default is MISSING else default
    return parts


@cache
def schema(hint: Any) -> Any:
    """Return the annotation by which pydantic reads what ``plain`` wrote, converting no text to numbers."""
    from pydantic import Field, StrictBool

    if hint == NDArray[Any]:
        dtype = Annotated[str, Field(pattern=r"^(\|[biu]1|[<>][iuf][248]|[<>]f16)$")]
        return record("array", {"dtype": dtype, "shape": list[number(0, 2**31, int)], "base64": str}, _array)  # type: ignore[misc]
    origin = get_origin(hint)
    if origin is None and isinstance(hint, type) and is_dataclass(hint):
        return record(hint.__name__, parts_of(hint), hint)
    if origin in (None, Annotated, Literal):
        return {bool: StrictBool, int: number(kind=int), float: number()}.get(hint, hint)
    arguments = tuple(map(schema, get_args(hint)))
    return reduce(operator.or_, arguments) if origin in (Union, UnionType) else origin[arguments]


def _array(**values: Any) -> NDArray[Any]:
    data = base64.b64decode(values["base64"], validate=True)
    try:
        return np.frombuffer(data, values["dtype"]).reshape(values["shape"]).copy()
    except TypeError as error:  # a long double, on a machine that has none
        raise ValueError(str(error)) from None
