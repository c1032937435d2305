"""The tools that compiled code is written with. Nothing here knows of cards."""
