"""The manual's tutorials give the results that they show."""

import doctest
from pathlib import Path

import pytest

DOC = Path(__file__).parents[1] / "doc"
PAGES = ["evaluation", "mathematics", "new_unit_type", "scaling", "training"]


@pytest.mark.parametrize("page", PAGES)
def test_a_page_runs(page):
    result = doctest.testfile(str(DOC / f"{page}.rst"), False, encoding="utf-8")
    assert result.attempted
    assert not result.failed
