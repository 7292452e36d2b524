"""The public sets, by the part that each plays."""

from pathlib import Path

import pyarrow.csv
import pyarrow.parquet as pq

Row = dict[str, str | float | None]

PANEL = (
    "imdb",
    "amazon24",
    "womens_clothing",
    "yelp_chain",
    "tripadvisor_vegas",
    "apps_appstore",
    "sst2",
    "cr",
    "dynasent_r2",
)
# No row of these is trained on, so they show how a model does on a source that it never saw.
LEFT_OUT = ("zomato", "apps_mixed", "amazon_alexa")


def read_rows(data: Path, name: str) -> list[Row]:
    """The rows of a file such as `imdb_train`, with the columns that training reads."""
    table = pq.read_table(data / f"{name}.parquet")
    wanted = ("text", "label", "stars", "aspect", "polarity")
    rows: list[Row] = table.select([n for n in wanted if n in table.column_names]).to_pylist()
    return rows


def written_rows() -> list[Row]:
    """Sentences that a language model wrote and labelled for this project."""
    as_text = pyarrow.csv.ParseOptions(delimiter="\t", quote_char=False)
    files = sorted(Path(__file__).with_name("written").glob("*.tsv"))
    tables = (pyarrow.csv.read_csv(file, parse_options=as_text) for file in files)
    return [row for table in tables for row in table.to_pylist()]
