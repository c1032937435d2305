"""The memory benchmark's protocol. It is frozen: any change here is a new VERSION.

The opponents were chosen on validation deals, before any agent was trained, so that a saboteur
with perfect recall wins a little under 60% of games, or 75% at two players.
"""

from dataclasses import dataclass

VERSION = 1
SEED = 0
MEMORY = "recent"  # The agent is shown each card once.
BOT = "saboteur"  # With no memory it scores 0, and with a perfect one 1.
TRAINING_DECISIONS = 20_000_000  # An agent may make this many in training, for each tier.


@dataclass(frozen=True)
class Tier:
    task: str
    env_version: int
    players: int
    opponents: str
    games: int


TIERS = {
    "easy": Tier("dragons", 0, players=2, opponents="saboteur@last:11", games=4800),
    "medium": Tier("dragons", 0, players=4, opponents="saboteur@last:16", games=4800),
    "hard": Tier("egg", 0, players=4, opponents="saboteur@last:7", games=2400),
}
