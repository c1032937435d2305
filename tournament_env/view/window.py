"""Pictures on the screen, for `render_mode="human"`."""

import warnings
from typing import Any

import numpy as np

_DPI = 100


class Window:
    """It opens at the first picture. A copy of an env gets a window of its own."""

    def __init__(self) -> None:
        self._shown: Any = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Window, ()

    def show(self, picture: np.ndarray, seconds: float) -> None:
        from matplotlib import pyplot

        if self._shown is None or not pyplot.fignum_exists(self._shown.figure.number):
            height, width, _ = picture.shape
            figure = pyplot.figure(figsize=(width / _DPI, height / _DPI), dpi=_DPI)
            self._shown = figure.add_axes((0, 0, 1, 1), xticks=[], yticks=[]).imshow(picture)
            if not figure.canvas.required_interactive_framework:
                warnings.warn(
                    'render_mode="human" found no screen, or no toolkit such as Tk for '
                    'matplotlib. Use "rgb_array" or "ansi" here.',
                    stacklevel=2,
                )
        self._shown.set_data(picture)
        if self._shown.figure.canvas.required_interactive_framework:
            self._shown.figure.canvas.draw_idle()
            pyplot.pause(seconds)

    def close(self) -> None:
        if self._shown is not None:
            from matplotlib import pyplot

            pyplot.close(self._shown.figure)
            self._shown = None
