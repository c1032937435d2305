"""A brute-force search that knows nothing of the solver: it makes every legal flip in the engine.

One deal is enough. Unseen cards are equally likely to be in any unseen cell, so a blind flip is
worth the mean over those cells. Positions that differ only in where the cards lie are merged.
"""

import functools

import numpy as np

from tournament_env.engine.games import Games


class Search:
    def __init__(self, env):
        self.layout, self._games = env.layout, env.unwrapped._games
        self.observations, self.masks = [], []
        self._numbers, self._movers, self._flips, self._stand_offs = {}, [], [], []
        self._number(self._games)
        frontier = self._games.records
        while len(frontier):
            frontier = self._expand(frontier)

    def _number(self, games):
        """Each game's position as a number, and the records of those that are new."""
        rows = games.all_rows
        movers = games.movers(rows)
        observations, masks = games.observe(rows, movers)
        fields = self.layout.split(observations)
        public = [fields[name] for name in ("remaining", "seat", "progress", "colour", "burning")]
        keys = np.concatenate([np.sort(fields["cards"]), *public], axis=1)
        numbers, new = np.full(len(rows), -1), []
        for row in np.flatnonzero(~games.are_over(rows)).tolist():
            numbers[row] = self._numbers.setdefault(keys[row].tobytes(), len(self._numbers))
            if len(self._numbers) > len(self._movers):
                new.append(row)
                self._movers.append(movers[row])
        self.observations += list(observations[new])
        self.masks += list(masks[new])
        return numbers, games.records[new]

    def _after(self, records, cells, steps):
        """The games after these flips, and what each flipper was paid."""
        games = Games(self.layout, len(records), self._games.memories, strict=True)
        games.records[:] = records
        games.records["steps"] = steps
        games.play(games.all_rows, cells.astype(np.int64))
        return games, games.rewards(games.all_rows)[games.all_rows, games.events().seat]

    def _expand(self, records):
        first = len(self._flips)
        parents, cells = np.nonzero(np.array(self.masks[first : first + len(records)]))
        games, rewards = self._after(records[parents], cells, steps=0)
        # The engine scores each stand-off too: the same flip is made as the last on the clock.
        _, stand_offs = self._after(records[parents], cells, steps=self.layout.max_steps - 1)
        events, (numbers, new) = games.events(), self._number(games)
        self._flips += [[] for _ in records]
        columns = cells, events.knew, events.passed, numbers, rewards, stand_offs
        for parent, *flip in zip(parents.tolist(), *(c.tolist() for c in columns), strict=True):
            self._flips[first + parent].append(flip)
        return new

    @functools.cache  # noqa: B019
    def value(self, position, passes=0):
        """`passes` were just made in a row. A second one repeats a position: it is a stand-off."""
        return max(self._by_cell(position, passes).values())

    def action_values(self, position):
        """By cell. Play starts afresh after the action, so even a pass commits nobody."""
        return self._by_cell(position, passes=-1)

    def _by_cell(self, position, passes):
        values, blind = {}, []
        for cell, knew, passed, after, reward, stand_off in self._flips[position]:
            if after < 0:
                values[cell] = reward
            elif passed and passes == 1:
                values[cell] = stand_off
            else:
                sign = 1 if self._movers[after] == self._movers[position] else -1
                values[cell] = sign * self.value(after, passes + 1 if passed else 0)
            blind += [] if knew else [cell]
        mean = sum(values[cell] for cell in blind) / max(len(blind), 1)
        return values | dict.fromkeys(blind, mean)
