"""A one-seat env's settings as attributes, which is how the libraries read and change them."""

import difflib
from collections.abc import Sequence
from typing import Any

import numpy as np

from tournament_env.envs import common
from tournament_env.envs.one_seat import OneSeat
from tournament_env.support.checks import unknown
from tournament_env.view.views import PUBLIC
from tournament_env.view.window import Window

ROW_METHODS = ("action_masks", "render")


def no_row_method(name: str) -> AttributeError:
    return AttributeError(
        f"The rows of this env have the methods {' and '.join(ROW_METHODS)}, not {name!r}."
    )


class HasSettings:
    """A setting that is assigned takes effect or is refused."""

    _core: OneSeat
    render_mode: str | None

    def _is_setting(self, name: str) -> bool:
        # There is no core yet while the env is being made or unpickled.
        return "_core" in vars(self) and name in self._core.setting_names

    def __getattr__(self, name: str) -> Any:
        if not self._is_setting(name):
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        return self._core.setting(name, 0)

    def __setattr__(self, name: str, value: Any) -> None:
        if self._is_setting(name):
            rows = self._core.games.all_rows
            self._core.change(name, rows, [value] * len(rows))
        else:
            is_mode = name == "render_mode"
            super().__setattr__(name, common.check_render_mode(value) if is_mode else value)


class HasRows(HasSettings):
    """A vector env, which answers for each row as if that were an env of its own."""

    _window: Window

    def _row_attribute(self, name: str, row: int) -> Any:
        if self._is_setting(name):
            return self._core.setting(name, row)
        if name == "action_masks":
            return lambda: self._core.action_masks(self._core.games.all_rows[row : row + 1])[0]
        if name == "render":
            return lambda view=PUBLIC: self._draw(row, self.render_mode, view)
        return getattr(self, name)

    def _draw(self, row: int, mode: str | None, view: str = PUBLIC) -> Any:
        return common.draw(self._core.games, row, mode, self._window, view)

    def _set_rows(self, name: str, rows: np.ndarray, values: Sequence[Any]) -> None:
        if self._is_setting(name):
            self._core.change(name, rows, values)
            return
        notes = vars(self).setdefault("_notes", {"render_mode", "metadata"})
        if name not in notes and hasattr(self, name):
            raise ValueError(f"{name} is fixed when the env is made. Make a new env to change it.")
        names = self._core.setting_names
        if name not in notes and difflib.get_close_matches(name.lower(), names, cutoff=0.8):
            raise unknown("setting", name, names)
        setattr(self, name, self._core.shared_value(name, rows, values))
        notes.add(name)
