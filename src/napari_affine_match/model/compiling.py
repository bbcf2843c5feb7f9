"""Compiling kernels with Numba, and keeping them on disk for the next session."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property, update_wrapper
from numbers import Number
from types import CodeType
from typing import Any

import numpy as np


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function on its first call. It releases the GIL, and is cached if a folder is writable."""
    return update_wrapper(_Kernel(function), function)


class _Kernel:
    """Stands for a compiled function until that is needed, since Numba takes half of the package's import."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.py_func = function

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self.compiled(*arguments, **keywords)

    @property
    def _numba_type_(self) -> Any:
        """How Numba sees it, when another kernel calls it."""
        return self.compiled._numba_type_

    @cached_property
    def compiled(self) -> Any:
        from numba import config, njit
        from numba.core.caching import FunctionCache

        function = self.py_func

        class Cache(FunctionCache):
            """Numba's own watches only a kernel's file. This one watches all that is compiled into it."""

            def _index_key(self, signature: Any, codegen: Any) -> tuple[Any, ...]:
                parts = _ingredients(function.__code__, function.__globals__, set())
                return *super()._index_key(signature, codegen), hashlib.sha256(b"".join(parts)).hexdigest()

            def save_overload(self, signature: Any, data: Any) -> None:
                with suppress(OSError):  # a full disk costs only the next session's time
                    super().save_overload(signature, data)

        # Never parallel=True: Numba's fallback threading layer aborts when two threads enter it at once.
        compiled = njit(nogil=True, fastmath=True, error_model="numpy", no_cfunc_wrapper=True)(function)
        if not config.DISABLE_JIT:
            with suppress(RuntimeError):  # no folder is writable, so every session compiles
                compiled._cache = Cache(function)
        return vars(self).setdefault("compiled", compiled)  # the first, if two threads got here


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
