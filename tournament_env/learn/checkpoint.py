"""All that a run needs to go on as if it had never stopped, in one safetensors file."""

import json
import random
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save as pack

from tournament_env.envs.sb3 import SB3Env
from tournament_env.learn.ppo import MaskedPPO
from tournament_env.policies.network_agent import NetworkAgent
from tournament_env.policies.trained import check_format
from tournament_env.support import files

FORMAT = 1
Arrays = dict[str, np.ndarray]


def arrays_of(tensors: Mapping[str, torch.Tensor]) -> Arrays:
    return {name: tensor.detach().cpu().numpy().copy() for name, tensor in tensors.items()}


def save(path: Path, model: MaskedPPO, env: SB3Env, times: dict[str, float]) -> None:
    moments = model.policy.optimizer.state_dict()["state"]
    core = {} if model.core_state is None else {"state": model.core_state}
    sections = {
        "network": arrays_of(model.network.state_dict()),
        **{f"optimiser.{index}": arrays_of(state) for index, state in moments.items()},
        "games": env.core.games.snapshot(),
        "rollout": {
            "starts": model._last_episode_starts,
            "shown": model.shown,
            "lengths": env.episode_lengths,
        },
        "core": arrays_of(core),
        "pool": {} if model.pool is None else model.pool.state(),
        **{f"opponent.{role}": agent.state() for role, agent in _networks(env).items()},
        "generators": _torch_generators(model.device),
    }
    arrays = {
        f"{section}/{name}": np.array(array, order="C")
        for section, entries in sections.items()
        for name, array in entries.items()
    }
    facts = {
        "format": FORMAT,
        "decisions": model.num_timesteps,
        "times": times,
        # We draw from torch's generator alone, but a user's core may use these.
        "python": random.getstate(),
        "numpy": np.random.get_state(legacy=False),  # noqa: NPY002
    }
    with files.atomic(path) as draft:
        draft.write_bytes(pack(arrays, {"run": json.dumps(facts, default=np.ndarray.tolist)}))


def load(path: Path, model: MaskedPPO, env: SB3Env) -> dict[str, float]:
    """Put the model and its games back as they were, and return the times."""
    try:
        sections: dict[str, Arrays] = {}
        with safe_open(path, framework="numpy") as file:
            facts = json.loads(file.metadata()["run"])
            check_format(facts["format"], FORMAT, f"The format of {path}")
            for key in file.keys():  # noqa: SIM118
                section, _, name = key.partition("/")
                sections.setdefault(section, {})[name] = file.get_tensor(key)
        _restore_learner(sections, facts, model)
        _restore_games(sections, model, env)
        return dict(facts["times"])
    except (SafetensorError, json.JSONDecodeError, LookupError, TypeError, RuntimeError) as error:
        raise ValueError(f"The checkpoint {path} is damaged: {error!r:.200}") from None


def _tensors(arrays: Arrays) -> dict[str, torch.Tensor]:
    return {name: torch.tensor(array) for name, array in arrays.items()}


def _restore_learner(sections: dict[str, Arrays], facts: dict[str, Any], model: MaskedPPO) -> None:
    model.num_timesteps = facts["decisions"]
    model.network.load_state_dict(_tensors(sections["network"]))
    moments = {
        int(section.partition(".")[2]): _tensors(arrays)
        for section, arrays in sections.items()
        if section.startswith("optimiser.")
    }
    optimiser = model.policy.optimizer
    optimiser.load_state_dict(optimiser.state_dict() | {"state": moments})

    generators = _tensors(sections["generators"])
    torch.set_rng_state(generators.pop("cpu"))
    if model.device.type in generators:
        module = torch.get_device_module(model.device)
        module.set_rng_state(generators[model.device.type], model.device)
    version, state, spare = facts["python"]
    random.setstate((version, tuple(state), spare))
    np.random.set_state(facts["numpy"])  # noqa: NPY002


def _torch_generators(device: torch.device) -> Arrays:
    states = {"cpu": torch.get_rng_state()}
    if device.type != "cpu":
        states[device.type] = torch.get_device_module(device).get_rng_state(device)
    return arrays_of(states)


def _networks(env: SB3Env) -> dict[int, NetworkAgent]:
    """The opponents whose state we know how to keep."""
    agents = env.core.seating.agents
    return {role: agent for role, agent in agents.items() if isinstance(agent, NetworkAgent)}


def _restore_games(sections: dict[str, Arrays], model: MaskedPPO, env: SB3Env) -> None:
    stored = sections["games"]
    networks = _networks(env)
    has_outside_state = len(env.core.seating.agents) > len(networks) or env.core.games.models
    if model.pool is not None:
        model.pool.restore(sections["pool"])
    if has_outside_state:
        warnings.warn(
            "The checkpoint cannot bring back the games in progress, as users' classes take part. "
            "The run goes on from the next deals, and will differ from an unbroken one.",
            stacklevel=2,
        )
        env.core.games.skip_to(stored["episode"])
        model.begin()
        return
    env.core.games.restore(stored)
    for role, agent in networks.items():
        agent.restore(sections[f"opponent.{role}"])
    rollout = sections["rollout"]
    env.episode_lengths[:], model.shown = rollout["lengths"], rollout["shown"]
    model._last_obs = env.core.observe(env.core.games.all_rows)
    model._last_episode_starts = rollout["starts"]
    if "core" in sections:
        model.core_state = torch.tensor(sections["core"]["state"], device=model.device)
