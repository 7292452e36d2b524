"""The public sets and the written rows, by the part that each plays."""

from dataclasses import dataclass
from pathlib import Path

import pyarrow.csv
import pyarrow.parquet as pq

LANGUAGES = tuple("en de fr es pt it nl pl ru tr id ar zh ja ko".split())  # noqa: SIM905
LABELS = ("negative", "neutral", "positive")


def _names(listing: str) -> tuple[str, ...]:
    return tuple(listing.split())


PANEL = _names(
    "imdb amazon24 womens_clothing yelp_chain tripadvisor_vegas apps_appstore sst2 cr dynasent_r2"
)
# Never trained on. Their training splits choose the temperature and the threshold.
CHOOSING = _names("zomato apps_mixed amazon_alexa")
# Never trained on, and they choose nothing.
REPORTING_ENGLISH = _names("en_airlines en_attractions en_courses en_trustpilot")
# One source in each language that has two. The stage `held` has read no row of them.
REPORTING_OTHERS = _names(
    """de_steam fr_steam es_healthapps pt_books it_steam nl_mixed pl_steam ru_healthapps tr_steam
    id_smsa ar_restaurants zh_steam ko_steam"""
)
TRAINING_ENGLISH = _names(
    """imdb imdb_cad amazon24 amazon_blitzer amazon_stars tripadvisor_vegas flipkart womens_clothing
    yelp_chain apps_threads apps_appstore cebab sst5 sst_phrases en_employers en_steam"""
)
TRAINING_OTHERS = _names(
    """de_healthapps fr_insurance es_muchocine es_steam pt_steam it_healthapps nl_books pl_filmweb
    ru_steam tr_products id_whatsapp ar_booking zh_shopping ja_steam ko_nsmc"""
)

_WRITTEN = Path(__file__).with_name("written")
_OTHER_LANGUAGES = "other_languages"


@dataclass(frozen=True, slots=True)
class Row:
    text: str
    label: str
    language: str = "en"
    stars: int | None = None
    # What a written row is an example of.
    kind: str = ""


def language_of(source: str) -> str:
    prefix = source.split("_")[0]
    return prefix if prefix in LANGUAGES else "en"


def read_rows(data: Path, source: str, split: str = "train") -> list[Row]:
    table = pq.read_table(data / f"{source}_{split}.parquet")
    names = {0: "negative", None: "neutral", 1: "positive"}
    language = language_of(source)
    return [
        Row(text, names[label], language, stars)
        for text, label, stars in zip(
            *(table[column].to_pylist() for column in ("text", "label", "stars")), strict=True
        )
    ]


def written_rows() -> list[Row]:
    """Texts that a language model wrote and labelled for this project."""
    files = sorted(file for file in _WRITTEN.glob("*.tsv") if file.stem != _OTHER_LANGUAGES)
    return [row for file in files for row in _read_written(file)]


def rows_in_other_languages() -> list[Row]:
    """Written reviews in languages that the model does not read."""
    return _read_written(_WRITTEN / f"{_OTHER_LANGUAGES}.tsv")


def read_tab_separated(file: Path | str) -> pyarrow.Table:
    as_text = pyarrow.csv.ParseOptions(delimiter="\t", quote_char=False)
    return pyarrow.csv.read_csv(file, parse_options=as_text)


def _read_written(file: Path) -> list[Row]:
    return [Row(**row) for row in read_tab_separated(file).to_pylist()]
