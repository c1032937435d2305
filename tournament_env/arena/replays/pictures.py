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
from tournament_env.arena.replays.playback import Playback
from tournament_env.kit import cards
from tournament_env.kit.scene import Scene, svg
from tournament_env.support.files import atomic
from tournament_env.view import position
from tournament_env.view.pixels import picture
from tournament_env.view.views import TRUTH, agent_names, view_of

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
                yield Image.fromarray(picture(view_of(games, 0, whose), move.text if move else ""))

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


def _data(replay: Playback) -> dict[str, Any]:
    panels: dict[Scene, int] = {}
    frames = []
    for games, move in replay._positions():
        layout, truth = games.layout, view_of(games, 0, TRUTH)
        if move is None:
            shown = np.zeros(layout.cells, np.bool_)
        shown &= ~games.changes(games.all_rows).laid[0]
        shown[truth.just_flipped] = True
        seats = range(layout.players)
        frames.append(
            {
                "text": move.text if move else "The cards are dealt.",
                "is_attack": bool(move and move.victim is not None),
                "mover": truth.mover,
                "flipped": truth.just_flipped,
                "truth": _letters(truth.fields["cards"]),
                "shown": _letters(shown),
                "beliefs": [
                    _letters(view_of(games, 0, name).fields["cards"])
                    for name in agent_names(layout)
                ],
                "status": [position.status(truth, seat) for seat in seats],
                "panels": [panels.setdefault(position.panel(truth, s), len(panels)) for s in seats],
            }
        )
    return {
        "env": layout.game.env_id,
        "width": layout.width,
        "agents": replay.agents,
        "memories": [spec.text for spec in games.memories],
        "names": ["", *layout.faces],
        "faces": ["", *(svg(position.card(layout, 1 + i)) for i in range(len(layout.faces)))],
        "backs": [svg(cards.back(cell)) for cell in range(layout.cells)],
        "panels": list(map(svg, panels)),
        "frames": frames,
    }


def page(replay: Playback) -> str:
    template, style, script = (
        (STATIC / name).read_text(encoding="utf-8")
        for name in ("replay.html", "cards.css", "replay.js")
    )
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    data = json.dumps(_data(replay), separators=(",", ":")).replace("<", "\\u003c")
    return Template(template).substitute(style=style, script=script, digest=digest, data=data)
