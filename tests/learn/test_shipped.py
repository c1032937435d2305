"""The trained agents in agents/, against their cards."""

import json
import re

import pytest

import tournament_env as te
from tournament_env.learn import load_recipe
from tournament_env.policies.trained import agents_in, shipped_agents

FOLDERS = [folder for family in shipped_agents().values() for folder in agents_in(family)]
GENERAL = [folder for folder in FOLDERS if folder.parent.name == "ppo-general"]


def for_each(folders):
    return pytest.mark.parametrize("folder", folders, ids=lambda f: f"{f.parent.name}/{f.name}")


def test_all_are_here():
    assert len(FOLDERS) == 8 + 3 + 2 + len(GENERAL)


@for_each(FOLDERS)
def test_the_cards_command_names_the_recipe_that_made_the_agent(folder):
    name = re.search(r"tournament train (\S+)", (folder / "README.md").read_text("utf-8"))[1]
    used = load_recipe(folder / "recipe.toml")
    assert used == load_recipe(name).replace(seed=used.seed, threads=used.threads)
    decisions = json.loads((folder / "agent.json").read_text())["decisions"]
    assert 0 <= decisions - used.steps < used.ppo.games * used.ppo.rollout


@for_each([folder for folder in FOLDERS if folder not in GENERAL])
def test_it_loads_by_name_and_plays_about_as_its_card_says(folder):
    """A change in the meaning of a feature would leave the weights loadable, and useless."""
    recipe, card = load_recipe(folder / "recipe.toml"), (folder / "README.md").read_text("utf-8")
    rival, reward = re.search(r"\(shipped\) \| `(.+?)` .*?\] \| (\S+)", card).groups()
    agents = [folder.parent.name, rival]
    entrant = te.evaluate(recipe.task, agents, 400, strict=True, **recipe.options)["entrants"][0]
    assert entrant["memory"] == recipe.memory
    assert entrant["mean_reward"] == pytest.approx(float(reward), abs=0.12)


@for_each(GENERAL)
def test_a_general_agent_is_small_and_plays_a_held_out_cell_as_its_card_says(folder):
    assert (folder / "weights.safetensors").stat().st_size < 2_000_000
    card = (folder / "README.md").read_text("utf-8")
    reward = re.search(r"3 players, slots:6 \| saboteur \| no \| (\S+)", card)[1]
    agents, settings = ["ppo-general", "saboteur"], {"players": 3, "memory": "slots:6"}
    entrant = te.evaluate(folder.name, agents, 120, strict=True, **settings)["entrants"][0]
    assert entrant["mean_reward"] == pytest.approx(float(reward), abs=0.2)
    for players in (2, 4):
        te.make_agent("ppo-general", te.Layout(folder.name, players=players))
