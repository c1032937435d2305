"""Checks of input, files, imports and optional extras. Nothing here knows of cards."""
