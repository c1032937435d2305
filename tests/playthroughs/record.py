"""One whole game of each task as text. To write them all anew: python tests/playthroughs/record.py

The moves come from the small player below, which peeks at the cards, so no change to a bot changes
a playthrough. Each decision has a line, with a checksum of each seat's observation and mask. At
a few moments every seat's view is written out in full.
"""

import random
import zlib
from pathlib import Path

import numpy as np

import tournament_env as te

FOLDER = Path(__file__).parent
MEMORIES = ["perfect", "recent", "last:3", "decay:10,notice=0.8"]
ATTACKS = ("fire", "closed_egg", "dead_end")
FULL_VIEW_EVERY = 80
CELL_FIELDS = ("on_table", "seen", "cards", "age", "dealt", "returned")


def choose(env, luck):
    """Mostly a card that can be used, and of the choices mostly one that gains the most."""
    layout, games = env.layout, env._games
    legal = np.flatnonzero(env.last()[0]["action_mask"]).tolist()
    flips, choices = [a for a in legal if a < layout.cells], [a for a in legal if a >= layout.cells]
    if choices and (not flips or luck.random() < 0.15):
        gains = [progress_after(env, action) for action in choices]
        options = [a for a, gain in zip(choices, gains, strict=True) if gain == max(gains)]
    else:
        usable, table = games.usable(games.all_rows)[0], env.table()
        useful = [cell for cell in flips if usable[layout.faces.index(table[cell])]]
        attacks = [cell for cell in flips if table[cell].endswith(ATTACKS)]
        pick = luck.random()
        options = (useful if pick < 0.7 else attacks if pick < 0.8 else flips) or flips
    return options[int(luck.random() * len(options))]  # Only random() is stable across versions.


def progress_after(env, action):
    twin = env.clone()
    twin.step(action)
    return env.layout.split(twin.observe(env.agent_selection)["observation"])["progress"][0]


def spans(numbers):
    """[1, 2, 3, 7] as "1-3 7"."""
    runs = np.split(numbers, 1 + np.flatnonzero(np.diff(numbers) > 1)) if len(numbers) else []
    return " ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else f"{run[0]}" for run in runs)


def spelled(name, values):
    if name not in CELL_FIELDS:
        return "/".join(" ".join(map(str, row)) for row in np.atleast_2d(values))
    cells = np.flatnonzero(values)
    if name in ("cards", "age"):
        return " ".join(f"{cell}:{values[cell]}" for cell in cells)
    return spans(cells)


def full_views(env):
    for agent, memory in zip(env.possible_agents, MEMORIES, strict=True):
        given = env.observe(agent)
        fields = env.layout.split(given["observation"]).items()
        yield f"  {agent} ({memory}): legal [{spans(np.flatnonzero(given['action_mask']))}]"
        for is_by_cell in (True, False):
            yield "    " + " ".join(
                f"{name} [{spelled(name, values)}]"
                for name, values in fields
                if (name in CELL_FIELDS) == is_by_cell
            )


def checksum(given):
    return (
        f"{zlib.crc32(given['observation'].tobytes() + given['action_mask'].tobytes()) >> 16:04x}"
    )


def playthrough(task):
    env, luck = te.env(task, memory=MEMORIES, strict=True), random.Random(0)
    env.reset(seed=0)
    layout = env.layout
    yield f"{task}-v{layout.version}, seed 0, {layout.options}"
    yield "faces: " + " ".join(f"{1 + index}={face}" for index, face in enumerate(layout.faces))
    yield "deal: " + " ".join(map(str, env.state()[: layout.cells]))
    yield "A line: decision, seat, action, the card, | a checksum of each seat's view, any rewards."
    decisions = 0
    while env.places is None:
        action, decisions = choose(env, luck), decisions + 1
        card = f" {env.table()[action]}" if action < layout.cells else ""
        move = f"{decisions} {env.agent_selection[-1]} {env.action_name(action)}{card}"
        env.step(action)
        sums = " ".join(checksum(env.observe(agent)) for agent in env.agents)
        paid = "".join(f" {agent} {worth:+.3f}" for agent, worth in env.rewards.items() if worth)
        yield f"{move} | {sums}{paid}"
        if decisions % FULL_VIEW_EVERY == FULL_VIEW_EVERY // 4 or env.places:
            yield from full_views(env)
    yield f"places: {env.places}, timeout: {env.infos['player_0']['timeout']}"


def path_of(task):
    return FOLDER / f"{task}-v{te.Layout(task).version}.txt"


if __name__ == "__main__":
    for name in te.TASKS:
        path_of(name).write_text("\n".join(playthrough(name)) + "\n", "utf-8", newline="\n")
        print(f"Wrote {path_of(name)}")
