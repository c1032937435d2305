"""The tables and plots of `scorecard`."""

from collections.abc import Sequence

from tournament_env.arena.reports.blocks import (
    Block,
    Entry,
    Plot,
    Series,
    Table,
    forbidden_note,
    options_text,
    percent,
    signed,
    with_interval,
)

_MARKS = {True: "yes", False: "no", None: "?"}


def present_scorecard(result: Entry) -> list[Block]:
    shown: list[Block] = [overview(result)]
    if result["refused"]:
        rows = [[setting(each), each["reason"]] for each in result["refused"]]
        by_game = {row[1]: row for row in reversed(rows)}  # One reason serves all of its memories.
        shown.append(
            Table("Refused", ["first setting", "reason"], [*by_game.values()][::-1], is_prose=True)
        )
    for task in result["by_task"]:
        cells = [cell for cell in result["cells"] if cell["task"] == task]
        shown += [cell_table(task, cells), _plot(task, cells)]
    shown += [self_play(result["self_play"])] if result["self_play"] else []
    return shown + ([against_optimal(result["optimal"])] if result["optimal"] else [])


def setting(entry: Entry) -> str:
    limit = "" if entry["max_passes"] is None else f", max_passes={entry['max_passes']}"
    return f"{entry['task']}, {entry['players']} players, {entry['memory']}{limit}"


def overview(result: Entry) -> Table:
    groups = {"all": result, "held out": result["held_out"]}
    groups |= result["by_task"] if len(result["by_task"]) > 1 else {}
    rows = [
        [
            name,
            with_interval(group["worst"], "gain", signed),
            signed(group["median_gain"]),
            *(str(group[key]) for key in ("played", "ahead", "behind")),
            f"{setting(group['worst'])}, against {group['worst']['table']}",
        ]
        for name, group in groups.items()
        if group["played"]
    ]
    columns = ["cells", "worst gain [95%]", "median", "played", "ahead", "behind", "the worst cell"]
    note = (
        "A gain is its reward less that of the best bot in its seat. It is ahead or behind where "
        "the interval leaves out 0. The worst of many cells is partly bad luck."
    )
    if refused := len(result["refused"]):
        note += f" It refused {refused} combinations of a game and a memory, which are not counted."
    note += forbidden_note([cell["entrant"] for cell in result["cells"]])
    options = f" Options: {options_text(result['options'])}." if result["options"] else ""
    played = f"{result['games']:,} games a cell on {result['deals']} deals, seed {result['seed']}."
    title = f"Scorecard of {result['agent']}{' (stateful)' * result['stateful']}"
    return Table(title, columns, rows, note, played + options)


def cell_table(task: str, cells: Sequence[Entry]) -> Table:
    rows = [
        [
            setting(cell).removeprefix(f"{task}, "),
            cell["table"],
            _MARKS[cell["trained_on"]],
            signed(cell["entrant"]["mean_reward"]),
            f"{signed(cell['best_bot']['mean_reward'])} {cell['best_bot']['agent']}",
            with_interval(cell, "gain", signed),
        ]
        for cell in cells
    ]
    return Table(task, ["setting", "table", "trained on", "reward", "best bot", "gain [95%]"], rows)


def _plot(task: str, cells: Sequence[Entry]) -> Plot:
    names = list(dict.fromkeys(setting(cell).removeprefix(f"{task}, ") for cell in cells))
    series = [
        Series(f"against {table}", names, [c for c in cells if c["table"] == table], "gain")
        for table in dict.fromkeys(cell["table"] for cell in cells)
    ]
    return Plot(f"Gains in {task}", "reward over the best bot", series, marks=[("best bot", 0)])


def self_play(entries: Sequence[Entry]) -> Table:
    rows = [
        [
            setting(each),
            f"{each['games']:,}",
            percent(each["timeouts"]),
            f"{each['mean_decisions']:.0f}",
            f"{each['length_ratio']:.2f} x {each['bot']}",
        ]
        for each in entries
    ]
    columns = ["setting", "games", "ended by the clock", "decisions", "beside a table of bots"]
    return Table("Among copies of itself", columns, rows)


def against_optimal(entries: Sequence[Entry]) -> Table:
    rows = [
        [
            setting(each),
            with_interval(each["entrant"], "mean_reward", signed),
            with_interval(each["regret"], "per_game", "{:.4f}".format),
        ]
        for each in entries
    ]
    note = "The value given away, with its sign changed, is the more exact estimate of the reward."
    return Table("Against optimal", ["setting", "reward [95%]", "value given away"], rows, note)
