"""A whole game through text alone, as a language model would play it.

Put a call to your model in place of `answer`. To measure a model, see language_model.py.
"""

import random
import re

import tournament_env as te


def answer(prompt: str) -> str:
    """A stand-in that reads the prompt: it takes a known card that it needs, or explores."""
    legal = re.findall(r"Legal actions: (.*)", prompt)[0].split(", ")
    known = dict(re.findall(r"(\d+) (\w+)", re.findall(r"Cards that you know: (.*)", prompt)[0]))
    own_line = re.findall(r"^> .*", prompt, re.MULTILINE)[0]
    colour = "".join(re.findall(r"\b(?:red|green|black|blue)\b", own_line))
    kind = own_line.partition("needs a ")[2].replace(" ", "_")
    for cell, face in known.items():
        if face.startswith(colour) and face.endswith(kind):
            return f"flip {cell}"
    return random.choice([name for name in legal if name.split()[1] not in known] or legal)


random.seed(0)
env = te.env("dragons", players=2, memory="last:16", strict=True)
env.reset(seed=0)
print(env.describe("player_0"))
while env.places is None:
    env.step(env.parse_action(answer(env.describe(env.agent_selection))))
print(*env.history()[-5:], env.places, sep="\n")
