"""A replay as an animated picture, and as one page that fetches nothing."""

import base64
import hashlib
import json
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from string import Template
from typing import Any

import numpy as np
from PIL import Image

from tournament_env import view as view_package
from tournament_env.arena.replays.playback import PERSON, Playback
from tournament_env.kit import cards
from tournament_env.kit.narration import face_name
from tournament_env.kit.scene import Scene, svg
from tournament_env.support.files import atomic
from tournament_env.view import narrator, position
from tournament_env.view.pixels import picture
from tournament_env.view.views import PUBLIC, TRUTH, agent_names, check_view, view_of

STATIC = Path(view_package.__file__).parent / "static"
MAX_FRAMES = 1000
_FRAME_MS, _LAST_FRAME_MS, _COLOURS = 600, 4000, 128
_FIRST_CODE = ord("A")  # A row of cards is a string, with this for no card.


def write_gif(
    replay: Playback,
    path: str | os.PathLike[str],
    whose: str,
    progress: Callable[[int, int], None] | None,
) -> None:
    count = 1 + len(replay.history())
    if count > MAX_FRAMES:
        raise ValueError(
            f"This game has {count:,} positions, and a GIF at most {MAX_FRAMES:,}. Write an .html."
        )

    def pictures(whose: str) -> Iterator[Image.Image]:
        for games, move in replay._positions():
            if move is None or move.is_public:
                view = view_of(games, 0, whose)
                view.just_flipped += move.changes[1] if move else []  # Mark the holes just made.
                yield Image.fromarray(picture(view, move.text if move else ""))

    # One palette for all frames lets each store only what changed.
    samples = [np.array(next(pictures(each))) for each in (TRUTH, whose)]
    palette = Image.fromarray(np.concatenate(samples)).quantize(_COLOURS, Image.Quantize.FASTOCTREE)
    frames = []
    for frame in pictures(whose):
        frames.append(frame.quantize(palette=palette, dither=Image.Dither.NONE))
        if progress is not None:
            progress(len(frames), count)
    durations = [_FRAME_MS] * (count - 1) + [_LAST_FRAME_MS]
    with atomic(path) as draft:
        frames[0].save(
            draft, "GIF", save_all=True, append_images=frames[1:], duration=durations, loop=0
        )


def _letters(codes: np.ndarray) -> str:
    return (codes + _FIRST_CODE).astype(np.uint8).tobytes().decode()


def _frames(replay: Playback, panels: dict[Scene, int]) -> Iterator[dict[str, Any]]:
    """Each position, with a number in `panels` for each seat's panel."""
    person = replay.agents.index(PERSON) if replay.agents.count(PERSON) == 1 else None
    for games, move in replay._positions():
        layout, truth = games.layout, view_of(games, 0, TRUTH)
        beliefs = np.array([view_of(games, 0, s).fields["cards"] for s in agent_names(layout)])
        if move is None:
            names = narrator.names_at(truth, person)
            told = narrator.Told("The cards are dealt.", "", {})
            shown, were_held = np.zeros(layout.cells, np.bool_), np.zeros(beliefs.shape, np.bool_)
        else:
            told, names = narrator.tell(move, names), narrator.names_at(truth, person, names)
            turned_back, taken, laid = move.changes
            shown[turned_back] = True
            shown[taken + laid] = were_held[:, taken + laid] = False
        # Everyone sees a card while it is face up, so that is no sign of having noticed it.
        is_face_down = ~np.isin(np.arange(layout.cells), truth.face_up)
        were_held |= (beliefs == truth.fields["cards"]) & shown & is_face_down
        seats = range(layout.players)
        scenes = (position.panel(truth, seat, traced=[move] if move else []) for seat in seats)
        yield {
            "text": told.text,
            "actor": move.seat if move else None,
            "victim": move.victim if move else None,
            "flipped": told.cards,
            "is_taken": bool(move and move.event.taken),
            "truth": _letters(truth.fields["cards"]),
            "shown": _letters(shown),
            "beliefs": list(map(_letters, beliefs)),
            "were_held": list(map(_letters, were_held)),
            "seats": [narrator.heading(truth, names, seat) for seat in seats],
            "panels": [panels.setdefault(scene, len(panels)) for scene in scenes],
        }


def _data(replay: Playback, whose: str) -> dict[str, Any]:
    start, panels = replay._start(), dict[Scene, int]()
    layout = start.layout
    whose, frames = check_view(whose, layout), list(_frames(replay, panels))
    return {
        "env": layout.game.env_id,
        "width": layout.width,
        "agents": replay.agents,
        "memories": [spec.text for spec in start.memories],
        "seat": 0 if whose in (PUBLIC, TRUTH) else agent_names(layout).index(whose),
        "shows_unflipped": whose != PUBLIC,
        "names": ["", *map(face_name, layout.variant.faces)],
        "faces": ["", *(svg(position.card(layout, 1 + i)) for i in range(len(layout.faces)))],
        "backs": [svg(cards.back(cell)) for cell in range(layout.cells)],
        "panels": list(map(svg, panels)),
        "frames": frames,
    }


def page(replay: Playback, whose: str) -> str:
    """It holds every view, and opens on this one."""
    template, style, *scripts = (
        (STATIC / name).read_text(encoding="utf-8")
        for name in ("replay.html", "cards.css", "cards.js", "replay.js")
    )
    script = "".join(scripts)
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    data = json.dumps(_data(replay, whose), separators=(",", ":")).replace("<", "\\u003c")
    return Template(template).substitute(style=style, script=script, digest=digest, data=data)
