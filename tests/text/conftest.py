import tempfile

import pytest

from tournament_env.policies.text import calls


@pytest.fixture(autouse=True)
def no_waits_and_no_litter(monkeypatch, tmp_path_factory):
    monkeypatch.setattr(calls, "FIRST_WAIT", 0)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path_factory.mktemp("temporary")))
