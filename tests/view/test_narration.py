"""The sentences of the table and the replay page."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from web.people import play_until, sit

import tournament_env as te
from tournament_env.kit.narration import face_name
from tournament_env.view import narrator
from tournament_env.view.views import view_of


def told(task, steps, **options):
    """A face's name flips the first such card that is face down. Seat 0 is "you"."""
    env = te.env(task, players=2, **options)
    env.reset(seed=0)
    for name in steps:
        legal = env.last()[0]["action_mask"]
        cells = [cell for cell, face in enumerate(env.table()) if face == name and legal[cell]]
        env.step(cells[0] if cells else env.parse_action(name))
    names, sentences = None, []
    for games, move in te.Replay.of(env)._positions():
        sentences += [re.sub(r" \(cell \d+\)", "", narrator.tell(move, names).text)] if move else []
        names = narrator.names_at(view_of(games, 0), 0, names)
    return sentences, narrator.prompt(games, names)


def test_dragons_calls_a_rival_by_the_colour_that_it_takes():
    steps = ["red_champion", "green_golden_egg", "green_champion", "red_fire", "red_small_spell"]
    sentences, prompt = told("dragons", [*steps, "red_fire", "green_golden_egg"])
    assert sentences == [
        "You took the red champion, and with it the colour red.",
        "You flipped the green golden egg, and turned it back.",
        "Player 1 took the green champion, and with it the colour green.",
        "Green set you on fire with a red fire.",
        "You put the fire out with a red small spell.",
        "You flipped a red fire, which set you on fire.",
        "Green flipped the green golden egg, and turned it back. It knew the card: a pass.",
    ]
    assert prompt == ("flip a card", "You are on fire! You need a red small spell.")


def test_the_egg_tells_of_spoiling_and_declining():
    pool = [f"water_{number}" for number in range(1, 5)]
    steps = [*pool, "open_egg", "closed_egg", "decline", "closed_egg"]
    assert told("egg", steps)[0][3:] == [
        "You took water 4.",
        "You flipped an open egg, and turned it back.",
        "Purple flipped a closed egg.",
        "Purple declined, and turned back a closed egg.",
        "You flipped a closed egg, which spoiled your own pool.",
    ]


@pytest.mark.parametrize(
    ("fifth", "outcome"),
    [
        ("water_1", "You completed the announced quintet with water 1."),
        ("water_2", "You flipped water 2. The five are no quintet, and were turned back."),
    ],
)
def test_an_announcement_says_what_it_lacks_and_how_it_ended(fifth, outcome):
    steps = ["announce", "merfolk", "water_2", "water_3", "water_4"]
    assert told("lake", steps)[1] == ("flip card 5 of your 5", "You need water 1.")
    assert told("lake", [*steps, fifth])[0][-1] == outcome


def test_a_game_with_no_sentences_of_its_own_gets_plain_ones():
    sentences, prompt = told("examples.pairs:GAME", ["apple", "apple", "bell"], pairs=8)
    assert sentences[1:] == ["You flipped an apple, and took both cards.", "You flipped a bell."]
    assert prompt.task == "flip another card"


@settings(max_examples=8)
@given(task=st.sampled_from(te.TASKS), seed=st.integers(0, 999))
def test_every_move_is_a_sentence_and_what_lasts_names_no_card_on_the_table(task, seed):
    game = sit(task, "expert@slots:6", seed, max_steps=120).game
    play_until(game)
    for move, words in zip(game.moves, game.told, strict=True):
        assert re.fullmatch(r"[A-Z][^_{}]*[.!]", words.text)
        assert words.text.startswith("You ") == (move.seat == 0)
        assert ("a pass" in words.text) == move.event.passed
        if move.event.turned_back:
            faces = map(face_name, game.layout.variant.faces)
            assert not any(name in words.lasting for name in ("cell", *faces))
