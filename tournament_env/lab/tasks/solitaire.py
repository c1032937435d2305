"""Solitaire as a stream of tokens."""

import numpy as np

from tournament_env.lab.solitaire import Solitaire, Token
from tournament_env.lab.tasks import Flips, Outcome


class SolitaireTask:
    def __init__(
        self, games: int, seed: int, deals: str, cards: int, length: int | None = None
    ) -> None:
        self._games = table = Solitaire(games, cards, length=length, deals=deals)
        self.cells, self.faces = table.cards, table.faces
        table.seed(table.rows, seed, table.rows)
        table.deal(table.rows)
        self.flips = flips_of(table.tokens, self.cells, self.faces)

    def step(self, actions: np.ndarray) -> Outcome:
        table = self._games
        rewards = table.flip(table.rows, actions).astype(np.float32)
        if (are_over := table.are_over()).any():
            table.deal(table.rows[are_over])
        self.flips = flips_of(table.tokens, self.cells, self.faces)
        return Outcome(rewards, np.zeros_like(rewards))


def flips_of(observations: np.ndarray, cards: int, faces: int) -> Flips:
    games, tokens = len(observations), observations.T.copy()
    return Flips(
        cell=tokens[Token.CELL],
        face=tokens[Token.FACE],
        taken=tokens[Token.TAKEN] == 1,
        wanted=tokens[Token.WANTED, :, None] == np.arange(faces),
        allowed=np.ones((games, cards), np.bool_),
        acts=np.ones(games, np.bool_),
        starts=tokens[Token.CELL] == cards,
    )
