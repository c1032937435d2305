"""Measures what the first release did, for test_pins.py to compare with.

Running this file writes pins.json, probabilities.npz and the samples that it names. That was done
with commit addb726 on the path, and must never be done with later code.
"""

import hashlib
import json
from pathlib import Path

import numpy as np

import tournament_env as te

HERE = Path(__file__).parent
SAMPLES = HERE.parent / "samples"
MEMORIES = (
    *("perfect", "none", "recent", "last:5", "decay:9", "slots:3"),
    *("last:6,notice=0.5", "release.pins:Forgetful"),
)
ENCODINGS = ("index", "onehot")
BOTS = ("random", "greedy", "saboteur", "expert")
VARIANTS = {
    task: [{}, {"players": 3}, {"players": 2}]
    + [{"players": 3, "colours": 4}, {"players": 2, "rows": 2}] * (task == "dragons")
    + [{"announce": False}] * ("lake" in task)
    for task in te.TASKS
}
AGENTS = [
    *(("ppo", task, 4, "perfect") for task in te.TASKS),
    ("ppo", "dragons", 2, "perfect"),
    ("ppo", "egg", 2, "perfect"),
    ("ppo-slots", "dragons", 4, "slots:8"),
    ("ppo-slots", "egg", 4, "slots:8"),
    ("ppo-recurrent", "dragons", 2, "recent"),
    ("ppo-recurrent", "dragons", 4, "recent"),
    ("ppo-recurrent", "egg", 4, "recent"),
]
# Runs that were stopped in the middle of their games, one for each kind of game record.
RUNS = {
    "dragons": ("recurrent-easy", {}),
    "egg_lake_combined": ("egg_lake_combined", {"memory": "last:6"}),
    "maze": ("maze", {"memory": "slots:4", "options": {"players": 3}}),
}


class Forgetful:
    """A user's memory, which keeps only what lies in even cells."""

    def __init__(self, layout, num_games, seed):
        self.cards = np.zeros((num_games, layout.cells), np.int8)

    def see(self, games, cells, cards, flippers):
        self.cards[games, cells] = cards * (cells % 2 == 0)

    def clear(self, games, cells):
        self.cards[games] *= ~cells

    def recall(self, games):
        return self.cards[games]


def digest(arrays):
    found = hashlib.sha256()
    for array in arrays:
        found.update(np.ascontiguousarray(array).tobytes())
    return found.hexdigest()[:16]


def steps_of(task, games, count, **settings):
    """Saboteurs who sometimes blunder reach the ends of games, which random play does not."""
    batch = te.Batch(task, games, seed=7, **settings)
    layout = te.Layout(task, **batch.layout.options)
    bot, random = te.make_agent("saboteur", layout, games), np.random.default_rng(0)
    rows, step = np.arange(games), batch.reset()
    for _ in range(count):
        yield step
        views = batch.state()[:, layout.cells :].reshape(games, layout.players, layout.size)
        wise = bot.act(views[rows, step.seat], step.action_mask, rows)
        step = batch.step(np.where(random.random(games) < 0.1, batch.random_actions(), wise))


def games_digest(task, count=250, **settings):
    return digest(array for step in steps_of(task, 4, count, **settings) for array in step)


def memory_digests(task):
    return {
        f"{memory} {encoding}": games_digest(task, memory=memory, encoding=encoding, max_steps=200)
        for memory in MEMORIES
        for encoding in ENCODINGS
    }


def variant_digests(task):
    return {json.dumps(options): games_digest(task, 900, **options) for options in VARIANTS[task]}


def bot_digests(task):
    """Each bot's moves, as the names of whole games, and the counts that the arena makes."""
    found = {}
    for bot in BOTS:
        for memory in ("perfect", "slots:6", "decay:20"):
            lineup = [f"{bot}@{memory}", "saboteur@last:12"]
            result = te.evaluate(task, lineup, 24, seed=3, max_steps=600)
            columns = ["place", "reward", "decisions", "deliberate_attacks", "chance_attacks"]
            counts = result.rows[[*columns, "passes"]].to_numpy(float)
            moves = np.frombuffer("\n".join(result.replay(5).history()).encode(), np.uint8)
            found[lineup[0]] = digest([counts, moves])
    return found


DIGESTS = {"memories": memory_digests, "variants": variant_digests, "bots": bot_digests}


def policy_of(name, task, players, memory):
    """A shipped agent's probabilities of its options, and the actions that it draws."""
    import torch

    layout, rows = te.Layout(task, players=players), np.arange(2)
    steps = list(steps_of(task, 2, 160, players=players, memory=memory))[::4]
    agent = te.make_agent(name, layout, 2, seed=1)
    actions = [agent.act(step.observation, step.action_mask, rows) for step in steps]
    encoded = [agent.network.encoder(step.observation, step.action_mask) for step in steps]
    starts = torch.zeros((len(steps), 2), dtype=torch.bool)
    with torch.no_grad():
        outputs = agent.network(torch.from_numpy(np.stack(encoded)), None, starts)
    return outputs.log_probs.exp().numpy(), np.stack(actions)


def write_samples():
    import shutil

    import gymnasium
    from stable_baselines3 import PPO

    from tournament_env.learn import FacePolicy, train

    env = te.sb3_env("dragons", 4, seed=0, players=2)
    settings = {"n_steps": 8, "batch_size": 32, "n_epochs": 1, "seed": 0}
    model = PPO(FacePolicy, env, policy_kwargs={"layout": env.layout}, **settings).learn(32)
    model.save(SAMPLES / "sb3_ppo.zip")
    spec = gymnasium.make("tournament/egg-v0", players=3, opponents="greedy@last:4").spec
    (SAMPLES / "gymnasium_spec.json").write_text(spec.to_json() + "\n")
    for task, (recipe, changes) in RUNS.items():
        folder, network = SAMPLES / "checkpoints_v1" / task, {"width": 4, "cell_width": 4}
        ppo = {"games": 8, "rollout": 2, "batch": 16}
        train(recipe, folder, steps=16 * 10, network=network, ppo=ppo, **changes)
        shutil.rmtree(folder / "tensorboard")
        for picture in folder.glob("*.png"):
            picture.unlink()
    return zip_values(model)


def zip_values(model):
    observation = te.sb3_env("dragons", 4, seed=5, players=2).reset()
    return model.policy.predict_values(model.policy.obs_to_tensor(observation)[0]).ravel().tolist()


def spec_digest():
    import gymnasium
    from gymnasium.envs.registration import EnvSpec

    env = gymnasium.make(EnvSpec.from_json((SAMPLES / "gymnasium_spec.json").read_text()))
    return digest(env.reset(seed=0)[0].values())


if __name__ == "__main__":
    pins = {kind: {task: of(task) for task in te.TASKS} for kind, of in DIGESTS.items()}
    pins |= {"sb3_values": write_samples(), "gymnasium_spec": spec_digest()}
    (HERE / "pins.json").write_text(json.dumps(pins, indent=1) + "\n")
    arrays = {}
    for agent in AGENTS:
        key = "{} {} {}".format(*agent)
        arrays[key], arrays[f"{key} actions"] = policy_of(*agent)
    np.savez_compressed(HERE / "probabilities.npz", **arrays)
