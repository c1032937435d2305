"""Our art. A scene is a few plain shapes, which become SVG for a page or pixels for an array.

Each game's module has `glyph(kind, ink)`, the shapes on a card; `status(view, seat)`, a line of
words; and `panel(view, seat, choices)`, the scene of a seat's cards or board. Like text, all are
drawn from an observation. Every colour comes with a word or a shape.
"""
