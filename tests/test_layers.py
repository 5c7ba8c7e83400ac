"""The package is layered as its page in the manual says."""

import ast
import graphlib
import re
from importlib import import_module
from pathlib import Path

import pytest

import skrbm
from skrbm._models.coupling import Coupling
from skrbm._objectives.base import Objective
from skrbm.algorithms import Algorithm
from skrbm.optimizers import Optimizer
from skrbm.units import Units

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


def module_of(file):
    parts = file.relative_to(PACKAGE.parent).with_suffix("").parts
    return ".".join(parts).removesuffix(".__init__")


def test_no_modules_import_each_other_in_a_cycle():
    files = {module_of(file): file for file in PACKAGE.rglob("*.py")}

    def source(name):
        """The module that an imported name is, or else the one that it comes from."""
        return name if name in files else name.rpartition(".")[0]

    graph = {
        module: {source(name) for name in imports(file) if name.startswith("skrbm")}
        for module, file in files.items()
    }
    # This raises at a cycle. Any name that was not understood would be a node too.
    assert set(graphlib.TopologicalSorter(graph).static_order()) == set(files)


def descendants(cls):
    return {x for sub in cls.__subclasses__() for x in {sub} | descendants(sub)}


def type_tests(file):
    """Every name inside an ``isinstance``, or compared with a ``type(...)``."""
    for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
        is_test = isinstance(node, ast.Call | ast.Compare)
        if is_test and re.match(r"isinstance\(|issubclass\(|type\(", ast.unparse(node)):
            yield from (x.id for x in ast.walk(node) if isinstance(x, ast.Name))


def test_only_back_ends_and_estimators_ask_which_class_a_part_is():
    axes = (Units, Coupling, Algorithm, Objective, Optimizer)
    classes = {cls.__name__ for axis in axes for cls in descendants(axis)}
    askers = {part_of(file) for file in FILES if classes & set(type_tests(file))}
    assert askers == {"_backends", "_estimators"}


def test_only_models_and_kernels_read_a_couplings_weights():
    reading = re.compile(r"couplings?(\[.*\])?\.weights")
    readers = {part_of(x) for x in FILES if reading.search(x.read_text("utf-8"))}
    assert readers == {"_models", "_backends"}


@pytest.mark.parametrize("table", ["numba_table", "torch_kernels"])
def test_a_back_end_lists_only_tunable_functions(table):
    if table == "torch_kernels":
        pytest.importorskip("torch")
    kernels = import_module(f"skrbm._backends.{table}").KERNELS
    assert kernels
    assert all(hasattr(reference, "__wrapped__") for reference in kernels)
