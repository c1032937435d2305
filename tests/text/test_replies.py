"""Finding the action in a reply."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tournament_env.policies.text.replies import MAX_REPLY, read

VERBS = ("flip", "forget", "announce", "spoil", "decline", "lay", "block")
FLIPS = [f"flip {cell}" for cell in range(32) if cell != 7] + ["announce"]
CHOICES = ["lay 2 1 2 2", "lay 1 0 0 0", "decline"]


@pytest.mark.parametrize(
    "reply",
    [
        "**Action: Flip 12.**",
        "flip 12",
        "FLIP12",
        "12",
        "Cell 12.",
        "Action: 12",
        "**Action:**\n\n`flip 12`",
        "### Action\nflip 12",
        "Action - flip #12",
        "<action>flip 12</action>",
        '```json\n{"action": "flip", "cell": 12}\n```',
        '{"reason": "flip 3 is a fire", "action": "flip 12"}',
        "\\boxed{\\text{flip } 12}",
        "\ufeffAction\uff1a\uff46\uff4c\uff49\uff50 \uff11\uff12\r\n",
        "I'll flip the card in cell 012!",
        "I could flip 3, but it is a fire. So I will flip 12.",
        "I won't flip 3. Flip 12 is safer.",
        "Action: flip 3\nWait, that is a fire.\nAction: flip 12",
        "Action: flip 12. Next turn I may flip 3.",
        "Action: flip 12 (I saw a champion there 3 turns ago)",
        "<think>Action: flip 3? No.</think>Flipping 12",
        "maybe flip 3</think>My move is 12",
    ],
)
def test_an_action_is_found_however_it_is_dressed(reply):
    assert read(reply, FLIPS, VERBS) == ("flip 12", None)


@pytest.mark.parametrize(
    ("reply", "action"),
    [
        ("Action: lay 2 1 2 2", "lay 2 1 2 2"),
        ("Lay the tile at (2, 1) and walk to (2, 2).", "lay 2 1 2 2"),
        ("lay row 1, column 0 -> row 0, column 0", "lay 1 0 0 0"),
        ("I decline.", "decline"),
        ("I do not decline. Action: lay 1 0 0 0", "lay 1 0 0 0"),
    ],
)
def test_a_choice_is_found_with_all_its_numbers(reply, action):
    assert read(reply, CHOICES, VERBS).action == action


@pytest.mark.parametrize(
    ("reply", "problem"),
    [
        (" \n", "empty"),
        ("As a language model, I cannot play.", "no action"),
        ("There are 12 cards that I like.", "no action"),
        ("Do not flip 12.", "no action"),
        ("<think>I will flip 12", "no action"),
        ("Action: flip 3 or 5", "more than one"),
        ("Action: flip 0, flip 1, flip 2", "more than one"),
        ("flip 3\nflip 5", "more than one"),
        ("Action: flip 7", '"flip 7" is not a legal'),
        ("flip 12 looks good. Action: flip 120", '"flip 120" is not a legal'),
        ("Action: flip -1", '"flip -1" is not a legal'),
        ("Action: flip 1.5", '"flip 1.5" is not a legal'),
        ("Action: forget 3", '"forget 3" is not a legal'),
        pytest.param("flip " + "9" * 5000, "is not a legal", id="a long number"),
        pytest.param("x" * MAX_REPLY + " flip 12", "longer than 1,000,000", id="a long reply"),
    ],
)
def test_a_doubtful_reply_is_not_guessed_at(reply, problem):
    reading = read(reply, FLIPS, VERBS)
    assert reading.action is None
    assert problem in reading.problem and len(reading.problem) < 100


PIECES = st.sampled_from([*VERBS, "Action:", "or", "not", "3", "7", "-", ".", "\n", "**", "so"])


@settings(max_examples=60)
@given(st.lists(PIECES | st.text(max_size=4)).map(" ".join), st.sampled_from(FLIPS))
def test_any_text_gives_a_legal_action_or_a_reason_and_a_last_label_decides(text, action):
    reading = read(text, FLIPS, VERBS)
    assert (reading.action in FLIPS) != bool(reading.problem)
    assert read(f"{text}\nAction: {action}", FLIPS, VERBS).action == action
