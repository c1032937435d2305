from pathlib import Path

import pytest
from docs.surface import surface

from tournament_env import arena, learn

HERE = Path(__file__).parent


def test_the_public_names_and_flags_are_those_that_are_pinned():
    assert sorted(set(surface())) == (HERE / "surface.txt").read_text().splitlines()


@pytest.mark.parametrize("name", [*arena.__all__, *learn.__all__])
def test_what_a_subpackage_exports_is_in_the_manual(name):
    pages = (HERE.parents[1] / "docs").glob("*.md")
    assert any(name in page.read_text(encoding="utf-8") for page in pages)
