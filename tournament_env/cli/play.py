"""`tournament play`."""

import sys
import time
import webbrowser
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tournament_env.cli import common
from tournament_env.games import CUP_TASKS

if TYPE_CHECKING:
    from tournament_env.kit.narration import Names
    from tournament_env.web.game import PersonsGame
    from tournament_env.web.sitting import Sitting

_USUAL_FOLDER = Path("replays")
_CLEAR_SCREEN = "\x1b[2J\x1b[3J\x1b[H"


def command(
    task: Annotated[str, typer.Argument(metavar="TASK", help="A task, or cup for all three.")],
    agents: Annotated[
        list[str] | None,
        typer.Argument(metavar="[AGENT...]", help="Your rivals. Without any, saboteur@last:8."),
    ] = None,
    web: Annotated[bool, typer.Option("--web", help="Play in the browser.")] = False,
    port: Annotated[int, typer.Option(min=0, max=65535, help="With --web. 0 is any.")] = 0,
    browser: Annotated[bool, typer.Option(help="With --web, open the page.")] = True,
    seat: Annotated[int, typer.Option(help="Yours. Seat 0 starts.")] = 0,
    seed: Annotated[int | None, typer.Option(help="Without it, a new deal.")] = None,
    pause: Annotated[
        float, typer.Option(min=0, max=60, help="The seconds that a terminal shows a card for.")
    ] = 1.5,
    out: Annotated[Path, typer.Option(help="The folder for the replays.")] = _USUAL_FOLDER,
    players: common.Players = None,
    rows: common.Rows = None,
    colours: common.Colours = None,
    announce: common.Announce = None,
    board: common.BoardFile = None,
    max_steps: common.MaxSteps = None,
    assignments: common.Assignments = None,
) -> None:
    """Play a task yourself, in the terminal or in the browser."""
    from tournament_env.web.sitting import CUP, Sitting

    options = common.task_options(
        CUP_TASKS if task == CUP else [task],
        assignments,
        players=players,
        rows=rows,
        colours=colours,
        announce=announce,
        board=board,
        max_steps=max_steps,
    )
    if not web or out != _USUAL_FOLDER:  # The page also offers each replay to download.
        common.check_writable(out / "replay.json")
    sitting = Sitting(task, agents or (), seat, seed, options, out)
    if web:
        _serve(sitting, port, browser)
    else:
        _play_here(sitting, pause if sys.stdout.isatty() else 0)


def _serve(sitting: "Sitting", port: int, opens_browser: bool) -> None:
    from tournament_env.web.server import LOOPBACK, listen

    server = listen(sitting, port)
    address = f"http://{LOOPBACK}:{server.port}/"
    print(f"The table is at {address} Ctrl-C closes it.", flush=True)
    if opens_browser:
        webbrowser.open(address)
    server.serve_forever()


def _play_here(sitting: "Sitting", pause: float) -> None:
    from tournament_env.arena.reports.blocks import printable
    from tournament_env.kit.narration import Names
    from tournament_env.view.narrator import tell
    from tournament_env.view.views import agent_names

    for game in sitting.games:
        sitting.go_on()
        names = Names(tuple(agent_names(game.layout)), game.seat)  # As the text picture has them.
        while not game.is_over:
            if not game.awaits_person:
                game.advance()
            elif not _ask(game, names):
                print("You left the game.")
                return
            _show(game, tell(game.moves[-1], names).text, hides=False)
            time.sleep(pause)
        ending = sitting.conclude()
        print(*map(printable, ending.lines()), sep="\n")
        if ending.saved:
            print(f"Watch it again: {common.spelled('tournament', 'replay', ending.saved)}")
        if pause and not sitting.is_over:
            common.read_line("Press Enter for the next task. ")


def _show(game: "PersonsGame", news: str, hides: bool) -> None:
    """A terminal is wiped each time, so that nobody can scroll back to a card."""
    from tournament_env.view.text import as_text

    view, is_terminal = game.view, sys.stdout.isatty()
    if hides:
        view.fields["cards"][[cell for cell in view.just_flipped if cell not in view.face_up]] = 0
    picture = as_text(view) if is_terminal or hides else ""
    print(_CLEAR_SCREEN * is_terminal + picture + news, flush=True)


def _ask(game: "PersonsGame", names: "Names") -> bool:
    """Until the person has made a move, or has left."""
    others = [name for name in game.legal if not name.startswith("flip")]
    moves = ["a card's number"] * (len(others) < len(game.legal)) + others
    task, advice = game.prompt(names)
    asked = f"You are player_{game.seat}. Your turn: {task}. {advice}".strip()
    _show(game, f"{asked}\nType {', '.join(moves)}; or rules, or quit.", True)
    game.start_timer()
    while (typed := common.read_line("> ")) not in (None, "quit", "q"):
        try:
            if typed in ("rules", "help", "?"):
                print(game.rules())
            elif typed:
                game.act(typed)
                return True
        except ValueError as error:
            print(error)
    return False
