"""Judges two-way probabilities on the sentiment tests of CheckList (Ribeiro et al. 2020).

A case is a group of rows: one sentence (MFT), or an original and its rewrites (INV and DIR).
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

TOLERANCE = 0.1
RULES = (
    "Cases that expect `neutral` are left out, so that any sentiment model compares, and "
    "`not_negative` needs the label positive.\nAn INV case fails when a rewrite changes the label "
    f"and moves the probability by over {TOLERANCE}; a DIR case, when one moves it by over "
    f"{TOLERANCE} the wrong way."
)


def two_class_rows(table: pa.Table) -> pa.Table:
    return table.filter(pc.field("expect") != "neutral")


def sample_cases(table: pa.Table, most: int) -> pa.Table:
    """A seeded sample of up to `most` whole cases from each test."""
    random = np.random.default_rng(0)
    tests, groups = np.asarray(table["test"]), np.asarray(table["group"])
    kept = [random.permutation(np.unique(groups[tests == t]))[:most] for t in sorted(set(tests))]
    return table.filter(np.isin(groups, np.concatenate(kept)))


def passes(expect: str, original: float, rewrites: Sequence[float]) -> bool:
    """From probabilities of positive. A NaN, for a text that could not be scored, fails."""
    shifts = np.array(rewrites) - original
    gained_confidence = shifts if original > 0.5 else -shifts
    same_label = (np.array(rewrites) > 0.5) == (original > 0.5)
    held = {
        "positive": original > 0.5,
        "not_negative": original > 0.5,
        "negative": original <= 0.5,
        "invariant": same_label | (np.abs(shifts) <= TOLERANCE),
        "not_more_negative": shifts >= -TOLERANCE,
        "not_more_positive": shifts <= TOLERANCE,
        "not_less_confident": gained_confidence >= -TOLERANCE,
        "not_more_confident": gained_confidence <= TOLERANCE,
    }
    return bool(np.all(held[expect]) and np.isfinite([original, *rewrites]).all())


def outcomes(
    table: pa.Table, positive: Sequence[float], by: Sequence[str]
) -> dict[str, list[bool]]:
    """Whether each case passes, listed under its values in the columns `by`."""
    rows = table.select(["group", "is_original", "expect", *by]).to_pylist()
    rewrites = defaultdict(list)
    for row, chance in zip(rows, positive, strict=True):
        if not row["is_original"]:
            rewrites[row["group"]].append(chance)
    found = defaultdict(list)
    for row, chance in zip(rows, positive, strict=True):
        if row["is_original"]:
            name = " ".join(row[column] for column in by)
            found[name].append(passes(row["expect"], chance, rewrites[row["group"]]))
    return dict(found)
