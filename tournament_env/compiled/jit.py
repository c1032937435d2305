"""Marking functions so that compiled code can call them. Python can always call them too."""

import weakref
from collections.abc import Callable
from typing import Any, TypeVar

from numba import types
from numba.core.extending import _Intrinsic
from numba.extending import register_jitable

from tournament_env.compiled.lean import LeanCompiler
from tournament_env.support.imports import PACKAGE

Function = TypeVar("Function", bound=Callable[..., Any])
Record = Any  # One element of a structured array. Its fields are attributes in compiled code.

# Without numba's runtime nothing can be allocated, and no reference is counted.
OPTIONS = {"_nrt": False, "error_model": "numpy"}
INLINED = {"forceinline": True, "pipeline_class": LeanCompiler, **OPTIONS}

_registered: weakref.WeakSet[Any] = weakref.WeakSet()


def jitable(function: Function) -> Function:
    """Let compiled code call this function. It is inlined into each caller."""
    vars(function)["is_inlined"] = True
    return register(function)


def outlined(function: Function) -> Function:
    """As `jitable`, for a large function of one game that is called from several places."""
    vars(function)["is_inlined"] = False
    return register(function)


def is_jitable(function: object) -> bool:
    return hasattr(function, "is_inlined")


def register(function: Function) -> Function:
    """Tell numba of a marked function. A copy that was sent to a worker has only the mark."""
    if function not in _registered:
        _registered.add(function)
        options = INLINED | {"forceinline": vars(function)["is_inlined"]}
        # A wrong index in a user's rule must raise an error, and not corrupt memory.
        if str(function.__module__).partition(".")[0] != PACKAGE:
            options["boundscheck"] = True
        register_jitable(**options)(function)
    return function


class Primitive(_Intrinsic):  # type: ignore[misc]
    """An operation that is written in LLVM's instructions, with a twin in plain Python."""

    twin: Callable[..., Any]

    def __call__(self, *arguments: Any) -> Any:
        return self.twin(*arguments)

    def __reduce__(self) -> str:
        return self.__name__


def primitive(twin: Function) -> Callable[[Callable[..., Any]], Function]:
    """Decorate a definition that numba's `intrinsic` would take."""

    def define(definition: Callable[..., Any]) -> Any:
        made = Primitive(definition.__name__, definition, prefer_literal=True)
        made.twin = twin
        made._register()
        return made

    return define


@primitive(int)
def wide(_: Any, number: Any) -> Any:
    """The number as an int64. numba's `int` keeps a byte a byte, and compiles a callee for each."""
    return types.int64(types.int64), lambda _context, _builder, _, values: values[0]
