"""`tournament list`."""

from typing import Any

from tournament_env.cli.common import AsJson, print_json, print_table
from tournament_env.kit.bots import BOTS, SUMMARIES
from tournament_env.kit.memories.spec import FORMS
from tournament_env.kit.registry import find_game, tasks
from tournament_env.learn.recipe import load_recipe, shipped_recipes
from tournament_env.policies.optimal import OPTIMAL
from tournament_env.policies.solution import solvable
from tournament_env.policies.trained import agents_in, read_description, shipped_agents


def command(as_json: AsJson = False) -> None:
    """Show the tasks, agents, memories and recipes that have names."""
    sections = _sections()
    if as_json:
        print_json(sections)
        return
    for title, rows in sections.items():
        if rows:
            columns = [key.replace("_", " ").capitalize() for key in rows[0]]
            print_table(title.capitalize(), columns, [[*map(_text, row.values())] for row in rows])
            print()


def _text(value: object) -> str:
    return ", ".join(value) if isinstance(value, list) else str(value)


def _sections() -> dict[str, list[dict[str, Any]]]:
    return {
        "tasks": [
            {
                "name": name,
                "id": task.env_id,
                "options": [*task.option_names],
                "summary": task.summary,
            }
            for name, task in zip(tasks(), map(find_game, tasks()), strict=True)
        ],
        "bots": [{"name": name, "summary": SUMMARIES[bot]} for name, bot in BOTS.items()],
        "solvers": [{"name": OPTIMAL, "plays_perfectly": game} for game in solvable()],
        "agents": [
            {
                "name": name,
                "trained_for": [read_description(path).game() for path in agents_in(folder)],
            }
            for name, folder in shipped_agents().items()
        ],
        "memories": [{"form": form} for form in FORMS],
        "recipes": [_recipe(name) for name in shipped_recipes()],
    }


def _recipe(name: str) -> dict[str, Any]:
    recipe = load_recipe(name)
    return {
        "name": name,
        "task": recipe.task,
        "players": recipe.layout.players,
        "memory": recipe.memory,
        "opponents": recipe.opponent_names,
        "decisions": recipe.steps,
    }
