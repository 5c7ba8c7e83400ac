"""From the stored state of each earlier format to that of the next."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np

from skrbm._arrays import to_numpy, zeros
from skrbm._columns.table import TableCodec
from skrbm.algorithms import ContrastiveDivergence

State = dict[str, Any]

#: Format 1's names for what is now a model's array, and for an algorithm's.
_MEANS = {
    "offset": "visible_means",
    "visible_offset": "visible_means",
    "hidden_offset": "hidden_means",
}
_ALGORITHM = {"log_gaps": "log_spacings"}


def _dtype(old: State, library: str) -> State:
    """A frame's dtype now names the kind of its cells, and that of its categories."""
    if "categories" in old:
        return old | {"cell": "enum", "name": "Enum" if library == "polars" else None}
    kind = (old.get("storage") or old["name"]).lower().strip("u0123456789")
    if kind.startswith(("decimal", "null")):  # A decimal's scale was not kept.
        return {"cell": "float", "name": "Float64"}
    return {"cell": "boolean" if kind == "bool" else kind, "name": old["name"]}


def _from_format_1(old: State) -> State:
    """The means join the model's arrays, and each precision belongs to its block."""
    state, reals, block = dict(old), slice(0), 0
    if "_columns" in state:
        columns = state.pop("_columns")
        state["_codec"] = columns | {"units": [None] * len(columns["kinds"])}
        dtypes = [_dtype(x, columns["library"]) for x in columns["dtypes"]]
        state["_codec"]["dtypes"] = dtypes
        n_bits, n_reals = map(columns["kinds"].count, ("bernoulli", "gaussian"))
        reals, block = slice(n_bits, n_bits + n_reals), int(n_bits > 0)
    if "visible_types" in state:
        state["numeric_type"] = "gaussian"
    if "centering" in state:
        state["l1_penalty"] = 0.0
        if "hidden" not in state:  # A general machine.
            state |= {"visible_types": "auto", "categories": "auto"}
    if "add_indicator" in state:
        state |= {"missing_values": np.nan, "sample_posterior": False}
        state |= {"min_value": -np.inf, "max_value": np.inf}
        if "rbm_" in state:  # The columns' ranges were not kept.
            state["_ranges"] = np.full((3, state["n_features_in_"]), np.nan).tolist()
    if "_hidden" in state:
        state["hidden_"] = copy.copy(state["_hidden"])
    streamed = state.pop("_streamed", (0.0, 0))
    if (past := state.pop("_checkpoint", None)) is None:
        return state

    precision = f"visible_{block}_precision"
    names = {f"precision_{block}": precision, "log_precision": precision}
    names["bias"] = "visible_bias"

    def renamed(arrays: State) -> State:
        return {names.get(name, name): x for name, x in arrays.items()}

    optimizer: State = {}
    for key, x in past["memory"].items():
        own, parameter = key.split("/", 1)
        x = x[reals] if parameter == "log_precision" else x
        optimizer.setdefault(parameter, {})[own] = x
    state["_state"] = {
        **{name: past[name] for name in ("seed", "counter", "n_updates", "n_rows")},
        "streamed_weight": streamed[0],
        "streamed_rows": streamed[1],
        "algorithm": {
            _ALGORITHM.get(k, k): x for k, x in past["state"].items() if k not in _MEANS
        },
        "optimizer": renamed(optimizer),
        "optimizer_start": past["memory_start"],
        "optimizer_class": "Adam"
        if any("square/" in k for k in past["memory"])
        else "SGD",
        "iterate": renamed(past["iterate"]),
    }
    if means := {_MEANS[k]: x for k, x in past["state"].items() if k in _MEANS}:
        state["_arrays"] = renamed(state.pop("_parameters", {})) | means
    algorithm = state.get("algorithm")
    if "_arrays" in state and (
        algorithm == "cd" or type(algorithm) is ContrastiveDivergence
    ):
        state["_arrays"]["unweighed"] = np.zeros(0)
    if "_landmarks" in state:
        state["_arrays"]["data_states"] = state.pop("_landmarks")
    return state


def _plain_inputs(old: State, means: np.ndarray, gapped: np.ndarray) -> State:
    """The fields of `Inputs` that are the states and the flags, less their `means`."""
    n_units, owners = len(means) - len(gapped), TableCodec(**old["_codec"]).owners()
    return {
        "owners": np.r_[owners, owners[gapped]],
        "gains": np.ones(n_units),
        "shifts": -means[:n_units],
        "softness": np.zeros(n_units),
        "gapped": gapped,
        "gap_shares": means[n_units:],
        "binned": [],
        "sources": np.zeros(0, int),
        "ramps": np.zeros((3, 0)),
        "stand_ins": means[None, :n_units],
        "variance": 1.0,
    }


def _with_inputs(old: State) -> State:
    """A conditional model's inputs had a gain, which now is part of its weights."""
    means, gapped, gain = (old["_inputs"][k] for k in ("means", "gapped", "gain"))
    inputs = _plain_inputs(old, means, gapped)
    arrays = {name: x.astype(float) for name, x in old["_arrays"].items()}
    arrays["input_weights"] *= gain
    arrays["weights"][:, -len(means) :] *= gain
    slopes = {"_slopes": gain * old["_slopes"]} if "_slopes" in old else {}
    return old | {"_inputs": inputs, "_arrays": arrays} | slopes


