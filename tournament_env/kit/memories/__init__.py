"""Who has seen what. Nothing here knows a game."""
