"""The manual's examples, run as they stand."""

import csv
import re

import pyarrow as pa
import pytest

from tests.support.servers import CHECKOUT

SECTIONS = (CHECKOUT / "docs/dataframes.md").read_text().split("\n## ")
CODE = {each.split()[0]: re.search(r"```python\n(.*?)```", each, re.S)[1] for each in SECTIONS}


@pytest.mark.parametrize("library", ["pandas", "Polars", "DuckDB"])
def test_an_example_puts_each_score_beside_its_review(library, monkeypatch):
    monkeypatch.chdir(CHECKOUT)
    names = {}
    exec(CODE["#"] + CODE[library], names)
    with (CHECKOUT / "examples/reviews.csv").open(newline="", encoding="utf-8") as file:
        reviews = list(csv.DictReader(file))
    expected = names["scorer"].score([review["review_text"] for review in reviews])
    scored = pa.table(names["scored"])
    assert scored["review_id"].to_pylist() == [review["review_id"] for review in reviews]
    for column in ("label", "confidence"):
        assert scored[column].to_pylist() == expected[column].to_pylist()
