import os

from hypothesis import HealthCheck, settings

# Tests run side by side, and threads would only fight over the cores.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("MPLBACKEND", "agg")

# Seeded, and with no deadline: the first example may wait for the compiler.
settings.register_profile(
    "quick",
    derandomize=True,
    deadline=None,
    max_examples=25,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


def pytest_addoption(parser):
    parser.addoption(
        "--full-budget", action="store_true", help="Run the manual's code at its own budgets."
    )
