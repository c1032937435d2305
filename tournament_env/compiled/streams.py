"""Random streams of eight bytes each (SplitMix64), so that every game can carry several."""

from enum import IntEnum

import numpy as np

from tournament_env.compiled.jit import jitable, wide

_GOLDEN_GAMMA = np.uint64(0x9E3779B97F4A7C15)


class Stream(IntEnum):
    """What a game draws for. Each has its own stream, so that none disturbs another."""

    BOTS = 0
    MEMORY = 1
    REPLACEMENTS = 2
    DEALS = 3
    SEATING = 4


STREAMS = len(Stream)


@jitable
def scramble(bits: np.uint64) -> np.uint64:
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@jitable
def branch(key: np.uint64, index: int) -> np.uint64:
    """The key of an unrelated stream, one for each index."""
    return scramble(key ^ scramble(np.uint64(index) + _GOLDEN_GAMMA))


@jitable
def draw(streams: np.ndarray, stream: Stream) -> np.uint64:
    streams[stream.value] += _GOLDEN_GAMMA
    return scramble(streams[stream.value])


@jitable
def below(random_bits: np.uint64, bound: int) -> int:
    """One of 0 to `bound - 1`, from a draw. For our bounds the bias is under 1e-13."""
    return wide(((random_bits >> np.uint64(10)) * np.uint64(bound)) >> np.uint64(54))


@jitable
def fraction(random_bits: np.uint64) -> float:
    """A number strictly between 0 and 1, from a draw."""
    return (float(random_bits >> np.uint64(12)) + 0.5) / 2.0**52
