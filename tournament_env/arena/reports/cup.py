"""The tables and plots of `cup`."""

from tournament_env.arena.reports import blocks
from tournament_env.arena.reports.blocks import (
    Block,
    Entry,
    Plot,
    Series,
    Table,
    percent,
    with_interval,
)


def present_cup(result: Entry) -> list[Block]:
    entrants, tasks = result["entrants"], list(result["env"])
    names = [each["agent"] + " (stateful)" * each["stateful"] for each in entrants]
    rows = [
        [
            name,
            with_interval(each, "win_rate", percent),
            with_interval(each, "mean_points", "{:.2f}".format),
            *(f"{each['tasks'][task]['mean_points']:.2f}" for task in tasks),
            f"{each['forbidden_actions']:,}",
        ]
        for name, each in zip(names, entrants, strict=True)
    ]
    title = f"{result['games']:,} cups on {result['deals']} deals, seed {result['seed']}"
    note = (
        f"Par is {percent(1 / len(names))} of cups. "
        f"The clock ended {percent(result['timeouts'])} of games."
    )
    options = "; ".join(f"{task}: {blocks.options_text(result['options'][task])}" for task in tasks)
    by_task = [
        Series(task, names, [each["tasks"][task] for each in entrants], "mean_points")
        for task in tasks
    ]
    return [
        Table(
            title,
            ["agent", "cups won [95%]", "points [95%]", *tasks, "forbidden"],
            rows,
            note,
            f"Options: {options}.",
        ),
        blocks.win_plot(entrants, len(names), names),
        Plot("Points in each task", "mean points", by_task, marks=[("par", (len(names) + 1) / 2)]),
    ]
