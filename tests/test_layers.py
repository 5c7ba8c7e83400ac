"""The package is layered as its page in the manual says."""

import ast
import re
from pathlib import Path

import skrbm

PACKAGE = Path(skrbm.__file__).parent
PAGE = Path(__file__).parents[1] / "doc" / "architecture.rst"
LINES = re.findall(r"^   \* - (``.*)$", PAGE.read_text(encoding="utf-8"), flags=re.M)
LEVELS = {
    name: level
    for level, line in enumerate(LINES)
    for name in re.findall(r"``(\w+)/?``", line)
}
FILES = sorted(set(PACKAGE.rglob("*.py")) - {PACKAGE / "__init__.py"})


def part_of(file):
    return file.relative_to(PACKAGE).parts[0].removesuffix(".py")


def imports(file):
    """The full name of all that a file imports, inside its functions too."""
    for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{file} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_the_page_lists_every_part_of_the_package():
    assert set(LEVELS) == {part_of(file) for file in FILES}


def test_no_line_imports_from_one_below_it():
    upward = [
        (str(file.relative_to(PACKAGE)), name)
        for file in FILES
        for name in imports(file)
        if name.startswith("skrbm.")
        and LEVELS.get(name.split(".")[1], len(LINES)) > LEVELS[part_of(file)]
    ]
    assert not upward


def test_only_one_file_imports_private_names_of_scikit_learn():
    importers = {
        part_of(file)
        for file in FILES
        for name in imports(file)
        if name.startswith("sklearn.") and "._" in name
    }
    assert importers == {"_compat"}
