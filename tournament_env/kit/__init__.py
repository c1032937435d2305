"""What a game is made from. docs/adding-a-game.md describes these names."""

from tournament_env.compiled.jit import Record, jitable
from tournament_env.compiled.raw import scratch
from tournament_env.kit import table
from tournament_env.kit.game import Game
from tournament_env.kit.observation import Field
from tournament_env.kit.text import Text
from tournament_env.kit.variant import Face, Variant, check_players
from tournament_env.support.checks import whole_number

__all__ = [
    "Face",
    "Field",
    "Game",
    "Record",
    "Text",
    "Variant",
    "check_players",
    "jitable",
    "scratch",
    "table",
    "whole_number",
]
