from unittest.mock import Mock

import pyarrow as pa

from siftwell.models.labels import SENTIMENTS, STARS
from siftwell.registry.differences import find_differences


def test_stars_differ_from_words_only_where_they_mean_something_else():
    def scorer(classes, labels):
        row = {"error": None, "needs_review": False, "confidence": 0.9}
        table = pa.Table.from_pylist([row | {"label": label} for label in labels])
        return Mock(**{"bundle.manifest.task.classes": classes, "score.return_value": table})

    pages = [pa.table({"id": ["a", "b", "c"], "text": ["a", "b", "c"]})]
    words, stars = scorer(SENTIMENTS, ["negative", "positive", "positive"]), scorer(STARS, "251")
    assert [each.id for each in find_differences(words, stars, pages).examples] == ["c"]
    assert find_differences(stars, scorer(STARS, "151"), pages).changed == 1
