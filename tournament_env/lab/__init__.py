"""A benchmark for the memory of sequence models. Importing this package imports no torch."""

from tournament_env.lab.benchmark import run
from tournament_env.lab.scripts import ScriptedPlayer

__all__ = ["ScriptedPlayer", "run"]
