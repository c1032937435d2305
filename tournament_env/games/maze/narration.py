"""The maze in sentences."""

from tournament_env.games.maze.board import FAR, OBSTACLES, Cell
from tournament_env.games.maze.rules import FREE, Choice, Kind
from tournament_env.kit.narration import (
    Deed,
    Names,
    Narration,
    Prompt,
    Turn,
    ask_plainly,
    counted,
    face_name,
    label_plainly,
    tell_plainly,
    what_is_usable,
)
from tournament_env.kit.text import View
from tournament_env.kit.variant import Face


def placement(action: str, mover: int, players: int) -> tuple[int | None, list[Cell]]:
    """The seat whose board an action changes, if any, and the cells that it names there."""
    verb, *rest = action.split()
    numbers = list(map(int, rest))
    owners = {"lay": mover, "clear": mover, "obstacle": (mover - 1) % players}
    owner = numbers.pop(0) if verb == "block" else owners.get(verb)
    return owner, list(zip(numbers[::2], numbers[1::2], strict=False))


def _next_obstacle(view: View, seat: int) -> tuple[int, int]:
    """During the set-up: the board that this seat obstructs, and how many obstacles it has."""
    owner = (seat - 1) % view.variant.players
    return owner, int((view.row("boards", owner) != FREE).sum())


def _obstacle(index: int) -> str:
    return face_name(Face(Kind(Kind.OBSTACLE_A + index)))


def tell(deed: Deed) -> str:
    if deed.verb == "obstacle":
        owner, index = _next_obstacle(deed.before, deed.seat)
        return f"{deed.who} put {_obstacle(index)} on {deed.names.possessive(owner)} board."
    if deed.victim is not None:
        return f"{deed.who} put {deed.card} on {deed.names.possessive(deed.victim)} board."
    if deed.verb == "lay":
        walk = "walked on" if deed.after.value("distance", deed.seat) else "reached G"
        return f"{deed.who} laid {deed.card}, and {walk}."
    if deed.verb == "clear":
        return f"{deed.who} cleared the way with {deed.card}."
    return tell_plainly(deed)


def ask(turn: Turn) -> Prompt | None:
    if turn.decision == Choice.OBSTACLE:
        owner, index = _next_obstacle(turn.view, turn.seat)
        task = f"put {_obstacle(index)} on {turn.names.possessive(owner)} board"
        return Prompt(task, f"It is number {index + 1} of {OBSTACLES}. Put it in the way to G.")
    if turn.decision == Choice.LAY:
        advice = "An arrow shows where you will walk. Declining ends your turn."
        return Prompt(f"lay the {turn.card}, or decline", advice)
    if turn.decision == Choice.CLEAR:
        return Prompt(f"clear {turn.card}, or decline", "Declining ends your turn.")
    if turn.decision == Choice.BLOCK:
        return Prompt("block a rival with the dead end, or decline", "Either way your turn ends.")
    if turn.view.value("distance", turn.seat) == 0:
        return Prompt("flip your cup to finish", f"You are on G. {what_is_usable(turn)}")
    return ask_plainly(turn)


def label(action: str, names: Names) -> str:
    _, cells = placement(action, 0, len(names.names))
    if not cells:
        return label_plainly(action, names)
    where = ", and walk to ".join(f"row {row}, column {column}" for row, column in cells)
    verb, first, *_ = action.split()
    if verb == "block":
        return f"Block {names.object(int(first))} at {where}"
    what = {"lay": "Lay it", "clear": "Clear the obstacle", "obstacle": "Put the obstacle"}[verb]
    return f"{what} at {where}"


def standing(view: View, seat: int) -> str:
    distance = view.value("distance", seat)
    if view.value("progress", seat) == view.variant.max_progress:
        return "has the cup"
    way = "no way to G" if distance == FAR else f"{counted(distance, 'step')} from G"
    return "stranded, " * view.value("stranded", seat) + (way if distance else "on G")


NARRATION = Narration(
    tell,
    ask,
    label,
    colour=lambda view, seat: 1 + seat,
    standing=standing,
    out="got stranded, with no way left to G",
    places=lambda view: (
        "Players are placed in the order in which they took their cups. "
        "The stranded come last, by their distance from G."
    ),
    progress=lambda view: "their distance from G, with the stranded last",
)
