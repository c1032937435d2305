"""The kinds of result, and what shows each. A file's `kind` is only ever looked up here."""

from collections.abc import Callable

from tournament_env.arena.reports.blocks import Block, Entry
from tournament_env.arena.reports.capacity import present_capacity
from tournament_env.arena.reports.crossplay import present_crossplay
from tournament_env.arena.reports.cup import present_cup
from tournament_env.arena.reports.fit import present_fit
from tournament_env.arena.reports.lab import present_lab
from tournament_env.arena.reports.matches import present_compare, present_evaluate
from tournament_env.arena.reports.memory import present_benchmark, present_study
from tournament_env.arena.reports.regret import present_regret
from tournament_env.arena.reports.scorecard import present_scorecard

KINDS: dict[str, Callable[[Entry], list[Block]]] = {
    "evaluate": present_evaluate,
    "compare": present_compare,
    "crossplay": present_crossplay,
    "cup": present_cup,
    "study": present_study,
    "benchmark": present_benchmark,
    "fit": present_fit,
    "capacity": present_capacity,
    "lab": present_lab,
    "regret": present_regret,
    "scorecard": present_scorecard,
}
