"""Finding users' own code by `module:attribute`."""

import importlib
import os
import re
import sys
from collections.abc import Iterable
from typing import Any

from tournament_env.support.checks import unknown

PACKAGE = __name__.partition(".")[0]
TRUST_VARIABLE = "TOURNAMENT_TRUST"
REFERENCE = re.compile(r"[^\W\d]\w*(\.[^\W\d]\w*)*:[^\W\d]\w*(\.[^\W\d]\w*)*")


def load_attribute(reference: str, what: str) -> Any:
    """Import `module:attribute`, which must be a class or a function."""
    found = load_value(reference, what)
    if not callable(found):
        raise ValueError(f"The {what} {reference!r} must be a class or a function that makes one.")
    return found


def load_value(reference: str, what: str) -> Any:
    """Import `module:attribute`. The current folder is searched last, as a script would expect."""
    if not REFERENCE.fullmatch(reference):
        raise ValueError(f"The {what} {reference!r} is not of the form module:attribute.")
    module_name, _, attributes = reference.partition(":")
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())
    importlib.invalidate_caches()
    try:
        found = importlib.import_module(module_name)
    except Exception as error:
        cause = f"{type(error).__name__}: {error}".rstrip(".")
        is_missing = isinstance(error, ModuleNotFoundError)
        raise ValueError(
            f"Cannot import the {what} {reference!r}: {cause}."
            + " Its module must import from the current folder or from PYTHONPATH." * is_missing
        ) from error
    for name in attributes.split("."):
        if not hasattr(found, name):
            public = [key for key in dir(found) if not key.startswith("_")]
            raise unknown(f"attribute of {module_name}", name, public)
        found = getattr(found, name)
    return found


def require_trust(names: Iterable[str], source: str, trust: Iterable[str] | None = None) -> None:
    """Importing runs code, so a file may name only modules that the caller has named too.

    `trust` is None where the caller has no way to name them but the environment variable.
    """
    given = [trust] if isinstance(trust, str) else list(trust or ())
    trusted = {name.strip() for name in (*given, *os.environ.get(TRUST_VARIABLE, "").split(","))}
    for name in filter(REFERENCE.fullmatch, names):
        module = name.partition(":")[0]
        if module not in trusted:
            flag = "" if trust is None else f"pass --trust {module} or "
            raise ValueError(
                f"{source} names the code {name!r}, so loading it would run the module {module!r}. "
                f"If you trust it, {flag}set the environment variable {TRUST_VARIABLE}={module}"
            )
