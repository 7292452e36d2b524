"""Naming models, and choosing the one that new jobs get. Jobs that exist keep theirs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from siftwell.errors import ConflictError, InputError
from siftwell.models.bundle import Bundle, find_bundle, shipped_names
from siftwell.models.evaluation.comparison import Check
from siftwell.registry.folders import is_folder, read_folder
from siftwell.registry.lookup import HASH, check_name, resolve_bundle
from siftwell.store import registry
from siftwell.store.database import Database
from siftwell.store.registry import save_bundle


@dataclass(frozen=True)
class Entry:
    name: str | None  # None for a model that was promoted by its folder or hash.
    hash: str
    shipped: bool
    current: bool
    added_at: str | None = None


def add_model(database: Database, name: str, model: str) -> Bundle:
    check_name("model", name)
    if name in shipped_names() or HASH.fullmatch(name):
        raise InputError(f"{name} is a shipped model's name, or looks like a hash. Choose another.")
    # Here a folder goes first: `add v2 v2` must notice that the folder now holds another model.
    bundle = read_folder(model) if is_folder(model) else resolve_bundle(database, model)
    _check_loads(bundle)
    with database.write() as connection:
        save_bundle(connection, bundle.hash, bundle.files, bundle.result_schema)
        registry.add_name(connection, name, bundle.hash)
    return bundle


def list_models(database: Database) -> list[Entry]:
    current = resolve_bundle(database, None).hash
    hashes = {name: find_bundle(name).hash for name in shipped_names()}
    entries = [Entry(name, model, True, model == current) for name, model in hashes.items()] + [
        Entry(e.name, e.hash, False, e.hash == current, e.added_at.isoformat(timespec="seconds"))
        for e in database.fetch(registry.registered_models)
    ]
    unnamed = [] if any(entry.current for entry in entries) else [Entry(None, current, False, True)]
    return entries + unnamed


def promote_model(
    database: Database,
    model: str,
    compare: Callable[[Bundle, Bundle], Sequence[Check]],
    *,
    force: bool,
) -> bool:
    """`compare` gets the current model and the candidate. False if they are the same."""
    promoted = database.fetch(registry.current_model)
    current, candidate = resolve_bundle(database, promoted), resolve_bundle(database, model)
    if candidate.hash == current.hash:
        return False
    _check_loads(candidate)
    if (objection := _objection(current, candidate, compare)) and not force:
        raise ConflictError(f"Not promoted: {objection}. To promote it anyway, add --force.")
    with database.write() as connection:
        save_bundle(connection, candidate.hash, candidate.files, candidate.result_schema)
        registry.promote(connection, candidate.hash, promoted, forced=objection is not None)
    return True


def _objection(
    current: Bundle, candidate: Bundle, compare: Callable[[Bundle, Bundle], Sequence[Check]]
) -> str | None:
    checks = compare(current, candidate)
    if candidate.labels != current.labels:
        return "it has other labels, so result columns would change"
    if lost := [n for n in current.result_schema.names if n not in candidate.result_schema.names]:
        return f"results would lose the columns {', '.join(lost)}"
    if not checks:
        return "the suite does not fit its labels, and no labelled files were given"
    worse = [check.name for check in checks if check.refuses]
    return f"it is worse than the current model on: {'; '.join(worse)}" if worse else None


def _check_loads(bundle: Bundle) -> None:
    """Or else every job that names it would fail on a worker."""
    # Imported here so that listing and rolling back do not wait for the engine.
    from siftwell.models.scorer import Scorer

    Scorer(bundle, "cpu")
