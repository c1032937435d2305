"""Cutting a match into chunks, whose bounds depend on nothing but its number of games."""

CHUNK_GAMES = 1200  # This is a whole number of deals at two, three and four players.


def chunk_with(game: int, games: int) -> range:
    """The chunk that holds this game, in a match of so many games."""
    start = game - game % CHUNK_GAMES
    return range(start, min(start + CHUNK_GAMES, games))
