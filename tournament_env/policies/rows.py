"""The compiled loops that turn an observation and its mask into a row of features.

`at` is the encoder's plan: a record that says where each part of a row begins, and how large it is.
"""

from enum import IntEnum

import numpy as np

from tournament_env.compiled.jit import Record, jitable
from tournament_env.compiled.raw import copy, fill, grid, part
from tournament_env.kit import features as common
from tournament_env.kit.features import (
    ATTACKED,
    CHOICE_COLUMNS,
    FACE_COLUMNS,
    ONE,
    PER_SEAT,
    SEAT_COLUMNS,
    TABLE_COLUMNS,
    Described,
    OfFace,
    fixed,
)
from tournament_env.kit.observation import FULL_CLOCK, Cards, read_cards
from tournament_env.kit.table import HOLE, MAX_PLAYERS, Decision
from tournament_env.policies.settings import Forbid

Array = np.ndarray
VECTOR = 8  # Floats that the processor handles at once.
UNKNOWN = 0  # The group of the cards that the seat does not know.
COPIES = 3  # The summary tells apart so many known copies of a face.


class OfAnyFace(IntEnum):
    """The generic columns of a face, which follow the three that `write_common_columns` fills."""

    IS_FACE = 3
    USABLE = 4
    FACE_UP = 5
    IDENTITY = 6  # One column for each face.


class Cue(IntEnum):
    """Public columns from which a network can tell its memory, and whether it may pass."""

    KNOWN = 0  # The number of known cards.
    FEW_KNOWN = 1  # The same, on a finer scale.
    OLDEST = 2  # The age of the oldest of them.
    GAPS = 3  # The flips since then that have left no known card.
    ELAPSED = 4  # Decisions so far, for each card of the deck.
    LOST = 5  # Those of the gaps that the cards taken from the table cannot explain.
    MAY_NOT_PASS = 6


def encode(
    features: common.Features,
    setups: Array,
    plans: Array,
    observations: Array,
    masks: Array,
    rows: Array,
) -> None:
    """With a game's hand-written features."""
    setup, at = setups[0], plans[0]
    for index in range(len(rows)):
        observation, mask, row = observations[index], masks[index], rows[index]
        seen = read_cards(observation, setup)
        write_cells(seen, setup, at, observation, mask, row)
        out = Described(
            grid(row, at.faces, at.groups, FACE_COLUMNS),
            grid(row, at.public + TABLE_COLUMNS, MAX_PLAYERS, SEAT_COLUMNS),
            grid(row, at.choices, at.choice_count, CHOICE_COLUMNS),
            common.leading_rival(seen, setup),
        )
        common.describe_table(seen, setup, part(row, at.public, TABLE_COLUMNS))
        common.describe_seats(seen, setup, at.max_progress, out)
        features.describe(observation, mask, setup, out)
        write_common_columns(seen, setup, at, out.faces)
        leader_now = OfFace.SEATS.value + out.leader * PER_SEAT
        for card in range(1, setup.faces + 1):
            out.faces[card, OfFace.SERVES_LEADER.value] = out.faces[card, leader_now]
        if at.cues:
            write_cues(seen, setup, at, out.faces, row)
            extend_faces(seen, setup, at, out.faces)
        if at.forbid and seen.decision == Decision.FLIP:
            restrain(seen, setup, out, at.forbid, part(row, at.legal, setup.cells))
        count_groups(at, row)


def encode_generic(
    public_columns: Array,
    setups: Array,
    plans: Array,
    observations: Array,
    masks: Array,
    rows: Array,
) -> None:
    """For any game. `public_columns` has the column that each entry's value sets, or -1."""
    setup, at = setups[0], plans[0]
    for index in range(len(rows)):
        observation, mask, row = observations[index], masks[index], rows[index]
        seen = read_cards(observation, setup)
        write_cells(seen, setup, at, observation, mask, row)
        for entry in range(at.first_public, len(observation)):
            column = public_columns[entry, observation[entry]]
            if column >= 0:
                row[at.public + column] = ONE
        faces = grid(row, at.faces, at.groups, at.face_columns)
        write_common_columns(seen, setup, at, faces)
        for face in range(setup.faces):
            faces[1 + face, OfAnyFace.IS_FACE.value] = ONE
            faces[1 + face, OfAnyFace.IDENTITY.value + face] = ONE
        for face in range(at.usable_faces):
            faces[1 + face, OfAnyFace.USABLE.value] = ONE * observation[setup.at.usable + face]
        for card in seen.face_up_cards:
            if card != HOLE:
                faces[card, OfAnyFace.FACE_UP.value] = ONE
        count_groups(at, row)


