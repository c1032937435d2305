"""Single games, saved and shown again."""
