"""What a fit found, in a sentence or two, and whether the data can tell."""

from tournament_env.arena.fitting.estimates import NONE, ODDS_OF_20, PERFECT, Estimates
from tournament_env.arena.fitting.search import DECAY, LAST

_WIDEST = 2  # An interval tells little once its ends are further apart than this factor.


def meaning(estimates: Estimates) -> str:
    """The best memory in plain words."""
    best = estimates.best
    words = {
        NONE: "no memory",
        PERFECT: "a memory that forgets nothing",
        LAST: f"a memory of the last {f'{best.size:g} cards' if best.size > 1 else 'card'} shown",
        DECAY: f"a memory that loses half of its cards in {best.size:g} flips",
    }[best.kind]
    return words + f" and notices {best.notice:.0%} of the others' flips" * (best.notice < 1)


def doubts(estimates: Estimates, most_shown: int, predicts_takes: bool) -> list[str]:
    """Why the data cannot tell. There is nothing if they can."""
    best, found = estimates.best, []
    if best.kind == NONE:
        return [
            "no memory explains the flips better than chance does, so either there are too few "
            "of them or none was used"
        ]
    rivals = [
        each.text
        for each in estimates.candidates[1:]
        if best.score - each.score < ODDS_OF_20 and not each.includes(best)
    ]
    if rivals:
        found.append(f"{' or '.join(rivals[:2])} would do almost as well")
    low, high = estimates.size_interval(DECAY if best.kind == DECAY else LAST)
    assert low is not None
    if best.kind == PERFECT and low * _WIDEST < most_shown:
        found.append(f"any memory of {low} cards or more would do")
    elif best.kind != PERFECT and (high is None or high > _WIDEST * low + (best.kind == LAST)):
        upwards = "upwards" if high is None else f"to {high:g}"
        found.append(f"its size could be anything from {low:g} {upwards}")
    if not predicts_takes:
        found.append("it predicts the takes poorly, so the memory may be of another kind")
    return found
