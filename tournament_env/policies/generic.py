"""The public features of a game that has no hand-written ones: its fields, one-hot."""

from collections.abc import Sequence

import numpy as np

from tournament_env.kit.layout import Layout
from tournament_env.kit.variant import MAX_VALUE

# These say where cards lie, or reach the network as features of each face.
_LEFT_OUT = ("on_table", "seen", "cards", "age", "dealt", "remaining", "face_up", "usable")


def public_columns(layout: Layout, peers: Sequence[Layout]) -> tuple[np.ndarray, int]:
    """For each entry of an observation and each value, the column that it sets, or -1.

    Also returns the number of columns. An entry of a field has the same columns in all `peers`.
    """
    numbers: dict[tuple[str, int, int], int] = {}
    for peer in peers:
        for key in _keys(peer):
            numbers.setdefault(key, len(numbers))
    columns = np.full((layout.size, MAX_VALUE + 1), -1, np.int32)
    for name, index, least in _keys(layout):
        columns[layout._spans[name][index], least:] = numbers[name, index, least]
    return columns, len(numbers)


def _keys(layout: Layout) -> list[tuple[str, int, int]]:
    """A column is a field, an entry of it, and the least value that sets the column."""
    hint = layout.variant.hint
    return [
        (name, index, least)
        for name, field in layout._fields.items()
        if name not in _LEFT_OUT and not (hint and name == hint.field)
        for index in range(len(layout._spans[name]))
        for least in field.onehot_bins
    ]
