"""A numba pipeline for functions that only compiled code calls.

numba optimises each function and makes machine code of it, and then does both again in every
caller. That is most of a cold start, and all but the last is wasted, so this leaves it out.
"""

from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _LeanLibrary(JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _finalize_specific(self) -> None:
        """This would make machine code, of which these functions have none."""

    def _optimize_final_module(self) -> None:
        self._shared_module = self._final_module.clone()
        for module, linkage in (
            (self._shared_module, "linkonce_odr"),  # What callers link in.
            (self._final_module, "available_externally"),  # No machine code is made of these.
        ):
            for function in module.functions:
                if not function.is_declaration:
                    function.linkage = linkage


class LeanCompiler(Compiler):
    def compile_extra(self, function: Any) -> Any:
        # These names are private to numba. Without them, compiling is slower and no less right.
        if hasattr(JITCodeLibrary, "_optimize_final_module"):
            library = _LeanLibrary(self.state.targetctx.codegen(), function.__qualname__)
            if hasattr(library, "_shared_module"):
                self.state.library = library
        return super().compile_extra(function)
