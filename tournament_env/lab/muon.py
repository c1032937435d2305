"""torch's Muon, at a speed that does not depend on the processor's support for bfloat16."""

from collections.abc import Callable
from typing import Any

import torch
from torch.overrides import TorchFunctionMode


class ProductsInFloat32(TorchFunctionMode):
    """Within it, bfloat16 matrices are multiplied in float32, and the product is rounded back.

    Muon multiplies in bfloat16, which torch emulates very slowly on a processor without AVX-512.
    A processor that supports it also sums in float32, so the results differ only by rounding.
    """

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: Any,
        args: tuple[Any, ...] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        if func in (torch.addmm, torch.Tensor.matmul) and args[0].dtype == torch.bfloat16:
            return func(*(matrix.float() for matrix in args), **kwargs or {}).bfloat16()
        return func(*args, **kwargs or {})
