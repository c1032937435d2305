"""Optional dependencies."""

import importlib.util

_MODULES = {
    "train": ("torch", "stable_baselines3", "sb3_contrib", "safetensors", "tensorboard"),
    "ray": ("ray",),
    "peers": ("popgym",),  # The package imports no other.
}


class MissingExtraError(ImportError):
    """An optional dependency is not installed."""


def require_extra(extra: str, purpose: str) -> None:
    """Say what to install, before an import fails without saying it."""
    for module in _MODULES[extra]:
        try:
            is_found = importlib.util.find_spec(module) is not None
        except (ImportError, ValueError):
            is_found = False
        if not is_found:
            raise MissingExtraError(
                f"{purpose} needs {module}, which is not installed. "
                f'Install the {extra} extra. In a clone of tournament-env: pip install ".[{extra}]"'
            )
