"""Finding the words that weighed most in queued reviews, in time that scoring does not need."""

import logging
from bisect import bisect
from contextlib import suppress
from itertools import accumulate

from siftwell.errors import BundleError
from siftwell.logs import cause_of
from siftwell.service import Service
from siftwell.store.review.highlights import lacking_highlights, save_highlights
from siftwell.worker.scorers import ScorerFor

_log = logging.getLogger(__name__)

# A job that arrives meanwhile waits for one round, so a round lasts hundredths of a second.
_ROUND_CHARACTERS = 4_000


def highlight_some(service: Service, scorer_for: ScorerFor, only_model: str | None = None) -> int:
    """One round, from the front of the review queue. Returns how many reviews it settled."""
    items = service.database.fetch(lacking_highlights)
    if not items or only_model not in (None, items[0].model):
        return 0
    fitting = bisect(list(accumulate(len(item.text) for item in items)), _ROUND_CHARACTERS)
    items = items[: max(1, fitting)]
    with suppress(BundleError):  # A missing device is reported before any item is given up.
        scorer_for(items[0].model)
    # Settled first, so that other workers pass over them, and a text that crashes us does so once.
    service.database.commit(save_highlights, items, [[] for _ in items])
    try:
        found = scorer_for(items[0].model).explain([item.text for item in items])
    except Exception as error:
        _log.warning("Finding highlights raised %s.", cause_of(error))
    else:
        spans = [[(each.start, each.end, each.weight) for each in row] for row in found]
        service.database.commit(save_highlights, items, spans)
    return len(items)
