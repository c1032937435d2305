"""A game on a chosen deal, played by naming faces, so that an example reads like the rulebook."""

import numpy as np

import tournament_env as te

COLOURS = ("red", "green", "black", "blue")
WATER = ("water_1", "water_2", "water_3", "water_4")
EGGS = ("ajar_egg", "ajar_egg", "ajar_egg", "open_egg")
CREATURES = ("dwelling", "grindylow", "merfolk")


class Game:
    """The cards lie in alphabetical order, and a forbidden action raises."""

    def __init__(self, task, seed=0, **options):
        self.env = te.env(task, strict=True, **options)
        self.layout = self.env.layout
        self.env.reset(seed=seed)
        self.env.reset(seed=seed, options={"deal": sorted(self.table)})
        self.paid = [0.0] * self.layout.players

    @property
    def table(self):
        return self.env.table()

    @property
    def mover(self):
        return self.env.possible_agents.index(self.env.agent_selection)

    @property
    def is_over(self):
        return self.env.places is not None

    @property
    def places(self):
        return list(self.env.places.values())

    @property
    def legal(self):
        mask = self.env.last()[0]["action_mask"]
        return {self.env.action_name(action) for action in np.flatnonzero(mask)}

    @property
    def choices(self):
        return {name for name in self.legal if not name.startswith("flip")}

    def view(self, seat):
        return self.layout.split(self.env.observe(f"player_{seat}")["observation"])

    def __getitem__(self, field):
        """A field as seat 0 sees it, which lists the seats in their own order."""
        return self.view(0)[field].tolist()

    def known(self, seat):
        """The face that the seat believes is in each cell that it knows."""
        cards = self.view(seat)["cards"]
        return {int(cell): self.layout.faces[cards[cell] - 1] for cell in np.flatnonzero(cards)}

    def do(self, *names):
        for name in names:
            self.step(self.env.parse_action(name))

    def step(self, action):
        self.env.step(action)
        self.paid = [sum(pair) for pair in zip(self.paid, self.env.rewards.values(), strict=True)]

    def flip(self, *faces):
        """Flip the first face-down card of each face in turn. Return their cells."""
        cells = []
        for face in faces:
            table = self.table
            for number in self.view(0).get("face_up", ()):
                if number:
                    table[number - 1] = None
            cells.append(table.index(face))
            self.step(cells[-1])
        return cells

    def takes(self, *faces):
        """Whether each card leaves the table, and the same player moves again."""
        mover = self.mover
        for face in faces:
            (cell,) = self.flip(face)
            if self.table[cell] is not None or self.mover != mover:
                return False
        return True

    def turns_back(self, face):
        """Whether the card is turned back, with no choice, and the turn passes."""
        mover, before = self.mover, self.table
        self.flip(face)
        return self.table == before and self.mover != mover

    def pass_turn(self):
        """Flip a card that is of no use to the mover."""
        mine = self.view(self.mover)
        if "pool" in mine:
            useless = [face for index, face in enumerate(WATER) if index != mine["pool"][0]]
        elif "burning" in mine:
            useless = [
                f"{c}_golden_egg" for i, c in enumerate(COLOURS) if i + 1 != mine["colour"][0]
            ]
        else:
            useless = [f"{c}_cup" for seat, c in enumerate(COLOURS) if seat != self.mover]
        table = self.table
        self.step(table.index(next(face for face in useless if face in table)))

    def pass_to(self, seat):
        while self.mover != seat:
            self.pass_turn()

    def run_out_the_clock(self):
        while not self.is_over:
            self.pass_turn()
        assert all(info["timeout"] for info in self.env.infos.values())

    def build(self, *fifths):
        """Build a quintet on each of these fifth cards."""
        for fifth in fifths:
            self.flip(*WATER, fifth)

    def finish_egg(self, seat):
        self.pass_to(seat)
        self.build(*EGGS)

    def finish_lake(self, seat):
        self.pass_to(seat)
        self.build(*CREATURES, f"{COLOURS[seat]}_champion", f"{COLOURS[seat]}_hostage")
