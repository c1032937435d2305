"""All that is public, as text. Run this file to print it.

A release may add lines to surface.txt. It may never change or drop one.
"""

import inspect

import typer

import tournament_env as te
from tournament_env import arena, learn
from tournament_env.cli.main import app
from tournament_env.engine.registry import REGISTRY
from tournament_env.envs.aec import Env
from tournament_env.envs.gym import GymEnv


def call(name, function):
    signature = inspect.signature(function)
    bare = [each.replace(annotation=each.empty) for each in signature.parameters.values()]
    return name + str(inspect.Signature([each for each in bare if each.name != "self"]))


def members(name, kind):
    for owner in kind.__mro__:
        if owner.__module__.startswith("tournament_env"):
            for member, value in vars(owner).items():
                if member[0] != "_":
                    is_call = inspect.isfunction(value) or isinstance(value, classmethod)
                    path = f"{name}.{member}"
                    yield call(path, getattr(kind, member)) if is_call else path


def surface():
    named = {f"{m.__name__}.{n}": getattr(m, n) for m in (te, arena, learn) for n in m.__all__}
    for name, value in (named | {"AEC env": Env, "Gymnasium env": GymEnv}).items():
        # These come from functions, and are not made by hand.
        is_given = value in (te.Replay, arena.Result)
        yield call(name, value) if callable(value) and not is_given else name
        if inspect.isclass(value):
            yield from members(name, value)
    for task in REGISTRY.values():
        yield f"{task.env_id}({', '.join(task.option_names)})"
    for name, command in typer.main.get_command(app).commands.items():
        for parameter in command.params:
            yield from (f"tournament {name} {f}" for f in parameter.opts + parameter.secondary_opts)


if __name__ == "__main__":
    print(*sorted(set(surface())), sep="\n")
