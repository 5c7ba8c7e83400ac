"""No public name or signature changes by accident.

After adding one, run ``python -m tests.test_public_api``, which adds its line to
``public_api.txt``. Delete a line by hand, with the upgrade step in the changelog.
"""

import inspect
import pkgutil
import re
from importlib import import_module
from pathlib import Path

import pytest
from sklearn.base import BaseEstimator

import skrbm
from tests.small_models import NAMES, fitted

LISTING = Path(__file__).with_name("public_api.txt")
MODULES = [skrbm] + [
    import_module(f"skrbm.{module.name}")
    for module in pkgutil.iter_modules(skrbm.__path__)
    if not module.name.startswith("_")
]


def public_objects():
    """Each exported object by its path, and each member that skrbm gives a class."""
    for module in MODULES:
        for name in module.__all__:
            path, exported = f"{module.__name__}.{name}", getattr(module, name)
            yield path, exported
            members = {
                member
                for base in getattr(exported, "__mro__", [])
                if base.__module__.startswith("skrbm")
                for member in vars(base)
                if not re.fullmatch(r"_.*|set_\w+_request", member)
            }
            for member in members:
                yield f"{path}.{member}", getattr(exported, member)


OBJECTS = dict(public_objects())
CALLABLES = sorted(path for path, x in OBJECTS.items() if callable(x))


def parameters(function):
    given = inspect.signature(function).parameters.values()
    return [p.replace(annotation=p.empty) for p in given if p.name != "self"]


def current_lines():
    """A line for each name, and for each parameter with its place and its default."""
    lines = set(OBJECTS)
    for path in CALLABLES:
        for place, p in enumerate(parameters(OBJECTS[path])):
            is_positional = p.kind is p.POSITIONAL_OR_KEYWORD
            lines.add(f"{path}({place if is_positional else '*'}: {p})")
    for name in NAMES:
        model = fitted(name)[0]
        own = vars(model).keys() - model.get_params().keys()
        lines |= {f"skrbm.{name}.{x}" for x in own if not x.startswith("_")}
    return lines


def listed_lines():
    return set(LISTING.read_text().splitlines())


def test_nothing_public_is_removed_or_changed():
    assert sorted(listed_lines() - current_lines()) == []


def test_nothing_becomes_public_without_being_listed():
    assert sorted(current_lines() - listed_lines()) == []


@pytest.mark.parametrize("path", CALLABLES)
def test_the_docstring_describes_each_parameter(path):
    function = OBJECTS[path]
    text = inspect.getdoc(function) or ""
    assert re.match(r"\S.*\.(\n\n|$)", text), "The first line is one sentence."
    assert not re.search(r"^\{\w+\}$", text, re.MULTILINE)
    if re.fullmatch(r"skrbm\.units\.\w+\.\w+", path):
        return  # The arguments of a unit's methods are described once, by `Units`.
    section = re.search(r"^Parameters\n-+\n(.*?)(^\w[\w ]*\n-+$|\Z)", text, re.M | re.S)
    headings = re.findall(r"^(\S.*?)(?: :.*)?$", section[1] if section else "", re.M)
    described = [name.strip("*") for line in headings for name in line.split(", ")]
    assert sorted(described) == sorted(p.name for p in parameters(function))


@pytest.mark.parametrize("name", NAMES)
def test_the_docstring_describes_each_fitted_attribute(name):
    model, X, _ = fitted(name)
    if name == "BoltzmannMachine":  # Only categories give it all its attributes.
        model.set_params(visible_types="categorical").fit(X)
    section = inspect.getdoc(model).split("\nAttributes\n")[1]
    headings = re.findall(r"^(\S.*?) :", section, re.MULTILINE)
    described = {name for line in headings for name in line.split(", ")}
    names = [*vars(model), *vars(type(model))]
    shown = {x for x in names if x.endswith("_") and not x.startswith("_")}
    assert shown == described - {"feature_names_in_"}


@pytest.mark.parametrize("name", NAMES)
def test_only_the_size_is_positional_and_no_argument_is_needed(name):
    size, *rest = parameters(getattr(skrbm, name))
    assert size.name in ("n_components", "hidden_layer_sizes", "rbm")
    assert all(p.kind is p.KEYWORD_ONLY for p in rest)
    assert isinstance(getattr(skrbm, name)(), BaseEstimator)


if __name__ == "__main__":
    LISTING.write_text("\n".join(sorted(listed_lines() | current_lines())) + "\n")