def _with_direct_term(old: State) -> State:
    """A classifier had no direct term, and its joint RBM gave p(y | v)."""
    labels, weights = old["label_components_"], old["components_"]
    state = old | {
        "direct_components_": zeros((labels.shape[1], weights.shape[1]), weights)
    }
    if old["_learns_inputs"]:
        return state
    # A discriminative one put a missing cell at its mean, as a predictor does.
    arrays = {name: to_numpy(x) for name, x in old["_arrays"].items()}
    means = arrays.pop("visible_means")[: weights.shape[1]].astype(float)
    inputs = _plain_inputs(old, means, np.zeros(0, int))
    arrays["hidden_bias"] = (
        arrays["hidden_bias"] + means @ arrays["weights"][: len(means)]
    )
    tuned = {
        k: x
        for k, x in arrays.items()
        if k.startswith(("hidden", "weights", "visible_bias"))
    }
    direct = np.zeros((len(means), labels.shape[1]))
    return state | {
        "_inputs": inputs,
        "_tuned": tuned,
        "_direct": direct,
        "_n_members": 1,
    }


def _no_lines(n_columns: int) -> State:
    """The fields of `Lines` in which no column has a unit."""
    curves, normal = (np.zeros(0), np.zeros(0)), (np.zeros(0), np.eye(0))
    return {"curves": [curves] * n_columns, "normals": [normal], "ridges": [np.ones(0)]}


def _with_judge(old: State) -> State:
    """A detector had one RBM, no lines, and no use for distances."""
    state, n = dict(old), old["n_features_in_"]
    judge = {"quantiles": state.pop("_quantiles"), "unseen": np.full(n, 20.0)}
    judge["least_share"] = 0.0
    judge |= {"lines": _no_lines(n), "landmarks": np.zeros((1, 0))}
    scale = {"share": 0.1, "usual": state.pop("_usual")}
    scale |= {"gains": np.array([1.0, 0.0]), "shift": 0.0}
    return state | {"_rbms": [old["rbm_"]], "_judges": [judge], "_scale": scale}


def _with_uptake(old: State) -> State:
    """A recommender had one machine, and added nothing to it."""
    state = old | {"columns": None}
    if "feedback_" not in old:
        return state
    n_items = old["n_features_in_"]
    uptake = {"popularity": np.zeros(n_items), "axes": np.zeros((n_items, 0))}
    uptake |= {"variances": np.zeros(0), "gains": np.array([0, 0, 0, 0, 1.0])}
    state |= {"_uptake": uptake | {"ridge": 1.0}, "_percentiles": np.ones(100)}
    return state | {"_constants": [old["_constants"]]}


def _from_format_2(old: State) -> State:
    """Most of this is for the synthesizer, which had no people, pools or curves."""
    if "feedback" in old:
        return _with_uptake(old)
    if "_inputs" in old:
        return _with_inputs(old)
    if "label_components_" in old:
        old = _with_direct_term(old)
    if "unweighed" in old.get("_arrays", ()):  # An empty array stood for this flag.
        arrays = {k: x for k, x in old["_arrays"].items() if k != "unweighed"}
        return old | {"_arrays": arrays, "_weighs_modes": False}
    if "_usual" in old:
        return _with_judge(old)
    if "_ranges" in old:  # An imputer's fills were those of its RBM.
        blend = dict.fromkeys(
            ["shares", "chances", "gains", "margins", "n_cells"], np.zeros(0)
        )
        lines = _no_lines(old["n_features_in_"])
        return old | {"_lines": lines, "_blend": blend | {"donors": {}, "odds": {}}}
    if "_is_sparse" in old:  # A topic model took 1 for a word.
        return old | {"word_size_": 1.0}
    if "is_valid" not in old:
        return old
    state: State = old | {"entity": "auto", "min_count": 5, "rules": "auto"}
    if "_schema" not in state:
        return state
    schema, rules = state["_schema"], state["_rules"]
    formats = [
        own | {"has_pool": False} | ({"limits": own["range"]} if "range" in own else {})
        for own in schema["formats"]
    ]
    lookups = {
        name: [(*own, False) for own in rules[name]]
        for name in ("lookups", "partial_lookups")
    }
    return state | {
        "_schema": schema | {"formats": formats, "entity": None, "fixed": []},
        "_rules": rules | lookups | {"formulas": [], "dummies": [], "ties": []},
        "_transports": [],
        "rules_": [("lookup", *x) for x in state["dependencies_"].items()]
        + [("order", *x) for x in state["ordered_pairs_"]],
        "_shift": np.zeros(1, "float32"),
        "entity_": None,
        "fixed_columns_": [],
    }


#: By the format that they start from.
MIGRATIONS: dict[int, Callable[[State], State]] = {1: _from_format_1, 2: _from_format_2}
