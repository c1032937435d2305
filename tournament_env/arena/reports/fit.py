"""The tables and plots of `fit`."""

from tournament_env.arena.reports.blocks import Block, Entry, Plot, Series, Table, percent

_TERMS = [
    ("K", "How many of the cards that were turned back most recently the memory last:K holds."),
    ("H", "The half-life, in flips, of the memory decay:H, which forgets each card at random."),
    ("notice", "The chance that the player registers a card that somebody else flipped."),
    ("lapse", "The share of flips that are made at random, whatever the player remembers."),
    ("exploring", "The share of flips that go to an unknown card, even if a usable one is known."),
    ("passing", "The share of flips that go to a known card, if no usable one is known."),
    ("95% interval", "The values that are not much less likely than the best one."),
    ("log-likelihood", "How much better the memory explains the flips than chance does."),
    (
        "score",
        "The log-likelihood, less a price for each fitted number. A lead of 3 is odds of 20 to 1.",
    ),
]
_PLOTTED_DROP = 60


def findings(result: Entry) -> list[str]:
    """The best memory and whether the data can tell, as sentences."""
    best = f"The best fit is {result['best']}, {result['meaning']}."
    if result["conclusive"]:
        return [best]
    doubt = f"The data cannot tell: {'; '.join(result['doubts'])}."
    return [doubt] if result["best"] == "none" else [best, doubt]


def _span(interval: list[float | None]) -> str:
    low, high = interval
    return f"{low:g} or more" if high is None else f"{low:g} to {high:g}"


def present_fit(result: Entry) -> list[Block]:
    rows = [
        [name, "-" if result[key] is None else f"{result[key]:g}", _span(result[f"{key}_ci"])]
        for name, key in (("K", "capacity"), ("H", "half_life"))
        if result[f"{key}_ci"]
    ]
    for key in ("notice", "lapse", "exploring", "passing"):
        interval = " to ".join(map(percent, result.get(f"{key}_ci", ())))
        rows.append([key, percent(result[key]), interval])
    games = f"{result['games']:,} game{'s' * (result['games'] > 1)}"
    candidates = [
        [each["memory"], f"{each['log_likelihood']:.1f}", f"{each['score']:.1f}"]
        for each in result["candidates"]
    ]
    return [
        Table(
            f"{result['agent']}: {result['flips']:,} flips in {games} of {result['env']}",
            ["quantity", "estimate", "95% interval"],
            rows,
            " ".join(findings(result)),
        ),
        Table("The best memory of each form", ["memory", "log-likelihood", "score"], candidates),
        *_takes(result),
        *_profiles(result),
        Table("Terms", ["term", "meaning"], _TERMS, is_prose=True),
    ]


def _takes(result: Entry) -> list[Block]:
    bins = result["taken_by_age"]
    ages = [("{from}-{to}" if each["to"] else "{from}+").format_map(each) for each in bins]
    series = [
        Series("observed", ages, bins, "share"),
        Series(result["best"], ages, [each | {"predicted_ci": None} for each in bins], "predicted"),
    ]
    title, x_label = "Taking a usable card that had been shown", "flips since it was shown"
    return [Plot(title, "share of such flips", series, x_label, is_share=True)] if bins else []


def _profiles(result: Entry) -> list[Block]:
    """Only the peaks are drawn, since the rest would flatten them."""
    plots: list[Block] = []
    for family, name in (("last", "K"), ("decay", "H")):
        profile = result["profiles"][family]
        gains = profile["by_size"]
        floor = min(max(gains) - _PLOTTED_DROP, *sorted(gains)[-5:])
        near = [(x, gain) for x, gain in zip(profile["sizes"], gains, strict=True) if gain >= floor]
        points = [{"gain": gain, "gain_ci": None} for _, gain in near]
        # Half-lives are labels, so that their geometric steps are spaced evenly.
        sizes = [size if family == "last" else f"{size:g}" for size, _ in near]
        curve = Series(f"{family}:{name}", sizes, points, "gain")
        title = f"The likelihood of {curve.name}, with notice at its best"
        plots.append(Plot(title, "log-likelihood", [curve], name))
    return plots
