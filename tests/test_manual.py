"""Every Python example in the manual and the README runs, and gives what it shows."""

import ast
import doctest
import re
import textwrap
from pathlib import Path

import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, ParameterGrid

ROOT = Path(__file__).parents[1]
PAGES = sorted((ROOT / "doc").glob("*.rst"))
README = (ROOT / "README.md").read_text("utf-8")

PYTHON = {"python", "python3", "py", "py3", "pycon", "ipython"}
#: Libraries that a page may import and a user need not have. CI has them all.
OPTIONAL = ["torch", "dask"]

#: A line that opens a block of code, then the lines that are indented further.
RST_BLOCK = re.compile(
    r"""^(?P<indent>[ ]*)
    (?: \.\.[ ](?:code-block|sourcecode|code)::[ ]*(?P<language>\S*)
      | (?![ ]|\.\.[ ]).*:: )
    [ ]*\n
    (?: (?P=indent)[ ]+:.*\n )*
    (?P<code> (?: (?P=indent)[ ].*\n | \n )+ )""",
    re.MULTILINE | re.VERBOSE,
)
MARKDOWN_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def is_python(language, code):
    """A block that names no language is Python if it parses."""
    if language:
        return language in PYTHON
    try:
        return bool(ast.parse(code).body)
    except SyntaxError:
        return False


def not_run(text):
    """The pieces of Python on a page that doctest would pass over."""
    blocks = [
        (match["language"], textwrap.dedent(match["code"]).strip())
        for match in RST_BLOCK.finditer(text)
    ]
    return [
        code
        for language, code in blocks
        if is_python(language, code) and not code.startswith(">>>")
    ] + re.findall(r".*(?:doctest:.*\+SKIP|literalinclude::.*\.py).*", text)


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_page_gives_the_results_that_it_shows(page):
    text = page.read_text("utf-8")
    for library in OPTIONAL:
        if re.search(rf">>> (import|from) {library}\b", text):
            pytest.importorskip(library)
    test = doctest.DocTestParser().get_doctest(
        text, {"__name__": "__main__"}, page.name, str(page), 0
    )
    result = doctest.DocTestRunner().run(test, clear_globs=False)
    assert bool(result.attempted) == (">>>" in text)
    assert not result.failed
    # A page's grid may be too large to fit here, but its settings must be valid.
    if isinstance(search := test.globs.get("search"), GridSearchCV):
        for settings in ParameterGrid(search.param_grid):
            model = clone(search.estimator).set_params(**settings)
            for part in model, *model.get_params().values():
                if hasattr(part, "_validate_params"):
                    part._validate_params()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_all_the_python_on_a_page_is_a_doctest(page):
    assert not_run(page.read_text("utf-8")) == []


@pytest.mark.parametrize(
    ("text", "n_found"),
    [
        (".. code-block:: python\n\n   fit(X, ...\n", 1),
        (".. code:: python\n   :caption: A fit\n\n   fit(X)\n", 1),
        ("Fit it::\n\n    fit(X)\n\nAnd again. ::\n\n    fit(X)\n", 2),
        (".. note::\n\n   Fit it::\n\n      fit(X)\n\n   Then go on.\n", 1),
        (">>> fit(X)  # doctest: +SKIP\n", 1),
        (".. literalinclude:: fit.py\n", 1),
        (".. code-block:: python\n\n   >>> fit(X)\n", 0),
        (".. code-block:: console\n\n   make\n", 0),
        ("Time it::\n\n    python benchmarks/speed.py DATA\n", 0),
        (".. math::\n\n   x = y\n", 0),
    ],
)
def test_python_that_is_not_run_is_noticed(text, n_found):
    assert len(not_run(text)) == n_found


def test_the_readme_runs():
    blocks = [block for block in MARKDOWN_BLOCK.findall(README) if is_python(*block)]
    assert blocks
    exec("\n".join(code for _, code in blocks), {})
