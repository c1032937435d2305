"""The table of spaces on a task's page. Run this file with a task's name to print it."""

import sys

import tournament_env as te
from tournament_env.kit.registry import find_game


def spaces(task):
    lines = ["| Options | Cards | Observation | One-hot | Actions | Clock |", "|---" * 6 + "|"]
    for options in find_game(task).variants:
        layout, onehot = (te.Layout(task, encoding=e, **options) for e in ("index", "onehot"))
        named = ", ".join(f"{name}={value}" for name, value in ({"players": 4} | options).items())
        sizes = (layout.cells, layout.size, onehot.size, layout.num_actions, layout.max_steps)
        lines.append(f"| `{named}` | {' | '.join(f'{size:,}' for size in sizes)} |")
    verbs = (
        f"`{verb}` {span[0]}" + f" to {span[-1]}" * (len(span) > 1)
        for verb, span in te.Layout(task).actions.items()
    )
    return "\n".join(lines) + f"\n\nThe actions at four players: {', '.join(verbs)}.\n"


if __name__ == "__main__":
    print(spaces(sys.argv[1]))
