"""One self-contained web page of a result. It has no script and fetches nothing."""

import base64
import html
from collections.abc import Mapping, Sequence
from typing import Any

from tournament_env.arena.reports.blocks import Block, Plot, Table, printable
from tournament_env.arena.reports.plots import draw
from tournament_env.arena.stored import origin

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #222; background: #fff;
  max-width: 75rem; margin: 2rem auto; padding: 0 1rem; }
h2 { font-size: 1.1rem; margin: 2rem 0 .5rem; }
section { overflow-x: auto; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: .25rem 1.2rem .25rem 0; text-align: left; white-space: nowrap;
  font-size: .9rem; border-bottom: 1px solid #ddd; }
.prose td + td { white-space: normal; }
p { color: #555; margin: .5rem 0; }
img { max-width: 100%; }
"""


def _element(tag: str, text: str) -> str:
    return f"<{tag}>{html.escape(printable(text))}</{tag}>"


def _table(table: Table) -> str:
    rows = [("th", table.columns), *(("td", row) for row in table.rows)]
    lines = (f"<tr>{''.join(_element(tag, cell) for cell in row)}</tr>" for tag, row in rows)
    start = '<table class="prose">' if table.is_prose else "<table>"
    return "\n".join([start, *lines, "</table>", *(_element("p", note) for note in table.notes)])


def _picture(plot: Plot) -> str:
    data = base64.b64encode(draw(plot)).decode()
    return f'<img alt="{html.escape(plot.title)}" src="data:image/svg+xml;base64,{data}">'


def fragment(blocks: Sequence[Block]) -> str:
    return "\n".join(
        f"<section>{_element('h2', block.title)}\n"
        f"{_table(block) if isinstance(block, Table) else _picture(block)}</section>"
        for block in blocks
    )


def page(result: Mapping[str, Any], blocks: Sequence[Block]) -> str:
    title = f"tournament-env: {result['kind']}"
    made_by = Table(
        "How this was made",
        ["setting", "value"],
        [[name, str(value)] for name, value in origin(result).items()],
        "Brackets, bars and bands are 95% intervals." * ("deals" in result),
    )
    return f"""<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{_POLICY}">
{_element("title", title)}
<style>{_STYLE}</style>
</head>
<body>
{_element("h1", title)}
{fragment([*blocks, made_by])}
</body>
</html>
"""
