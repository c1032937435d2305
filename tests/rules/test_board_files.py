"""Boards as text: what loads, what is refused, and that a loaded board is played by."""

import codecs
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rules.mazes import Maze

import tournament_env as te

SAMPLE = Path(__file__).parents[1] / "samples" / "board.txt"
OURS = """\
+ . + . + . + | . + . + . + .
. + . + . + T | + . + . + . +
S . + . + . + | . + . + . G C
. + . + . + T | + . + . + . +
+ . + . + . + | . + . + . + .
"""


def load(board):
    return te.Layout("maze", board=board).board


def edited(line, old, new):
    lines = OURS.splitlines()
    lines[line - 1] = lines[line - 1].replace(old, new, 1)
    return "\n".join(lines)


def with_targets(count):
    """A board with so many empty cells right of the fold, in three rows."""
    cells = ("." * count).ljust(63, "C")
    return "\n".join(left + cells[row::3] for row, left in enumerate(["C+|C", "ST|G", "CC|C"]))


def test_our_board():
    board = load(None)
    assert (board.text, board.start, board.goal) == (OURS, (2, 0), (2, 12))


def test_a_file_is_played_by_and_box_drawing_cells_have_fewer_open_sides():
    game = Maze(("0 5", "0 7", "1 4", "1 6"), players=2, board=SAMPLE)
    assert game["distance"] == [3, 3]
    game.walk("straight 2 1 2 2")
    assert game.ways("crossing") == {"1 2 0 2", "1 2 1 1", "1 2 1 3"}
    game.walk("tee 2 3 2 4", "straight 2 5 2 6")
    game.flip("red_cup")
    assert game.places == [1, 2]


@pytest.mark.parametrize(
    ("symbols", "ways"),
    [("┼╋╬", "↑→↓"), ("├┣╠", "↑→↓"), ("│┃║", "↑↓"), ("└╰╚", "↑→"), ("┌╭╔┬", "→↓"), ("─━═╶", "→")],
)
def test_a_box_drawing_cell_of_any_weight_opens_the_sides_that_it_draws(symbols, ways):
    arrows = {(1, 2): "↑", (2, 3): "→", (3, 2): "↓", (2, 1): "←"}
    for symbol in symbols:
        steps = load(edited(3, "+", symbol)).steps[2, 2]
        assert {arrows[step.spot] for step in steps} - {"←"} == set(ways)


def test_the_options_hold_the_board_itself_so_the_file_may_go(tmp_path):
    path = tmp_path / "mine.txt"
    path.write_bytes(SAMPLE.read_bytes())
    options = te.Layout("maze", board=str(path)).options
    path.unlink()
    assert te.Layout("maze", **options).board.text == load(SAMPLE).text


@pytest.mark.parametrize(
    "saved",
    [
        pytest.param(codecs.BOM_UTF8 + OURS.encode(), id="BOM"),
        pytest.param(OURS.encode("utf-16"), id="UTF-16"),
        pytest.param(b"# Bludi\x9at\xec\n" + OURS.encode(), id="comment in another encoding"),
        pytest.param(OURS.replace("\n", "\r\n").encode(), id="CRLF"),
        pytest.param(OURS.replace("\n", "\r").encode(), id="CR"),
        pytest.param(OURS.replace(" ", "\t").encode(), id="tabs"),
        pytest.param(OURS.replace(" ", "\N{NO-BREAK SPACE}").encode(), id="no-break spaces"),
        pytest.param(OURS.replace(" ", "").encode(), id="no spaces"),
        pytest.param(OURS.lower().encode(), id="lower case"),
        pytest.param(("\n \n" + OURS.replace("\n", "\n\n")).encode(), id="blank lines"),
        pytest.param(OURS.replace("\n", " # S | ?\n# G\n").encode(), id="comments"),
        pytest.param(OURS.strip().encode(), id="no last newline"),
    ],
)
def test_a_board_as_people_save_it_loads_as_the_clean_one(tmp_path, saved):
    (tmp_path / "board.txt").write_bytes(saved)
    assert load(tmp_path / "board.txt").text == OURS


