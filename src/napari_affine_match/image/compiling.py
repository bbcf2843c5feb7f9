"""Compiling kernels with Numba, and keeping them on disk for the next session."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from numbers import Number
from types import CodeType
from typing import Any

import numpy as np
from numba import config, njit
from numba.core.caching import FunctionCache


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function on its first call. It releases the GIL, and is cached if a folder is writable."""
    # Never parallel=True: Numba's fallback threading layer aborts when two threads enter it at once.
    compiled = njit(nogil=True, fastmath=True, error_model="numpy", no_cfunc_wrapper=True)(function)
    if not config.DISABLE_JIT:
        with suppress(RuntimeError):  # no folder is writable, so every session compiles
            compiled._cache = _Cache(function)
    return compiled


class _Cache(FunctionCache):
    """Numba's cache watches only a kernel's own file. This one also watches all that is compiled into it."""

    def _index_key(self, signature: Any, codegen: Any) -> tuple[Any, ...]:
        parts = _ingredients(self._py_func.__code__, self._py_func.__globals__, set())
        return *super()._index_key(signature, codegen), hashlib.sha256(b"".join(parts)).hexdigest()

    def save_overload(self, signature: Any, data: Any) -> None:
        with suppress(OSError):  # a full disk costs only the next session's time
            super().save_overload(signature, data)


def _ingredients(code: CodeType, names: dict[str, Any], seen: set[CodeType]) -> Iterator[bytes]:
    """Yield a function's code and the constants that it uses, and the same for each kernel that it calls."""
    if code in seen:
        return
    seen.add(code)
    yield code.co_code + repr(code.co_names).encode()
    for value in (*code.co_consts, *map(names.get, code.co_names)):
        if isinstance(value, CodeType):
            yield from _ingredients(value, names, seen)
        elif called := getattr(value, "py_func", None):
            yield repr(called.__defaults__).encode()
            yield from _ingredients(called.__code__, called.__globals__, seen)
        elif isinstance(value, np.ndarray):
            yield value.tobytes()
        elif isinstance(value, Number | tuple | np.dtype):
            yield repr(value).encode()
