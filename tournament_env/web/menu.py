"""The choices for a new game. The page can only pick from these, and so can load no code."""

from typing import Any

from tournament_env.games import CUP_TASKS
from tournament_env.kit.bots import BOTS
from tournament_env.kit.registry import find_game, tasks
from tournament_env.kit.table import MAX_PLAYERS
from tournament_env.policies.names import _split_memory
from tournament_env.policies.trained import shipped_agents
from tournament_env.web.sitting import CUP, Sitting, is_cup

_AGENTS = {
    "random": "flips at random",
    "greedy": "plays its own game",
    "saboteur": "also attacks",
    "expert": "the best bot",
    "ppo-general": "a trained network",
}
_MEMORIES = {
    "none": "nothing",
    "last:2": "the last 2 cards",
    "last:4": "the last 4 cards",
    "last:8": "the last 8 cards",
    "last:16": "the last 16 cards",
    "decay:10": "fading quickly",
    "decay:40": "fading slowly",
    "perfect": "every card",
}


class Menu:
    """It has ours, and whatever the command named."""

    def __init__(self, sitting: Sitting) -> None:
        self._sitting, self._seat = sitting, sitting.game.seat
        self._options = {key: each for key, each in sitting.options.items() if key != "players"}
        self._tasks = {name: find_game(name).summary for name in tasks()}
        self._tasks[CUP] = "Dragons, the egg and lake match, and the maze, for points."
        self._tasks.setdefault(sitting.task, sitting.game.layout.game.summary)
        ours = (*BOTS, *shipped_agents())
        self._agents = {name: f"{name}: {what}" for name, what in _AGENTS.items() if name in ours}
        self._memories = dict(_MEMORIES)
        for agent, memory in self._rivals():
            self._agents.setdefault(agent, agent)
            self._memories.setdefault(memory, memory)

    def _rivals(self) -> list[tuple[str, str]]:
        rivals = zip(self._sitting.rivals, self._sitting.game.rivals, strict=True)
        return [(_split_memory(str(named))[0], entrant.memory.text) for named, entrant in rivals]

    def offered(self) -> dict[str, Any]:
        """The choices, as lists of a value and its words, and what is being played now."""
        return {
            "tasks": list(self._tasks.items()),
            "agents": list(self._agents.items()),
            "memories": list(self._memories.items()),
            "options": ", ".join(f"{key}={value!s:.40}" for key, value in self._options.items()),
            "task": self._sitting.task,
            "rivals": self._rivals(),
        }

    def start(self, task: Any, rivals: Any, keeps_options: Any) -> None:
        """`rivals` has an agent and a memory for each. The command's options apply if they can."""
        if not _is_among(task, self._tasks):
            raise ValueError("Choose one of the tasks that are offered.")
        if not (isinstance(rivals, list) and 0 < len(rivals) < MAX_PLAYERS):
            raise ValueError(f"Choose from 1 to {MAX_PLAYERS - 1} rivals.")
        for rival in rivals:
            is_pair = isinstance(rival, list) and len(rival) == 2
            if not (is_pair and all(map(_is_among, rival, (self._agents, self._memories)))):
                raise ValueError("Choose each rival and its memory from those that are offered.")
        games = [find_game(each) for each in (CUP_TASKS if is_cup(task) else [task])]
        takes = {"max_steps", *(name for game in games for name in game.option_names)}
        given = (self._options if keeps_options else {}) | {"players": 1 + len(rivals)}
        options = {key: value for key, value in given.items() if key in takes}
        agents = ["@".join(rival) for rival in rivals]
        self._sitting.start(task, agents, min(self._seat, len(rivals)), options)


def _is_among(value: Any, choices: dict[str, str]) -> bool:
    return isinstance(value, str) and value in choices
