"""Which games a trained agent met in training, as the recipe in its folder tells."""

from tournament_env.engine.agents import Entrant
from tournament_env.kit.layout import Layout
from tournament_env.learn.folder import RECIPE
from tournament_env.learn.recipe import Recipe, read_recipe
from tournament_env.policies.names import resolve
from tournament_env.policies.restrained import Restrained
from tournament_env.policies.trained import TrainedAgent


def recipe_of(entrant: Entrant, layout: Layout) -> Recipe | None:
    factory = entrant.factory
    while isinstance(factory, Restrained):
        factory = factory.entrant.factory
    if not isinstance(factory, TrainedAgent) or factory.folder is None:
        return None
    path = factory.folder / RECIPE
    # The game that is being played has been imported already.
    return read_recipe(path, [layout.reference.partition(":")[0]]) if path.is_file() else None


def has_met(recipe: Recipe, layout: Layout, bot: str, memory: str) -> bool | None:
    """Whether it trained against this bot with this memory in every seat, whatever the clock.

    It is None if the run began with weights whose own training may have done so.
    """
    has_setting = any(
        (_rules(each.layout), each.memory) == (_rules(layout), memory) for each in recipe.settings
    )
    names = [*recipe.opponent_names, *recipe.pool.agents] if recipe.self_play < 1 else []
    shared = memory if recipe.mixes_memories else None
    rivals = (resolve(name, layout, shared) for name in names if _is_named(name, bot))
    if has_setting and any(rival.memory.text == memory for rival in rivals):
        return True
    return None if recipe.start.agent and recipe.start.task in ("", recipe.task) else False


def _is_named(name: str, bot: str) -> bool:
    return name.partition("@")[0].strip().lower() == bot


def _rules(layout: Layout) -> dict[str, object]:
    return layout.options | {"max_steps": None}
