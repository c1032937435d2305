"""`te.text_agent`: an agent from a function that takes a prompt and returns a reply."""

import inspect
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tournament_env.kit.layout import Layout
from tournament_env.kit.memories.spec import parse_memory
from tournament_env.policies.text.calls import Caller
from tournament_env.policies.text.player import Settings, TextPlayer
from tournament_env.support.checks import flag, whole_number
from tournament_env.support.files import path_of

MAX_CHARACTERS = 4_000_000
MAX_CONCURRENCY = 256
MAX_BATCH = 1200
MAX_RETRIES = 20


class TextAgent:
    """The factory. Like an agent's class, it is called as `agent(layout, num_games, seed)`."""

    encoding = "index"

    def __init__(self, settings: Settings, memory: str | None) -> None:
        self._settings, self.__name__ = settings, settings.name
        self.stateful, self.has_chosen_memory = settings.conversation, memory is not None
        self.memory = memory or ("recent" if settings.conversation else "perfect")

    def __call__(self, layout: Layout, num_games: int, seed: int) -> TextPlayer:
        return TextPlayer(self._settings, layout._encoded("index"), num_games)

    def __deepcopy__(self, _: dict[int, Any]) -> "TextAgent":
        return self

    def __repr__(self) -> str:
        return f"<text agent {self.__name__!r}>"


def text_agent(
    function: Callable[[Any], Any],
    *,
    name: str | None = None,
    memory: str | None = None,
    conversation: bool = False,
    max_characters: int = 32_000,
    concurrency: int = 1,
    batch_size: int | None = None,
    retries: int = 3,
    transcript: str | os.PathLike[str] | None = None,
    quiet: bool = False,
) -> TextAgent:
    """An agent that asks `function(prompt)` for each move. It plays wherever an agent does.

    A prompt is a string, and `prompt.messages` is the same for a chat model. With `conversation`
    it also holds the game's earlier turns, as far as `max_characters` allows, and `memory` is
    `recent` unless given. Up to `concurrency` calls run at once. With `batch_size`, the function
    takes a list of up to so many prompts and returns a list. A call that raises is tried `retries`
    more times. `transcript` is a JSON Lines file for every prompt and reply, which by default
    goes into a job's `out` folder. `quiet` turns off its notes and reports of progress.
    """
    if not _can_take_a_prompt(function):
        raise ValueError(
            "text_agent needs a function that takes a prompt and returns a reply, "
            f"not {function!r:.100}."
        )
    if name is None:
        name = getattr(function, "__name__", type(function).__name__)
    if not isinstance(name, str) or not name.strip():
        raise ValueError(f"name must be some text, not {name!r:.100}.")
    caller = Caller(
        function,
        whole_number("concurrency", concurrency, 1, MAX_CONCURRENCY),
        None if batch_size is None else whole_number("batch_size", batch_size, 1, MAX_BATCH),
        whole_number("retries", retries, 0, MAX_RETRIES),
    )
    settings = Settings(
        name,
        caller,
        flag("conversation", conversation),
        whole_number("max_characters", max_characters, 1, MAX_CHARACTERS),
        _transcript_path(transcript),
        flag("quiet", quiet),
    )
    return TextAgent(settings, None if memory is None else parse_memory(memory).text)


def _can_take_a_prompt(function: Any) -> bool:
    try:
        inspect.signature(function).bind("")
    except TypeError:
        return False
    except ValueError:  # A built-in function may have no signature to check.
        pass
    return True


def _transcript_path(path: Any) -> Path | None:
    if path is None:
        return None
    if not isinstance(path, str | os.PathLike) or path_of(path).is_dir():
        raise ValueError(
            f"transcript must be the path of a file, such as calls.jsonl, not {path!r}."
        )
    return path_of(path).absolute()  # A worker may have another current folder.
