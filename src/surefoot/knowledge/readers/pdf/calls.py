"""Calls a function of pdfium once for each of a page's characters or objects.

pypdfium2 checks the pointers of every call, which takes longer than the call. These pass plain addresses instead, so
the caller must hold the lock, and keep the page open.
"""

import ctypes
from collections.abc import Callable, Iterable
from functools import cache
from itertools import repeat
from typing import Any

import numpy as np
import pypdfium2.raw as raw
from numpy.typing import DTypeLike, NDArray


def address(handle: Any) -> int:
    return ctypes.cast(handle, ctypes.c_void_p).value or 0


@cache
def _function(name: str) -> Callable[..., Any]:
    def plain(kind: Any) -> Any:
        return ctypes.c_void_p if hasattr(kind, "contents") else kind

    declared = getattr(raw, name)
    return ctypes.PYFUNCTYPE(plain(declared.restype), *map(plain, declared.argtypes))(address(declared))


def returned(name: str, *arguments: Iterable[int]) -> list[Any]:
    """What the function returns for each set of arguments."""
    return list(map(_function(name), *arguments))


def written(name: str, count: int, dtype: DTypeLike, width: int, *arguments: Iterable[int]) -> NDArray[Any]:
    """The `width` numbers that the function writes through its last arguments, as a row for each of `count` calls."""
    rows = np.zeros((count, width), dtype)
    start, size = rows.ctypes.data, rows.itemsize
    pointers = len(getattr(raw, name).argtypes) - len(arguments)
    returned(name, *arguments, *(range(start + at * size, start + rows.nbytes, width * size) for at in range(pointers)))
    return rows


def of_each(handle: Any) -> Iterable[int]:
    return repeat(address(handle))
