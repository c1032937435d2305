"""The third task: lay a path to the goal on your own board, and block the others'."""

from pathlib import Path

from tournament_env.games.maze import bots, observation, rules, text
from tournament_env.kit.features import Features
from tournament_env.kit.game import Game
from tournament_env.kit.picture import Picture


def _picture() -> Picture:
    from tournament_env.games.maze.picture import PICTURE

    return PICTURE


def _features() -> Features:
    from tournament_env.games.maze.features import FEATURES

    return FEATURES


MAZE = Game(
    name="maze",
    summary="Lay a path to the goal, and block the others' boards.",
    variant=rules.maze,
    variants=({}, {"players": 3}, {"players": 2}),
    file_options=("board",),
    state_fields=rules.STATE_FIELDS,
    setup_fields=rules.SETUP_FIELDS,
    start=rules.start,
    choose=rules.choose,
    stop_clock=rules.stop_clock,
    choice_arguments=rules.choice_arguments,
    flip=rules.flip,
    can_use=rules.can_use,
    progress=rules.progress,
    observed_fields=observation.fields,
    observe=observation.write,
    shows_usable=False,
    bot=bots.act,
    text=text.TEXT,
    rules_for_people=Path(__file__).with_name("rules.txt"),
    load_picture=_picture,
    load_features=_features,
)
