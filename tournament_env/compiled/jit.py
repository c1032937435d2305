"""How plain functions become machine code, and how that code is cached."""

import functools
import hashlib
import sys
import types
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import numba
import numpy as np
from numba.core import event
from numba.extending import overload, register_jitable

from tournament_env.compiled.bounds import BoundedRecord, Bounds
from tournament_env.compiled.lean import LeanCompiler

Function = TypeVar("Function", bound=Callable[..., Any])
Record = Any  # One element of a structured array. Its fields are attributes in compiled code.
# numba's int() keeps a byte a byte. Widening it lets one compiled callee serve all its callers.
wide: Callable[[Any], int] = np.int64  # type: ignore[assignment]

# Without numba's runtime nothing can be allocated, and no reference is counted.
_OPTIONS = {"_nrt": False, "error_model": "numpy"}
INLINED = {"forceinline": True, "pipeline_class": LeanCompiler, **_OPTIONS}
_PACKAGE = Path(__file__).parent.parent


def jitable(function: Function) -> Function:
    """Let compiled code call this function. It is inlined, and so cannot clash in the cache."""
    return register_jitable(**INLINED)(function)


def outlined(function: Function) -> Function:
    """As `jitable`, for a large function of one game that is called from several places."""
    return register_jitable(**INLINED | {"forceinline": False})(function)


def chosen_by_type(choose: Callable[..., Callable[..., Any]]) -> Callable[..., Any]:
    """A function for compiled code whose body `choose` picks from the types of the arguments."""

    def stand_in(*_: Any) -> Any:
        raise NotImplementedError("This runs in compiled code only.")

    overload(stand_in, jit_options=INLINED, strict=False)(choose)
    return stand_in


@functools.cache
def fingerprint(*patterns: str) -> str:
    """A hash of the package's sources that match. numba's cache misses edits to a callee."""
    digest = hashlib.sha256(repr(numba.config.BOUNDSCHECK).encode())
    for path in sorted({path for pattern in patterns for path in _PACKAGE.glob(pattern)}):
        digest.update(path.read_bytes())
    return digest.hexdigest()


class _Notice(event.Listener):
    """Tells a person at a terminal why nothing is happening."""

    def __init__(self, subject: str) -> None:
        self.subject = subject
        self.said = False

    def on_start(self, _: event.Event) -> None:
        if not self.said and sys.stderr is not None and sys.stderr.isatty():
            print(f"Compiling {self.subject}; later runs use the cache.", file=sys.stderr)
        self.said = True

    def on_end(self, _: event.Event) -> None:
        pass


class Kernel:
    """A loop that Python calls. It is compiled, or read from the cache, at its first call.

    The first call fixes the types, and later calls skip numba's dispatch, which costs more than
    a step. So callers always pass the same dtypes, in contiguous arrays that they have checked.
    """

    def __init__(
        self, function: Callable[..., Any], subject: str, sources: str, bounds: Mapping[str, Bounds]
    ) -> None:
        """`sources` is a fingerprint. `bounds` is for the arguments that are arrays of records."""
        self._subject = f"{subject} ({function.__name__.replace('_', ' ')})"
        self._bounds = bounds
        # A cache index of its own, so that processes that start together cannot mix entries.
        identity = hashlib.sha256(repr((sources, bounds)).encode()).hexdigest()[:12]
        self._function = types.FunctionType(function.__code__, function.__globals__)
        self._function.__qualname__ = f"{function.__name__}_{subject}_{identity}"
        self.run: Callable[..., Any] = self._compile_and_run

    def _type_of(self, name: str, argument: Any) -> Any:
        kind = numba.typeof(argument)
        if name in self._bounds:
            return kind.copy(dtype=BoundedRecord(kind.dtype, self._bounds[name]))
        return kind

    def _compile_and_run(self, *arguments: Any) -> Any:
        options: dict[str, Any] = {"nogil": True, "no_cfunc_wrapper": True, **_OPTIONS}
        try:
            self._dispatcher = numba.njit(cache=True, **options)(self._function)
        except RuntimeError:  # There is no writable folder for a cache.
            self._dispatcher = numba.njit(**options)(self._function)
        signature = tuple(map(self._type_of, self._function.__code__.co_varnames, arguments))
        with event.install_listener("numba:compile", _Notice(self._subject)):
            self.run = self._dispatcher.compile(signature)
        return self.run(*arguments)
