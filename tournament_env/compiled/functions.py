"""Passing an object whose attributes are functions to compiled code, such as a game.

Each such object gets a numba type of its own. So `game.flip(state, setup)` is an ordinary call in
Python, and in compiled code a direct call, which is inlined and costs nothing.
"""

from collections.abc import Callable, Mapping
from typing import Any, Protocol

from numba import types
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import NativeValue, lower_getattr_generic, models, register_model, unbox

from tournament_env.compiled.fingerprint import fingerprint

Functions = Mapping[str, Callable[..., Any] | None]


class HasFunctions(Protocol):
    @property
    def compiled_functions(self) -> Functions:
        """The attributes that compiled code may use, by name."""


class FunctionsType(types.Dummy):
    """It holds only a name, since it is written to the cache."""


_functions_by_name: dict[str, Functions] = {}


def type_of(owner: HasFunctions) -> FunctionsType:
    functions = owner.compiled_functions
    name = f"Functions_{fingerprint(*functions.items())[:24]}"
    _functions_by_name.setdefault(name, functions)
    return FunctionsType(name)


register_model(FunctionsType)(models.OpaqueModel)


@infer_getattr
class _Attributes(AttributeTemplate):
    key = FunctionsType

    def generic_resolve(self, kind: FunctionsType, name: str) -> Any:
        return self.context.resolve_value_type(_functions_by_name[kind.name][name])


@lower_getattr_generic(FunctionsType)
def _attribute(context: Any, *_: Any) -> Any:
    return context.get_dummy_value()


@unbox(FunctionsType)
def _unbox(_kind: Any, _value: Any, unboxing: Any) -> Any:
    return NativeValue(unboxing.context.get_dummy_value())
