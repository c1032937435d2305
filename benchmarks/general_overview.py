"""The manual's summary of `ppo-general`, over the scorecards in its six cards.

python benchmarks/general_overview.py
"""

import re
from pathlib import Path
from statistics import median
from typing import NamedTuple

from tables import table

import tournament_env as te

HOME = Path(__file__).parents[1] / "agents" / "ppo-general"
_CELL = re.compile(r"^\| (.+?) \| (\w+) \| (yes|no) \|.*\| (\S+) \[(\S+), (\S+)\] \|$", re.M)
_OWN = re.compile(r"\| ([\d.]+)% \| \d+ \| ([\d.]+) x expert")


class Cell(NamedTuple):
    gain: float
    low: float
    high: float
    task: str
    setting: str
    is_held_out: bool


def card_of(task: str) -> str:
    return (HOME / task / "README.md").read_text(encoding="utf-8")


def cells_of(task: str) -> list[Cell]:
    return [
        Cell(*map(float, figures), task, f"{setting}, against {rival}", trained_on == "no")
        for setting, rival, trained_on, *figures in _CELL.findall(card_of(task))
    ]


def gains() -> str:
    by_task = {f"`{task}`": cells_of(task) for task in te.TASKS}
    cells = [cell for each in by_task.values() for cell in each]
    groups = {
        "All": cells,
        "Held out": [cell for cell in cells if cell.is_held_out],
        "Without `slots:6`": [cell for cell in cells if "slots" not in cell.setting],
    }
    rows = []
    for name, group in (groups | by_task).items():
        worst = min(group)
        rows.append(
            [
                name,
                len(group),
                f"{worst.gain:+.3f} [{worst.low:+.3f}, {worst.high:+.3f}]",
                f"{median(cell.gain for cell in group):+.3f}",
                sum(cell.low > 0 for cell in group),
                sum(cell.high < 0 for cell in group),
                f"{worst.task}, {worst.setting}",
            ]
        )
    columns = ["Cells", "Played", "Worst gain [95%]", "Median", "Ahead", "Behind", "The worst cell"]
    return table(columns, rows)


def own_games() -> str:
    rows = []
    for task in te.TASKS:
        timeouts, lengths = zip(*_OWN.findall(card_of(task)), strict=True)
        rows.append([f"`{task}`", f"{max(timeouts, key=float)}%", max(lengths, key=float)])
    return table(["Task", "Ended by the clock, at most", "Length over the experts', at most"], rows)


if __name__ == "__main__":
    print(gains(), own_games(), sep="\n\n")
