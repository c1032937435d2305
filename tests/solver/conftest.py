import pytest

from tournament_env.games.dragons import solver
from tournament_env.kit import solution_cache


@pytest.fixture
def forget(monkeypatch):
    """Calling it makes this process forget what it has solved, as if it were a new one."""

    def forget():
        monkeypatch.setattr(solver.SOLVER, "_solved", {})
        solver._stages.cache_clear()

    yield forget
    solver._stages.cache_clear()


@pytest.fixture
def folder(forget, tmp_path, monkeypatch):
    """An empty cache of solutions."""
    forget()
    monkeypatch.setattr(solution_cache, "folders", lambda: [tmp_path / "solutions"])
    return tmp_path / "solutions"
