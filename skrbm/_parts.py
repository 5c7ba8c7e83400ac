"""What units, algorithms and optimizers share: settings that a search can reach."""

from collections.abc import Mapping
from typing import Any, ClassVar, TypeVar

from sklearn.base import BaseEstimator, clone


class Part(BaseEstimator):
    """A configurable part of an estimator."""

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {}


SomePart = TypeVar("SomePart", bound=Part)


def resolve(choice: str | SomePart, names: Mapping[str, type[SomePart]]) -> SomePart:
    """A validated part of one's own, from a name or from the user's instance."""
    part = names[choice]() if isinstance(choice, str) else clone(choice)
    part._validate_params()
    return part
