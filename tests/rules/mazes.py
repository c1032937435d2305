"""A maze on a chosen deal, with words for its moves."""

from rules.referee import COLOURS, Game

OUT_OF_THE_WAY = ("4 7", "4 9", "4 11", "4 13")
TO_THE_GATE = ("straight 2 1 2 2", "straight 2 3 2 4", "straight 2 5 2 6")
THROUGH_THE_GATE = (*TO_THE_GATE, "tee 1 6 1 7")
TO_THE_GOAL = (*THROUGH_THE_GATE, "straight 1 8 1 9", "tee 1 10 1 11", "curve 1 12 2 12")


class Maze(Game):
    """Set-up is done: every board has its obstacles, a to d, on these cells."""

    def __init__(self, obstacles=OUT_OF_THE_WAY, **options):
        super().__init__("maze", **options)
        self.do(*[f"obstacle {cell}" for cell in obstacles] * self.layout.players)

    def flip_tile(self, tile):
        self.flip(tile if tile == "crossing" else f"{COLOURS[self.mover]}_{tile}")

    def walk(self, *steps):
        """Make steps such as "curve 2 1 1 1": a tile, its cell, and the cell beyond."""
        for step in steps:
            tile, _, cells = step.partition(" ")
            self.flip_tile(tile)
            self.do(f"lay {cells}")

    def ways(self, tile):
        """Where the mover could lay this tile. The turn comes round again."""
        seat = self.mover
        self.flip_tile(tile)
        ways = {name.removeprefix("lay ") for name in self.choices - {"decline"}}
        if ways:
            self.do("decline")
        self.pass_to(seat)
        return ways

    def block(self, where):
        self.flip("dead_end")
        self.do(f"block {where}")

    def finish(self, seat):
        self.pass_to(seat)
        self.walk(*TO_THE_GOAL)
        self.flip(f"{COLOURS[seat]}_cup")

    def figure(self, seat):
        return self.layout.board.stops[self["figure"][seat]]

    def board(self, seat):
        """What lies on the seat's board, by (row, column)."""
        things = (None, "straight", "curve", "tee", "crossing", "dead_end", *"abcd")
        held = zip(self.layout.board.spots, self["boards"][seat], strict=True)
        return {cell: things[thing] for cell, thing in held if thing}
