"""A game's rules in words, for a person or a language model."""

from pathlib import Path

from tournament_env.kit.layout import Layout
from tournament_env.kit.registry import is_ours

_SHARED_RULES = Path(__file__).with_name("rules.txt")


def rules_of(layout: Layout) -> str:
    game = layout.game
    if game.rules_for_people is None:
        return game.summary or f"The game {game.name} comes with no rules for people."
    pages = [_SHARED_RULES] * is_ours(game) + [game.rules_for_people]
    usual, options = Layout(game).options, layout.options
    changed = [f"{name} = {value}" for name, value in options.items() if name not in usual]
    note = [f"These options change the rules above: {', '.join(changed)}.\n"] * bool(changed)
    return "\n".join([*(page.read_text(encoding="utf-8") for page in pages), *note])
