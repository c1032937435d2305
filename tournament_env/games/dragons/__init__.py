"""The first task: build a row of one colour while the others set you on fire."""

from pathlib import Path

from tournament_env.games.dragons import bots, observation, rules, text
from tournament_env.kit.features import Features
from tournament_env.kit.game import Game
from tournament_env.kit.picture import Picture
from tournament_env.kit.solver import Solver


def _picture() -> Picture:
    from tournament_env.games.dragons.picture import PICTURE

    return PICTURE


def _features() -> Features:
    from tournament_env.games.dragons.features import FEATURES

    return FEATURES


def _solver() -> Solver:
    from tournament_env.games.dragons.solver import SOLVER

    return SOLVER


DRAGONS = Game(
    name="dragons",
    summary="Build a row of one colour while the others set you on fire.",
    variant=rules.dragons,
    variants=(
        {},
        {"players": 3},
        {"players": 2},
        {"players": 3, "colours": 4},
        {"players": 2, "rows": 2},
    ),
    is_pass=rules.is_pass,
    limits_passes=True,
    state_fields=rules.STATE_FIELDS,
    setup_fields=rules.SETUP_FIELDS,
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
    load_solver=_solver,
)
