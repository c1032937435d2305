"""A position as an RGB array."""

import functools

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from tournament_env.kit import cards
from tournament_env.kit.scene import INK, MARK, Scene, Shape
from tournament_env.view import position
from tournament_env.view.views import Position

BACKGROUND = "#f4f1ea"
_FINE = 3  # Pillow does not smooth edges, so a scene is drawn this much larger and shrunk.
_MARGIN, _GAP, _HEADING, _CAPTION = 12, 3, 52, 24
_BLOCK = 16  # Video encoders want sides that are multiples of this.


@functools.cache
def _font(size: float) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)


@functools.lru_cache(maxsize=512)
def _image(scene: Scene) -> Image.Image:
    size = round(scene.width), round(scene.height)
    image = Image.new("RGB", (size[0] * _FINE, size[1] * _FINE), BACKGROUND)
    pen = ImageDraw.Draw(image)
    for shape in scene.shapes:
        _draw(pen, shape)
    return image.reduce(_FINE)


def _draw(pen: ImageDraw.ImageDraw, shape: Shape) -> None:
    points, size = [(x * _FINE, y * _FINE) for x, y in shape.points], shape.size * _FINE
    fill, stroke = shape.fill or None, shape.stroke or None
    if shape.kind == "box":
        pen.rounded_rectangle(points, size, fill, stroke, _FINE)
    elif shape.kind == "disc":
        x, y = points[0]
        pen.ellipse((x - size, y - size, x + size, y + size), fill, stroke, _FINE)
    elif shape.kind == "polygon":
        pen.polygon(points, fill)
    elif shape.kind == "line":
        pen.line(points, stroke, round(size), joint="curve")
    else:
        pen.text(points[0], shape.text, fill, _font(round(size)), anchor="mm")


def picture(view: Position, caption: str = "") -> np.ndarray:
    """The size depends on the layout alone. The caption stands in place of what is asked."""
    layout = view.layout
    panels = [_image(position.panel(view, seat)) for seat in range(layout.players)]
    across, down = cards.WIDTH + _GAP, cards.HEIGHT + _GAP
    left, pitch = 2 * _MARGIN + across * layout.width, panels[0].height + _CAPTION + _MARGIN
    height = max(down * -(-layout.cells // layout.width), pitch * layout.players)
    size = left + cards.PANEL_WIDTH + _MARGIN, _HEADING + height + _MARGIN
    image = Image.new("RGB", (size[0] + -size[0] % _BLOCK, size[1] + -size[1] % _BLOCK), BACKGROUND)
    pen = ImageDraw.Draw(image)
    pen.text((_MARGIN, 8), view.heading, INK, _font(14))
    pen.text((_MARGIN, 27), caption or view.question, INK, _font(17))

    for cell, code in enumerate(view.fields["cards"].tolist()):
        row, column = divmod(cell, layout.width)
        x, y = _MARGIN + across * column, _HEADING + down * row
        if code or view.fields["on_table"][cell]:
            scene = position.card(layout, code) if code else cards.back(cell, view.hint_for(cell))
            image.paste(_image(scene), (x, y))
        if cell in view.just_flipped:
            frame = (x - 2, y - 2, x + cards.WIDTH + 1, y + cards.HEIGHT + 1)
            pen.rounded_rectangle(frame, 7, outline=MARK, width=4)

    for seat, panel in enumerate(panels):
        y = _HEADING + pitch * seat
        mark = "> " if seat == view.mover else ""
        pen.text(
            (left, y + 3), f"{mark}player_{seat}: {position.status(view, seat)}", INK, _font(15)
        )
        image.paste(panel, (left, y + _CAPTION))
    return np.array(image)
