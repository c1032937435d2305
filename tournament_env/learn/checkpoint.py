"""All that a run needs to go on as if it had never stopped, in one safetensors file.

An array's name is `section/name`. A later cohort's sections end in `@` and its number.
"""

import json
import warnings
from collections import defaultdict
from pathlib import Path

import torch

from tournament_env.learn.cohort import Cohort
from tournament_env.learn.ppo import Learner
from tournament_env.policies.network_agent import NetworkAgent, arrays_of, tensors_of
from tournament_env.policies.stored import CHECKSUM, Arrays, read_arrays, write_arrays
from tournament_env.policies.trained import check_format

# The second added the checksum, cohorts, carried decisions and the opponents' digests. It dropped
# the generators, which are now seeded from the number of decisions.
FORMAT = 2
Sections = dict[str, Arrays]
Digests = dict[str, list[str]]


def save(path: Path, learner: Learner, times: dict[str, float], opponents: Digests) -> None:
    moments = enumerate(learner.optimiser.state())
    core = {"state": learner.cores.held, "earlier": learner.earlier_states}
    sections = {
        "network": arrays_of(learner.network.state_dict()),
        **{f"optimiser.{index}": arrays_of(state) for index, state in moments},
        "rollout": {"starts": learner.cores.starts, "shown": learner.shown},
        "carried": learner.rollout.state(),
        "core": arrays_of({name: state for name, state in core.items() if state is not None}),
        "pool": learner.snapshots.state(),
    }
    for suffix, cohort in _cohorts(learner).items():
        sections[f"games{suffix}"] = cohort.games.snapshot()
        sections.setdefault(f"pool{suffix}", {})["lineups"] = cohort.pool.lineups
        sections |= {f"opponent.{r}{suffix}": each.state() for r, each in _networks(cohort).items()}
    arrays = {
        f"{section}/{name}": array
        for section, entries in sections.items()
        for name, array in entries.items()
    }
    facts = {"format": FORMAT, "decisions": learner.decisions, "times": times}
    write_arrays(path, arrays, run=json.dumps(facts | {"opponents": opponents}))


def load(path: Path, learner: Learner, opponents: Digests) -> dict[str, float]:
    """Put the learner and its games back as they were, and return the times."""
    arrays, notes = read_arrays(path)
    sections: Sections = defaultdict(dict)
    for key, array in arrays.items():
        section, _, name = key.partition("/")
        sections[section][name] = array
    try:
        facts = json.loads(notes["run"])
        check_format(facts["format"], FORMAT, f"The format of {path}")
        if facts["format"] > 1 and CHECKSUM not in notes:
            raise KeyError(CHECKSUM)
        _require_same_opponents(path, facts.get("opponents", {}), opponents)
        learner.decisions = facts["decisions"]
        _restore_weights(sections, learner)
        _restore_games(sections, learner)
        return dict(facts["times"])
    except (json.JSONDecodeError, LookupError, TypeError, RuntimeError) as error:
        raise ValueError(f"The checkpoint {path} is damaged: {error!r:.200}") from None


def _require_same_opponents(path: Path, stored: Digests, now: Digests) -> None:
    for name, digests in stored.items():
        if now.get(name) != digests:
            raise ValueError(
                f"The opponent {name!r} has other weights than when {path} was written. "
                "Put the earlier ones back, or begin a new run with another --out."
            )


def _cohorts(learner: Learner) -> dict[str, Cohort]:
    return {f"@{index}" * (index > 0): cohort for index, cohort in enumerate(learner.cohorts)}


def _networks(cohort: Cohort) -> dict[int, NetworkAgent]:
    """The opponents whose state we know how to keep."""
    agents = cohort.seating.agents
    return {role: agent for role, agent in agents.items() if isinstance(agent, NetworkAgent)}


def _restore_weights(sections: Sections, learner: Learner) -> None:
    learner.network.load_state_dict(tensors_of(sections["network"]))
    indices = range(len(learner.optimiser.state()))
    learner.optimiser.restore([tensors_of(sections[f"optimiser.{index}"]) for index in indices])
    if learner.snapshots.networks:
        learner.snapshots.restore(sections["pool"])


def _restore_games(sections: Sections, learner: Learner) -> None:
    cohorts = _cohorts(learner)
    if any(len(c.seating.agents) > len(_networks(c)) or c.games.models for c in cohorts.values()):
        warnings.warn(
            "The checkpoint cannot bring back the games in progress, as users' classes take part. "
            "The run goes on from the next deals, and will differ from an unbroken one.",
            stacklevel=2,
        )
        for suffix, cohort in cohorts.items():
            cohort.games.skip_to(sections[f"games{suffix}"]["episode"])
        learner.deal()
        return
    for suffix, cohort in cohorts.items():
        cohort.games.restore(sections[f"games{suffix}"])
        cohort.pool.lineups[:] = sections[f"pool{suffix}"].get("lineups", cohort.pool.lineups)
        for role, agent in _networks(cohort).items():
            agent.restore(sections[f"opponent.{role}{suffix}"])
    learner.cores.starts[:] = sections["rollout"]["starts"]
    learner.shown[:] = sections["rollout"]["shown"]
    if sections["carried"]:
        learner.rollout.restore(sections["carried"])
    core = {name: torch.tensor(x, device=learner.device) for name, x in sections["core"].items()}
    learner.cores.held, learner.earlier_states = core.get("state"), core.get("earlier")
