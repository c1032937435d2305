"""One seat's memory never touches another's."""

import numpy as np
import pytest

import tournament_env as te


class Guess:
    """It recalls the same face in every cell, from before the first flip."""

    def __init__(self, layout, num_games, seed, face=2):
        self.cards = np.full((num_games, layout.cells), face)

    def see(self, *_):
        pass

    clear = see

    def recall(self, games):
        return self.cards[games]


@pytest.mark.parametrize(
    "rivals", [["greedy@last:3", "saboteur@last:12"], ["expert@slots:4", "greedy@recent"]]
)
@pytest.mark.parametrize("face", [2, 9])
def test_what_a_random_player_recalls_changes_nobodys_game(rivals, face):
    guessing, blind = (
        te.evaluate("dragons", [f"random@{memory}", *rivals], 24, max_steps=300).rows
        for memory in (f"{__name__}:Guess,face={face}", "none")
    )
    columns = ["place", "decisions", "passes", "deliberate_attacks"]
    assert guessing.query("entrant > 0")[columns].equals(blind.query("entrant > 0")[columns])


def test_nor_does_it_when_seats_are_drawn_anew_for_each_game():
    def observations(memory):
        opponents = [f"random@{memory}", "greedy@last:3", "greedy@last:5"]
        envs = te.sb3_env("dragons", 4, seed=0, opponents=opponents, memory="last:4", max_steps=40)
        seen = [envs.reset()]
        for _ in range(40):
            seen.append(envs.step(seen[-1]["action_mask"].argmax(axis=1))[0])
        return seen

    np.testing.assert_equal(observations(f"{__name__}:Guess"), observations("none"))
