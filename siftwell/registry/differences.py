"""Where two models differ on a source's current reviews, which needs no labels."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from siftwell.models.evaluation.lines import table_lines
from siftwell.models.evaluation.tables import Table, percent
from siftwell.models.labels import STARS, sides_of

if TYPE_CHECKING:
    from siftwell.models.scorer import Scorer

NO_LABEL = "(no label)"

_MOST_EXAMPLES = 10
_SHOWN_CHARACTERS = 200
_MEANINGS = {
    stars: ("negative", "neutral", "positive")[side + 1]
    for stars, side in zip(STARS, sides_of(STARS), strict=True)
}


@dataclass(frozen=True)
class Disagreement:
    id: str | None
    current: str
    candidate: str
    confidence: float  # the lower of the two
    text: str


@dataclass
class Differences:
    rows: int = 0
    changed: int = 0
    changed_unflagged: int = 0  # accepted by both, so no person would see the change
    flagged: dict[str, int] = field(default_factory=lambda: {"current": 0, "candidate": 0})
    labels: dict[str, dict[str, int]] = field(default_factory=dict)  # [current][candidate]
    languages: dict[str, dict[str, int]] = field(default_factory=dict)  # `rows` and `changed`
    examples: list[Disagreement] = field(default_factory=list)  # the surest first


def find_differences(
    current: "Scorer", candidate: "Scorer", pages: Iterable[pa.Table]
) -> Differences:
    """Score pages of `id` and `text` with both models, keeping only counts and a few examples.

    A review with no text, as after pruning, is passed over.
    """
    found = Differences()
    has_stars = {each.bundle.manifest.task.classes == STARS for each in (current, candidate)}
    meanings = _MEANINGS if len(has_stars) > 1 else {}
    for page in pages:
        old, new = (scorer.score(page["text"]) for scorer in (current, candidate))
        scored = pc.and_(old["error"].is_null(), new["error"].is_null())
        _add(found, meanings, *(table.filter(scored) for table in (page, old, new)))
    return found


def difference_lines(found: Differences) -> list[str]:
    """For a terminal, with the current model as A and the candidate as B."""

    def counted(name: str, rows: int, whole: int = found.rows) -> tuple[str, str, str]:
        return name, f"{rows:,}", percent(rows / whole if whole else None)

    totals = [
        counted("Get another label", found.changed),
        counted("Of those, flagged by neither", found.changed_unflagged, found.changed),
        counted("Flagged by A", found.flagged["current"]),
        counted("Flagged by B", found.flagged["candidate"]),
    ]
    given = sorted({label for counts in found.labels.values() for label in counts})
    labels = [
        (label, *(f"{counts.get(other, 0):,}" for other in given))
        for label, counts in sorted(found.labels.items())
    ]
    languages = [
        (f"{code} ({counts['rows']:,})", *counted(code, counts["changed"], counts["rows"])[1:])
        for code, counts in sorted(found.languages.items(), key=lambda pair: -pair[1]["rows"])
    ]
    tables = [
        Table((f"Of {found.rows:,} current reviews", "Rows", "Share"), totals),
        Table(("A ↓ B →", *given), labels),
        Table(("Language (reviews)", "Another label", "Share"), languages),
    ]
    examples = [
        f"{f'{each.id}: ' if each.id else ''}{each.current} → {each.candidate}: {each.text}"
        for each in found.examples
    ]
    heading = ["", "Where they differ and both are surest:"] if examples else []
    return [*(line for table in tables for line in table_lines(table)), *heading, *examples]


def _add(
    found: Differences, meanings: dict[str, str], reviews: pa.Table, old: pa.Table, new: pa.Table
) -> None:
    before, after = (np.asarray(each["label"].fill_null(NO_LABEL)) for each in (old, new))
    flags = [np.asarray(each["needs_review"]) for each in (old, new)]
    meant = ([meanings.get(label, label) for label in labels] for labels in (before, after))
    changed = np.not_equal(*(np.array(labels, object) for labels in meant))
    found.rows += len(reviews)
    found.changed += int(changed.sum())
    found.changed_unflagged += int((changed & ~flags[0] & ~flags[1]).sum())
    for name, flagged in zip(found.flagged, flags, strict=True):
        found.flagged[name] += int(flagged.sum())
    for (first, second), rows in Counter(zip(before, after, strict=True)).items():
        counts = found.labels.setdefault(first, {})
        counts[second] = counts.get(second, 0) + rows
    if named := [each["language"] for each in (old, new) if "language" in each.column_names]:
        languages = pc.coalesce(*named, "unknown").to_pylist()
        for (code, differs), rows in Counter(zip(languages, changed.tolist(), strict=True)).items():
            counts = found.languages.setdefault(code, {"rows": 0, "changed": 0})
            counts["rows"] += rows
            counts["changed"] += rows * differs
    confidence = np.minimum(old["confidence"], new["confidence"])
    disputed = np.flatnonzero(changed & (before != NO_LABEL) & (after != NO_LABEL))
    for row in disputed[np.argsort(-confidence[disputed], kind="stable")][:_MOST_EXAMPLES]:
        text = " ".join(reviews["text"][row].as_py().split())
        shown = text if len(text) <= _SHOWN_CHARACTERS else text[:_SHOWN_CHARACTERS] + "…"
        found.examples.append(
            Disagreement(
                reviews["id"][row].as_py(), before[row], after[row], float(confidence[row]), shown
            )
        )
    found.examples = sorted(found.examples, key=lambda each: -each.confidence)[:_MOST_EXAMPLES]
