"""Draw the manual's pictures of games: python docs/images/draw.py"""

from pathlib import Path

import numpy as np
from PIL import Image

import tournament_env as te

HERE = Path(__file__).parent

for task in te.TASKS:
    env = te.env(task, memory="last:12", render_mode="rgb_array", render_view="player_0")
    env.reset(seed=1)
    bot = te.make_agent("saboteur", env.layout)
    for _ in range(50 if task == "dragons" else 110):
        observation, mask = env.last()[0].values()
        env.step(bot.act(observation[None], mask[None], np.array([0]))[0])
    Image.fromarray(env.render()).quantize(96).save(HERE / f"{task}.png", optimize=True)

result = te.evaluate("dragons", ["expert", "saboteur"], games=4, seed=2)
result.replay(0).save(HERE / "game.gif", view="player_0")
