"""Whether a model gains from a review's title, and from the names of its pros and cons.

    python -m benchmarks.joining EMPLOYERS.parquet TITLED_FILE [--model M]

The first has Glassdoor's headline, pros and cons joined by full stops, so only its reviews of
exactly three sentences can be taken apart. The second has `title`, `text` and `rating`.
"""

import re
from pathlib import Path

import click
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from scipy.stats import binomtest

import siftwell
from siftwell.files import ReadOptions, read_reviews

SENTENCE_END = re.compile(r"(?<=[.!?])\s+")
LAYOUTS = {
    "headline and bare parts": "{0}\n{1}\n{2}",
    "headline, Pros:, Cons:": "{0}\nPros: {1}\nCons: {2}",
}
PAIRS = {
    "bare parts": "{1}\n{2}",
    "Pros:, Cons:": "Pros: {1}\nCons: {2}",
    "Liked:, Disliked:": "Liked: {1}\nDisliked: {2}",
    "pros alone": "{1}",
    "cons alone": "{2}",
}


def compare(model: str | None, readings: dict[str, list[str]], stars: np.ndarray) -> None:
    """Three stars are neutral. Each reading is tested against the first, on the same reviews."""
    scorer, first = siftwell.load(model), None
    truth = np.select([stars < 3, stars > 3], ["negative", "positive"], "neutral")
    print(f"\n{len(truth):,} reviews, {(truth == 'neutral').mean():.0%} of them neutral")
    print(f"{'right':>34}{'neutral':>9}{'wrong, unflagged':>18}{'p':>8}")
    for name, texts in readings.items():
        results = scorer.score(texts)
        labels = np.array(results["label"].to_pylist())
        right = labels == truth
        first = right if first is None else first
        differ = right != first
        p = binomtest(int(right[differ].sum()), int(differ.sum())).pvalue if differ.any() else 1
        missed = ~right & ~np.asarray(results["needs_review"])
        neutral = (labels == "neutral").mean()
        print(f"{name:26}{right.mean():8.1%}{neutral:9.1%}{missed.mean():18.1%}{p:8.3f}")


@click.command()
@click.argument("employers", type=click.Path(exists=True, path_type=Path))
@click.argument("titled")
@click.option("--model", help="A shipped name or a bundle's folder.")
def main(employers: Path, titled: str, model: str | None) -> None:
    rows = [
        ([part.removesuffix(".") for part in parts], row["stars"])
        for row in pq.read_table(employers).to_pylist()
        if len(parts := SENTENCE_END.split(row["text"])) == 3
    ]
    stars = np.array([stars for _, stars in rows])
    for layouts in (LAYOUTS, PAIRS):
        texts = {name: [form.format(*parts) for parts, _ in rows] for name, form in layouts.items()}
        compare(model, texts, stars)

    def read(no_join: bool) -> pa.Table:
        options = ReadOptions(no_join=no_join, keep=("rating",))
        return pa.concat_tables(read_reviews([titled], options, lambda _: None))

    joined, alone = read(False), read(True)
    texts = {"title and body": joined["text"].to_pylist(), "body": alone["text"].to_pylist()}
    compare(model, texts, np.asarray(joined["rating"].cast(pa.float64())))


if __name__ == "__main__":
    main()