@jitable
def write_cells(
    seen: Cards, setup: Record, at: Record, observation: Array, mask: Array, row: Array
) -> None:
    """Clear the row, and write the parts that are the same whatever the features are."""
    cells = setup.cells
    fill(row, 0, len(row), 0)
    copy(row, at.group, seen.cards, cells)
    copy(row, at.face_down, seen.on_table, cells)
    copy(row, at.remaining + 1, seen.remaining, setup.faces)
    for cell in range(at.hinted_cells):
        if observation[at.hinted + cell] and row[at.group + cell] == UNKNOWN:
            row[at.group + cell] = setup.faces + 1
    for index in range(len(seen.face_up)):
        if seen.face_up_cards[index] != HOLE and seen.face_up[index]:
            row[at.face_down + seen.face_up[index] - 1] = 0
            row[at.remaining + seen.face_up_cards[index]] -= 1

    dealt, is_fresh = part(observation, setup.at.dealt, cells), np.int8(1)
    copy(row, at.dealt, dealt, cells)
    for cell in range(cells):
        is_fresh = np.int8(is_fresh & dealt[cell])
    row[at.cells], row[at.progress], row[at.is_fresh] = cells, seen.progress[0], is_fresh
    row[at.forgetting] = seen.decision == Decision.FORGET
    copy(row, at.legal, part(mask, cells * row[at.forgetting], cells), cells)
    choices = setup.num_actions - 2 * cells
    copy(row, at.legal + at.cell_count, part(mask, 2 * cells, choices), choices)


@jitable
def write_common_columns(seen: Cards, setup: Record, at: Record, faces: Array) -> None:
    faces[UNKNOWN, OfFace.UNKNOWN.value] = ONE
    if at.hinted_cells:
        faces[setup.faces + 1, OfFace.HINTED.value] = ONE
    for face in range(setup.faces):
        scarcity = np.float32(ONE) / np.float32(max(seen.remaining[face], 1))
        faces[1 + face, OfFace.SCARCITY.value] = np.int8(scarcity)


@jitable
def write_cues(seen: Cards, setup: Record, at: Record, faces: Array, row: Array) -> None:
    known = oldest = barred = taken = 0
    face_down, legal = part(row, at.face_down, setup.cells), part(row, at.legal, setup.cells)
    for cell in range(setup.cells):
        known += seen.seen[cell]
        taken += not seen.on_table[cell]
        oldest = max(oldest, seen.age[cell])
        if face_down[cell] and not legal[cell] and seen.decision == Decision.FLIP:
            # A mask on attacks bars hostile cards alone, and must not look like a limit on passes.
            barred |= faces[seen.cards[cell], OfFace.HOSTILE.value] == 0
    cues, elapsed = part(row, at.cues, Cue.MAY_NOT_PASS + 1), seen.clock / FULL_CLOCK
    cues[Cue.KNOWN.value], cues[Cue.FEW_KNOWN.value] = fixed(known / 24), fixed(min(known / 8, 2))
    cues[Cue.OLDEST.value] = fixed(oldest / 48)
    cues[Cue.GAPS.value] = fixed(min((oldest - known) / 16, 2))
    # A card that was taken had two flips at most, unless somebody passed with it.
    cues[Cue.LOST.value] = fixed(min(max((oldest - known - 2 * taken) / 6, -1), 2))
    cues[Cue.ELAPSED.value] = fixed(min(elapsed * setup.max_steps / (2 * setup.cells), 2))
    cues[Cue.MAY_NOT_PASS.value] = ONE * barred


@jitable
def extend_faces(seen: Cards, setup: Record, at: Record, faces: Array) -> None:
    """Put scarcity on a log scale, since in a byte 1/12 and 1/20 are nearly the same."""
    cards = 0
    for face in range(setup.faces):
        cards += seen.remaining[face]
    for face in range(setup.faces):
        if seen.remaining[face]:
            rarity = np.log2(np.float32(cards) / np.float32(seen.remaining[face]))
            faces[1 + face, OfFace.SCARCITY.value] = fixed((rarity - 2.5) / 2)
    if at.hinted_cells:  # A network that has never met a hint then explores these cards too.
        faces[setup.faces + 1, OfFace.UNKNOWN.value] = ONE


@jitable
def restrain(seen: Cards, setup: Record, out: Described, forbid: int, legal: Array) -> None:
    """Take the flips of some known cards out of `legal`, unless nothing else would be left."""
    banned = 0
    for card in range(1, setup.faces + 1):
        face, attacks = out.faces[card], 0
        for seat in range(setup.players):
            attacks |= (face[OfFace.SEATS.value + seat * PER_SEAT + ATTACKED] != 0) << seat
        if forbid == Forbid.ATTACKS:
            banned |= (face[OfFace.HOSTILE.value] != 0 and not attacks & 1) << card
        else:
            banned |= (face[OfFace.USABLE.value] == 0 and attacks == 0) << card
    left = 0
    for cell in range(setup.cells):
        left += legal[cell] and not (banned >> seen.cards[cell]) & 1
    for cell in range(setup.cells if left else 0):
        legal[cell] &= not (banned >> seen.cards[cell]) & 1


@jitable
def count_groups(at: Record, row: Array) -> None:
    cells = row[at.cells]
    counts, legal_counts = part(row, at.counts, at.groups), part(row, at.legal_counts, at.groups)
    groups, legal = part(row, at.group, cells), part(row, at.legal, cells)
    face_down = part(row, at.face_down, cells)
    for cell in range(len(groups)):
        group = np.uint8(groups[cell])
        counts[group] += face_down[cell]
        legal_counts[group] += legal[cell]
