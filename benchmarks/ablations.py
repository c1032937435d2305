"""The expert against saboteurs, and what each of its ideas is worth.

python benchmarks/ablations.py
"""

from typing import Any

import typer
from tables import reward, table, wins

import tournament_env as te
from tournament_env.engine.agents import Entrant
from tournament_env.kit.bots import Bot, Idea
from tournament_env.kit.memories.spec import parse_memory

IDEAS = {
    ("dragons", 4): (Idea.HOLD_BACK, Idea.PICK_CARDS, Idea.TIME_ATTACKS, Idea.AIM_ATTACKS),
    ("dragons", 2): (Idea.HOLD_BACK,),
    ("egg", 4): (Idea.HOLD_BACK, Idea.HIDE),
    ("egg", 2): (Idea.HOLD_BACK, Idea.HIDE),
    ("lake", 4): (Idea.ANNOUNCE, Idea.PICK_CARDS, Idea.HIDE),
    ("egg_lake_match", 4): (),
    ("egg_lake_combined", 4): (),
    ("maze", 4): (Idea.AIM_ATTACKS, Idea.PICK_CARDS),
}


def worth(task: str, idea: Idea, memory: str, opponents: str, **settings: Any) -> list[str]:
    without = Entrant("without", parse_memory(memory), bot=Bot.EXPERT + idea)
    result = te.compare(task, f"expert@{memory}", without, opponents, **settings)
    name = idea.name.lower().replace("_", " ")
    return [f"`{task}`", settings["players"], name, reward(result["difference"])]


def main(games: int = 48_000, workers: int = 1) -> None:
    standings, worths = [], []
    for (task, players), ideas in IDEAS.items():
        settings = {"games": games, "players": players, "workers": workers, "keep_rows": False}
        expert = te.evaluate(task, ["expert", "saboteur"], **settings)["entrants"][0]
        standings.append([f"`{task}`", players, wins(expert), reward(expert)])
        worths += [worth(task, idea, "perfect", "saboteur", **settings) for idea in ideas]
        if ideas and players == 4:
            settings["games"] = games // 10
            worths.append(worth(task, Idea.KEEP_USEFUL, "slots:8", "saboteur@last:16", **settings))
    print(table(["Task", "Players", "Wins", "Reward"], standings), end="\n\n")
    print(table(["Task", "Players", "Idea", "Reward that it adds"], worths))


if __name__ == "__main__":
    typer.run(main)