@pytest.mark.parametrize(
    ("board", "message"),
    [
        (edited(2, "T", "X"), "line 2, column 13 has the unknown character 'X'"),
        ("# Mine\n\n" + edited(1, "+", "*"), "line 3, column 1 has the unknown character '\\*'"),
        (edited(1, "+", "\N{BOX DRAWINGS LIGHT DIAGONAL CROSS}"), "line 1, column 1 .* unknown"),
        (edited(3, " C", ""), "line 3, column 28 is ragged: the row has 13 cells, .* 14"),
        (edited(3, "C", "C ."), "line 3, column 31 is ragged: the row has 15 cells"),
        (edited(4, ". ", ""), "line 4, column 13 is ragged: 6 cells lie left of the fold"),
        (edited(5, "|", ""), "line 5, column 29 .* 0 folds"),
        (edited(1, "+", "|"), "line 1, column 15 .* 2 folds"),
        (edited(3, "S", "+"), "no start"),
        (edited(1, "+", "S"), "2 starts"),
        (edited(3, "G", "+"), "no goal"),
        (edited(1, "+", "G"), "2 goals"),
        (OURS.replace("T", "."), "no gate"),
        (edited(1, ".", "T"), r"gate at \(0, 1\) must lie just left of the fold"),
        (with_targets(3), "3 empty cells right of the fold, too few for 4 obstacles"),
        (with_targets(57), "57 empty cells right of the fold, past the limit of 56"),
        (OURS.replace("T | +", "T | C"), "no route"),
        (OURS + "C C C C C C C | C C C C C C C\n" * 28, "limit of 32 rows"),
        (OURS.replace("|", "|" + "C" * 19), "limit of 32 rows and 32 columns"),
        (OURS + "+ + + + + + + | + + + + + + +\n" * 3, "77 printed .* limit of 64"),
        (OURS + ". . . . . . . | . . . . . . .\n" * 3, "76 empty .* limit of 64"),
        (OURS + "#" * 65_536, "limit of 65,536"),
        ("# format 2\n" + OURS, "format 2, and this release reads 1"),
        ("# Nothing yet\n", "no cells"),
        (7, "path of a text file"),
    ],
    ids=lambda value: str(value)[:30] if "\n" not in str(value) else "board",
)
def test_a_bad_board_is_refused_with_the_reason(board, message):
    with pytest.raises(ValueError, match=message):
        load(board)


@pytest.mark.parametrize(("straights", "is_refused"), [(4, False), (5, True)])
def test_a_route_that_needs_a_crossing_does_not_count(straights, is_refused):
    board = f"C {'C C ' * straights} + | C . .\nS {'. + ' * straights} T | G . ."
    if is_refused:
        with pytest.raises(ValueError, match="no route from S to G that a player's own tiles"):
            load(board)
    else:
        assert load(board).goal == (1, 10)


def test_a_bad_file_is_named(tmp_path):
    (tmp_path / "latin.txt").write_bytes(b"\n\x9a\n" + OURS.encode())
    (tmp_path / "huge.txt").write_bytes(b" " * 65_537)
    (tmp_path / "ragged.txt").write_text(edited(3, " C", ""))
    for name, message in [
        ("latin.txt", "not UTF-8 text at line 2"),
        ("huge.txt", "larger than the limit"),
        ("ragged.txt", "line 3, column 28"),
        ("absent.txt", ""),
    ]:
        with pytest.raises(ValueError, match=f"{name}.*{message}"):
            load(tmp_path / name)
    with pytest.raises(ValueError, match="Cannot read the board"):
        load(tmp_path)


def test_the_largest_number_of_choices_is_offered_right():
    game = Maze(("0 3", "0 4", "0 5", "0 6"), board=with_targets(56))
    game.flip("dead_end")
    free = [f"{row} {column}" for row, column in game.layout.board.targets[4:]]
    assert game.legal == {f"block {seat} {at}" for seat in (1, 2, 3) for at in free} | {"decline"}
    game.do(f"block 3 {free[-1]}")
    assert game.board(3)[game.layout.board.targets[-1]] == "dead_end"


@given(st.data())
def test_spacing_case_and_comments_never_matter(data):
    spaces = st.text(" \t", max_size=2)
    endings = st.sampled_from(["\n", "\r\n", "\n\n", " # + | S\n"])
    text = "".join(
        data.draw(endings) if mark == "\n" else data.draw(spaces) + mark.lower()
        for mark in OURS.replace(" ", "")
    )
    assert load(text).text == OURS


@settings(max_examples=200)
@given(
    st.dictionaries(
        st.integers(0, len(OURS) - 2),
        st.text("+.TSGC|#─│┌┤ \n", max_size=1) | st.text(),
        max_size=4,
    )
)
def test_any_edit_is_refused_or_gives_a_board_that_can_be_saved_and_played(edits):
    text = "".join(edits.get(index, mark) for index, mark in enumerate(OURS))
    try:
        board = load(text)
    except ValueError as error:
        assert str(error).startswith("The board cannot be used: ")
        return
    assert load(board.text).rows == board.rows
    batch = te.Batch("maze", 4, board=text, strict=True)
    batch.reset()
    for _ in range(30):
        step = batch.step(batch.random_actions())
    assert (step.observation <= batch.layout.high).all()
