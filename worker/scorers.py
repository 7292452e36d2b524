"""Scorers for the models that jobs have pinned, loaded from the database and kept warm."""

from collections import defaultdict
from collections.abc import Callable
from functools import lru_cache
from threading import Lock
from typing import TYPE_CHECKING

from siftwell.registry.lookup import bundle_of_job
from siftwell.store.database import Database

if TYPE_CHECKING:
    from siftwell.models.scorer import Scorer

ScorerFor = Callable[[str], "Scorer"]

_MODELS_KEPT = 4


def scorer_cache(database: Database, device: str | None, threads: int | None) -> ScorerFor:
    """Threads that want the same model load it once; loading one holds up no other."""
    locks: defaultdict[str, Lock] = defaultdict(Lock)

    @lru_cache(maxsize=_MODELS_KEPT)
    def load(model: str) -> "Scorer":
        # Imported here so that only the process that scores loads torch.
        from siftwell.models.scorer import Scorer

        return Scorer(bundle_of_job(database, model), device, threads)

    def scorer_for(model: str) -> "Scorer":
        with locks[model]:
            return load(model)

    return scorer_for
