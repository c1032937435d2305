"""The three ways to look at a game: as a bystander, as one seat, or through the cards."""

import numpy as np

from tournament_env.engine.games import Games
from tournament_env.kit.layout import Layout
from tournament_env.kit.text import View, agent_names
from tournament_env.support.checks import one_of

PUBLIC, TRUTH = "public", "truth"


def check_view(whose: object, layout: Layout) -> str:
    return one_of("view", whose, (PUBLIC, TRUTH, *agent_names(layout)))


def view_of(games: Games, row: int, whose: str = PUBLIC) -> View:
    layout, record = games.index_layout, games.records[row]
    is_seat = check_view(whose, layout) not in (PUBLIC, TRUTH)
    seats = np.array([agent_names(layout).index(whose) if is_seat else 0], np.int64)
    observation = games.observe(np.array([row], np.int64), seats, layout)[0][0]
    if is_seat:
        return View(layout, observation, f"as {whose} knows it")

    view = View(layout, observation, "as a bystander sees it" if whose == PUBLIC else "in truth")
    in_sight = record["face_up"][: record["showing"] + record["turned_back"]]
    cards, truth = view.fields["cards"], record["cards"][: layout.cells]
    cards[:] = truth * (whose == TRUTH)
    cards[in_sight], view.just_flipped = truth[in_sight], in_sight.tolist()
    view.fields["decision"][0] = record["asked"]  # That a seat must forget is its own affair.
    return view
