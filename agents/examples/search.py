"""An honest search. It tries each move in worlds that fit what its seat knows.

    python agents/examples/search.py

It needs the env, for `resample`, so it is a function and not an agent of the arena.
"""

from typing import Any

import numpy as np

import tournament_env as te


def candidates(env: Any, agent: str) -> list[int]:
    """Cells that are believed to hold the same face are alike, so one of each will do."""
    seen = env.observe(agent)
    cards = env.layout.split(seen["observation"])["cards"]
    legal = np.flatnonzero(seen["action_mask"]).tolist()
    return list({(-1, cards[a]) if a < len(cards) else (a, 0): a for a in legal}.values())


def search(env: Any, agent: str, worlds: int = 16, seed: int = 0) -> int:
    """The move with the best mean reward when saboteurs play each world to its end."""
    moves, bot = candidates(env, agent), te.make_agent("saboteur", env.layout, seed=seed)
    drawn = [env.resample(agent, seed * worlds + world) for world in range(worlds)]
    games = [world.clone() for _ in moves for world in drawn]
    playing, actions, rewards = games, np.repeat(moves, worlds), dict.fromkeys(games, 0.0)
    while playing:
        for game, action in zip(playing, actions, strict=True):
            game.step(action)
            rewards[game] += game.rewards[agent]
        if playing := [game for game in playing if game.places is None]:
            observations, masks = zip(*(game.last()[0].values() for game in playing), strict=True)
            actions = bot.act(np.stack(observations), np.stack(masks), np.arange(len(playing)))
    return moves[np.reshape(list(rewards.values()), (len(moves), worlds)).mean(axis=1).argmax()]


if __name__ == "__main__":
    env = te.env("dragons", players=2)
    env.reset(seed=0)
    rival = te.make_agent("greedy", env.layout)
    while env.places is None:
        if env.agent_selection == "player_0":
            env.step(search(env, "player_0", seed=len(env.history())))
        else:
            observation, mask = env.last()[0].values()
            env.step(rival.act(observation[None], mask[None], np.array([0]))[0])
        print(env.history()[-1])
