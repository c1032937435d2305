"""The three games of the rulebook, each in a folder of its own, and their six tasks."""

from tournament_env.games.dragons import DRAGONS
from tournament_env.games.maze import MAZE
from tournament_env.games.quintets import EGG, EGG_LAKE_COMBINED, EGG_LAKE_MATCH, LAKE
from tournament_env.kit.registry import add_own_game

GAMES = (DRAGONS, EGG, LAKE, EGG_LAKE_MATCH, EGG_LAKE_COMBINED, MAZE)
TASKS = tuple(game.name for game in GAMES)
"""The names of the rulebook's six tasks."""
CUP_TASKS = (DRAGONS.name, EGG_LAKE_MATCH.name, MAZE.name)  # The last one breaks a tie.

for game in GAMES:
    add_own_game(game)
