"""Kernels: functions in Numba's subset of Python that run as plain Python until compiling them pays.

Loading Numba costs more than a textbook model's whole run. So the process keeps an account of the time
it has spent without compiled code, and a kernel loads once that, with the job at hand, outweighs the price.
"""

from __future__ import annotations

import os
import sys
import zlib
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from time import perf_counter
from typing import Any, ClassVar, Generic, ParamSpec, TypeVar

import numpy as np

from pmdsl.core.cache import cache_folder
from pmdsl.core.context import Context
from pmdsl.core.errors import TimedOut

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
Function = TypeVar("Function", bound=Callable[..., Any])

# Prices in seconds. Compiling takes longer than its price, but every later process gains from it.
_IMPORT_PRICE = 0.45
_LOAD_PRICE = 0.02
_COMPILE_PRICE = 4.0
# A process that has been busy is likely to stay so.
_PAST_WEIGHT = 3

MOST_UNROLLED = 8

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": True}
_unregistered: list[Callable[..., Any]] = []


def helper(function: Function) -> Function:
    """Mark a function that kernels call. It allocates no array, and lives in its callers' file,
    because Numba renews a cached kernel only when that file changes."""
    _unregistered.append(function)
    return function


def width_of(size: int) -> tuple[int, ...]:
    """A kernel's first argument, if it has a variant for each small size. The compiler knows a tuple's length."""
    return (0,) * (size + 1 if size <= MOST_UNROLLED else 1)


def scratch(width: tuple[int, ...], shape: tuple[int, ...]) -> Any:
    """An empty array of floats for a kernel's own use, no larger than a square of its size."""
    return np.empty(shape)


class Kernel(Generic[Arguments, Result]):
    """The decorator. A kernel meets no infinity and no NaN, and is called with one set of types."""

    spent: ClassVar[float] = 0.0

    def __init__(self, function: Callable[Arguments, Result], variant: str = "") -> None:
        self.plain = function
        self.compiled: Callable[Arguments, Result] | None = None
        self._variant = variant
        self._on_disk: bool | None = None
        self._by_width: dict[int, Kernel[Arguments, Result]] = {}

    def variant(self, name: str) -> Kernel[Arguments, Result]:
        """The same function for another set of types, which is compiled apart."""
        return Kernel(self.plain, name)

    def sized(self, width: tuple[int, ...]) -> Kernel[Arguments, Result]:
        """The variant that takes this width."""
        if len(width) not in self._by_width:
            self._by_width[len(width)] = self.variant(str(len(width)))
        return self._by_width[len(width)]

    @staticmethod
    def charge(seconds: float) -> None:
        """Record time that compiled code would have saved."""
        Kernel.spent += seconds

    def pays(self, seconds: float) -> bool:
        """Whether to use the compiled form for a job that takes this long without it."""
        if self.compiled:
            return True
        price = _LOAD_PRICE if "numba" in sys.modules else _IMPORT_PRICE
        gain = _PAST_WEIGHT * Kernel.spent + seconds
        return gain > price and (gain > _COMPILE_PRICE or self._is_on_disk())

    def choose(self, seconds: float, context: Context) -> Callable[Arguments, Result]:
        """The form to call for a job that takes this long as plain Python."""
        if self.compiled:
            return self.compiled
        if not self.pays(seconds):
            return self._run_plain
        if not self._is_on_disk():
            context.check("compiling fast code, once for this install")
        return self._run_first

    def _run_plain(self, *arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        started = perf_counter()
        result = self.plain(*arguments, **keywords)
        Kernel.charge(perf_counter() - started)
        return result

    def _run_first(self, *arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        if not self.compiled:
            self.compiled = self._compile(arguments)
        return self.compiled(*arguments, **keywords)

    def _compile(self, arguments: tuple[Any, ...]) -> Callable[Arguments, Result]:
        import shutil

        import numba
        from numba.extending import register_jitable

        import_module("pmdsl.core.stack")
        while _unregistered:
            register_jitable(_nrt=False, forceinline=True, **_OPTIONS)(_unregistered.pop())
        types = tuple(map(numba.typeof, arguments))
        compiled: Callable[Arguments, Result]
        if marker := self._marker():
            # The setting is the whole process's, so the user's own Numba code gets it back.
            theirs, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(marker.parent)
            try:
                compiled = numba.njit([types], cache=True, nogil=True, **_OPTIONS)(self.plain)
                marker.touch()
                return compiled
            except TimedOut:
                raise
            except Exception:
                # A damaged cache or a full disk raises many kinds of error. A fault of ours comes again below.
                shutil.rmtree(marker.parent, ignore_errors=True)
            finally:
                numba.config.CACHE_DIR = theirs
        compiled = numba.njit([types], nogil=True, **_OPTIONS)(self.plain)
        return compiled

    def _is_on_disk(self) -> bool:
        if self._on_disk is None:
            marker = self._marker()
            self._on_disk = marker is not None and marker.exists()
        return self._on_disk

    def _marker(self) -> Path | None:
        """A file that exists once this version of the kernel is cached, to know it without importing Numba."""
        folder = cache_folder()
        file = self.plain.__code__.co_filename
        version = zlib.crc32(f"{file} {os.stat(file).st_mtime} {sys.prefix} {sys.version}".encode())
        return folder / "kernels" / f"{self.plain.__name__}{self._variant}-{version:08x}" if folder else None


class IndexingKernel(Kernel[Arguments, Result]):
    """One that only reads and writes single items of flat arrays, which plain Python does faster through views."""

    def _run_plain(self, *arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        return super()._run_plain(*map(_viewed, arguments), **keywords)


def _viewed(argument: Any) -> Any:
    if isinstance(argument, tuple):
        return type(argument)(*map(_viewed, argument))
    return argument.data if isinstance(argument, np.ndarray) else argument
