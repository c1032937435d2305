"""`tournament speed`."""

from typing import Annotated, Any

import typer

from tournament_env.cli.common import AsJson, print_json, print_table, progress_bar
from tournament_env.games import TASKS
from tournament_env.kit.registry import find_game
from tournament_env.speed.survey import CASES, FORMAT, survey
from tournament_env.speed.timing import machine
from tournament_env.speed.workloads import start_up

SECONDS = 0.1


def command(
    tasks: Annotated[list[str] | None, typer.Argument(help="All, if none is named.")] = None,
    rounds: Annotated[int, typer.Option(min=1, max=1000, help="Times to measure each case.")] = 7,
    startup: Annotated[
        bool, typer.Option("--startup", help="Also time cold and warm starts.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Measure steps a second on this machine, which should be idle."""
    names = tasks or TASKS
    for task in names:
        find_game(task)  # A mistyped name is refused before anything is measured.
    about, results = machine(), {}
    for task in names:
        with progress_bar(f"{task}, rounds") as progress:
            results[task] = survey(task, rounds, SECONDS, progress)
            if startup:
                results[task]["start_up_seconds"] = {
                    way: start_up(task, way) for way in ("aec", "batch")
                }
        if not as_json:
            _print(task, results[task])
    if as_json:
        print_json({"format": FORMAT, "machine": about, "rounds": rounds, "tasks": results})
    else:
        print(f"{about['processor']}, {about['cores']} cores. Medians of {rounds}, with quartiles.")


def _print(task: str, result: dict[str, Any]) -> None:
    rows = []
    for name, (label, base) in CASES.items():
        rate = {key: value / 1e6 for key, value in result["steps_per_second"][name].items()}
        ratio = f"{result['ratios'][name]['median']:.2f} of {base}" if base else ""
        rows.append((name, label, "{median:.2f} ({low:.2f} to {high:.2f})".format(**rate), ratio))
    print_table(task, ("Case", "What", "Million steps a second", "Ratio"), rows)
    print("A game takes {state:,} bytes, and its step {step:,}.".format(**result["bytes_per_game"]))
    for way, seconds in result.get("start_up_seconds", {}).items():
        print(f"First {way} step: {seconds['cold']:.1f} s cold, {seconds['warm']:.2f} s warm.")
    print()
