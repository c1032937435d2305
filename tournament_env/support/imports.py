"""Finding users' own code by `module:attribute`."""

import importlib
import os
import re
import sys
from typing import Any

from tournament_env.support.checks import unknown

REFERENCE = re.compile(r"[^\W\d]\w*(\.[^\W\d]\w*)*:[^\W\d]\w*(\.[^\W\d]\w*)*")


def load_attribute(reference: str, what: str) -> Any:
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
        raise ValueError(
            f"Cannot import the {what} {reference!r}: {type(error).__name__}: {error}. "
            "Its module must import from the current folder or from PYTHONPATH."
        ) from error
    for name in attributes.split("."):
        if not hasattr(found, name):
            public = [key for key in dir(found) if not key.startswith("_")]
            raise unknown(f"attribute of {module_name}", name, public)
        found = getattr(found, name)
    if not callable(found):
        raise ValueError(f"The {what} {reference!r} must be a class or a function that makes one.")
    return found
