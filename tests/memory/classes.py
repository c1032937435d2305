"""Memory classes as users might write them, well and badly."""

import numpy as np


class Last:
    """Does what `last:K` does."""

    def __init__(self, layout, num_games, seed, capacity=8):
        self.capacity, self.time = capacity, 0
        self.faces = np.zeros((num_games, layout.cells), int)
        self.times = np.zeros((num_games, layout.cells), int)

    def see(self, games, cells, faces, flippers):
        self.time += 1
        self.faces[games, cells], self.times[games, cells] = faces, self.time
        full = games[np.count_nonzero(self.faces[games], axis=1) > self.capacity]
        oldest = np.where(self.faces[full], self.times[full], np.inf).argmin(axis=1)
        self.faces[full, oldest] = 0

    def clear(self, games, cell_masks):
        self.faces[games] *= ~cell_masks

    def recall(self, games):
        return self.faces[games]


class OwnFlips(Last):
    """Does what `perfect,notice=0` does."""

    def see(self, games, cells, faces, flippers):
        own = flippers == 0
        self.faces[games[own], cells[own]] = faces[own]


class Sure:
    """Believes that every cell holds `face`."""

    def __init__(self, layout, num_games, seed, face=1, missing_cells=0):
        self.row = np.full(layout.cells - missing_cells, face)

    def see(self, games, cells, faces, flippers):
        pass

    def clear(self, games, cell_masks):
        pass

    def recall(self, games):
        return np.tile(self.row, (len(games), 1))


class Diary(Sure):
    """Notes every call in `Diary.made`, where a test can read it."""

    made = []  # noqa: RUF012

    def __init__(self, layout, num_games, seed, **arguments):
        super().__init__(layout, num_games, seed, face=0)
        self.seed, self.arguments, self.calls = seed, arguments, []
        self.made.append(self)

    def see(self, games, cells, faces, flippers):
        self.calls.append(("see", *map(np.ndarray.tolist, (games, cells, faces, flippers))))

    def clear(self, games, cell_masks):
        self.calls.append(("clear", games.tolist(), np.nonzero(cell_masks)[1].tolist()))


class Mute(Sure):
    recall = None
