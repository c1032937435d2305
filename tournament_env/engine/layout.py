"""Models that Stable-Baselines3 saved name `_rebuild` by this path, so it has to stay here."""

from tournament_env.kit.layout import _rebuild

__all__ = ["_rebuild"]
