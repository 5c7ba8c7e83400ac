"""Drawing until each row meets its conditions, the table's rules and the user's."""

import warnings
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np

from skrbm._synthesis.chains import Chains
from skrbm._synthesis.rules import Rules
from skrbm._synthesis.schema import Schema

#: The most rows that are drawn at once.
MAX_ROWS = 2048
#: The most units in all those rows, which bounds the memory.
MAX_UNITS = 2**21
#: The rows that are drawn between two checks of the share that is kept.
N_TRIAL_ROWS = 2000
#: If that share is under this, drawing ends in an error.
MIN_SHARE = 0.01
#: For a condition on a derived column, each row chooses among this many cells of the
#: columns that it is derived from.
N_CANDIDATES = 8


def draw_cells(
    wanted: np.ndarray,
    chains: Chains,
    schema: Schema,
    rules: Rules,
    is_valid: Callable[[Any], Any] | None,
    is_typical: bool,
    insists: bool = True,
) -> np.ndarray:
    """`wanted`, with its NaN drawn. Unless it `insists`, hopeless rows keep theirs.

    It `is_typical` of the table if the user has set no condition.
    """
    result, waiting = np.array(wanted), np.arange(len(wanted))
    most = int(np.clip(MAX_UNITS // chains.codec.n_units, 16, MAX_ROWS))
    n_copies, n_drawn, n_kept, broken = 1, 0, 0, Counter[str]()
    checks_rules, left = True, waiting[:0]
    while len(waiting):
        rows = np.repeat(waiting[:most], n_copies)[:most]
        # The people whose rows are drawn again are no fair sample.
        is_fair = bool(np.isnan(wanted).all()) or (
            n_copies == 1 and len(rows) > 4 * len(left)
        )
        drawn = chains.draw(
            _clamps(wanted[rows], chains, rules), is_typical and is_fair
        )
        cells, holds = rules.decode(drawn, wanted[rows], schema)
        holds = holds if checks_rules else {}
        is_kept = np.all([np.ones(len(rows), dtype=bool), *holds.values()], axis=0)
        broken.update({rule: np.sum(~mask) for rule, mask in holds.items()})
        if is_valid is not None and is_kept.any():
            mask = _verdicts(is_valid, schema.table(cells[is_kept]))
            broken["is_valid"] += np.sum(~mask)
            is_kept[is_kept] = mask
        result[rows[is_kept]] = cells[is_kept]
        left = np.setdiff1d(waiting[:most], rows[is_kept])
        waiting = np.concat([left, waiting[most:]])

        n_drawn, n_kept = n_drawn + len(rows), n_kept + int(is_kept.sum())
        if n_drawn >= N_TRIAL_ROWS:
            if len(left) and n_kept < MIN_SHARE * n_drawn:
                is_own = broken.most_common(1)[0][0] != "is_valid"
                if is_own and np.isnan(wanted).all():
                    checks_rules = False
                    warnings.warn(
                        f"Some rows break {broken.most_common(1)[0][0]}, since it "
                        "conflicts with other rules. Choose among rules_, and fit "
                        "again with those as rules.",
                        UserWarning,
                        stacklevel=2,
                    )
                elif insists:
                    raise ValueError(_given_up(broken, n_kept, n_drawn))
                else:
                    waiting = np.setdiff1d(waiting, rows)
            n_drawn, n_kept, broken = 0, 0, Counter()
        n_copies = round(len(rows) / max(int(is_kept.sum()), 0.5) + 0.4)
    return result


def _clamps(wanted: np.ndarray, chains: Chains, rules: Rules) -> np.ndarray:
    """The RBM's cells that the conditions fix, or that are drawn to meet them."""
    direct = rules.encode(wanted)
    if np.isnan(wanted[:, rules.derived()]).all():
        return direct
    if np.isnan(direct).all():
        return rules.encode(wanted, chains.generator)
    offers = [rules.encode(wanted, chains.generator) for _ in range(N_CANDIDATES)]
    return chains.likeliest(offers, direct)


def _verdicts(is_valid: Callable[[Any], Any], table: Any) -> np.ndarray:
    mask = np.asarray(is_valid(table))
    if mask.shape != (len(table),) or mask.dtype != bool:
        raise ValueError(
            f"is_valid gave an array of the shape {mask.shape} and the dtype "
            f"{mask.dtype} for {len(table)} rows. Return True or False for each row, "
            "also for one with missing cells."
        )
    return mask


def _given_up(broken: Counter[str], n_kept: int, n_drawn: int) -> str:
    rule = broken.most_common(1)[0][0]
    cure = (
        "Check that it is True for the rows to keep, and ask for rare values with "
        "conditions."
        if rule == "is_valid"
        else "The training rows all keep to that, so loosen any conditions against it."
    )
    return (
        f"Only {n_kept} of {n_drawn:,} drawn rows could be kept, and most were "
        f"rejected by {rule}. {cure}"
    )
