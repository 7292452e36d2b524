"""Rebuild the shipped `aspects`: python -m recipes.aspects DATA_FOLDER OUTPUT_FOLDER."""

import random
import tempfile
import zlib
from collections import defaultdict
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path

import click
import pyarrow as pa
import pyarrow.parquet as pq

from recipes.aspect_rows.annotated import SETS, WHOLE, Judgements, read_set, spelled_out
from recipes.aspect_rows.cued import (
    ASPECTS,
    DOMAINS,
    cued_clauses,
    general_verdicts,
    plainly_silent,
)
from recipes.data import LANGUAGES, read_rows, read_tab_separated, written_rows
from siftwell import load
from siftwell.cli.train import train
from siftwell.models.labels import SENTIMENTS
from siftwell.models.scorer import Scorer

Texts = dict[str, Judgements]

OPTIONS = "--preset aspects --epochs 10 --dropout 0.15 --balance 0.2"
# The sets whose clauses are labelled by their cues, by domain.
CUED_SETS = {
    "apps": "apps_appstore apps_threads de_healthapps es_healthapps id_whatsapp it_healthapps "
    "nl_mixed ru_healthapps",
    "books": "nl_books pt_books",
    "clothing": "womens_clothing",
    "films": "imdb imdb_cad es_muchocine ko_nsmc pl_filmweb",
    "games": "en_steam de_steam es_steam fr_steam it_steam ja_steam ko_steam pl_steam pt_steam "
    "ru_steam tr_steam zh_steam",
    "hotels": "tripadvisor_vegas ar_booking",
    "mixed": "zh_shopping",
    "products": "flipkart amazon_blitzer tr_products",
    "restaurants": "yelp_chain ar_restaurants id_smsa",
    "services": "fr_insurance",
    "shops": "en_trustpilot",
    "travel": "en_airlines",
}

_VALIDATED_ONE_IN = 10
_MOST_REVIEWS = 20_000
_MOST_CLAUSES = 150
_WHOLE_CHARACTERS = {"en": 500_000}
_OTHER_WHOLE_CHARACTERS = 80_000
_JOINED_SHARE = 0.4
_JOINS_PER_SENTENCE = 7
_BUT = {
    **{"en": ", but ", "de": ", aber ", "fr": " mais ", "es": ", pero ", "pt": ", mas "},
    **{"it": ", ma ", "nl": ", maar ", "pl": ", ale ", "ru": ", но ", "tr": " ama "},
    **{"id": ", tapi ", "ar": " لكن ", "zh": "，但是", "ja": "が、", "ko": " 그런데 "},
}
_SENTENCES = Path(__file__).with_name("aspect_rows") / "sentences.tsv"
_SIGNS = {"-": "negative", "+": "positive"}


def annotated_texts(data: Path, left_out: str | None) -> tuple[Texts, dict[str, Texts]]:
    """The annotated sets' training texts, and each set's validation texts."""
    training: Texts = {}
    validation = {}
    for name, mapped in SETS.items():
        if not _is_kept(mapped.domain, left_out):
            continue
        texts = read_set(data, name, "train", with_whole=True)
        if mapped.has_dev_split:
            validation[name] = read_set(data, name, "dev")
        else:
            plain = read_set(data, name, "train").items()
            held = {t: said for t, said in plain if not zlib.crc32(t.encode()) % _VALIDATED_ONE_IN}
            validation[name], texts = held, {t: s for t, s in texts.items() if t not in held}
        silences = plainly_silent(list(texts), "en", mapped.domain)
        for (text, said), silent in zip(texts.items(), silences, strict=True):
            training[text] = {a: [] for a in silent if a not in mapped.aspects} | said
    return training, validation


def cued_texts(data: Path, left_out: str | None, scorer: Scorer, draw: random.Random) -> Texts:
    """Clauses that name an aspect, alone and joined; and whole reviews, for what they lack."""
    texts: Texts = {}
    for domain, language, reviews in _labelled_reviews(data, draw):
        if not _is_kept(domain, left_out):
            continue
        clauses = cued_clauses(reviews, language, domain, scorer, _MOST_CLAUSES, draw)
        room = _WHOLE_CHARACTERS.get(language, _OTHER_WHOLE_CHARACTERS)
        used = accumulate(len(text) for text, _ in reviews)
        whole = [text for (text, _), size in zip(reviews, used, strict=True) if size <= room]
        labels = scorer.score(whole)["label"].to_pylist()
        whole = [text for text, label in zip(whole, labels, strict=True) if label]
        silent = dict(zip(whole, plainly_silent(whole, language, domain), strict=True))
        texts |= silent | general_verdicts(reviews, language, domain, scorer) | clauses
        texts |= _joined(clauses, language, _JOINED_SHARE, draw)
    return texts


def written_texts(left_out: str | None, draw: random.Random) -> Texts:
    """Model-written sentences, most of which judge an aspect without naming it."""
    groups: dict[tuple[str, str], Texts] = defaultdict(dict)
    for row in read_tab_separated(_SENTENCES).to_pylist():
        said = {mark[:-1]: [_SIGNS[mark[-1]]] for mark in row["aspects"].split()}
        if _is_kept(row["domain"], left_out):
            groups[row["language"], row["domain"]][row["text"]] = {a: [] for a in ASPECTS} | said
    texts: Texts = {}
    for (language, _), group in groups.items():
        texts |= group | _joined(group, language, _JOINS_PER_SENTENCE, draw)
    return texts


def build(data: Path, output: Path, start: str, left_out: str | None = None) -> None:
    draw = random.Random(0)
    annotated, validation = annotated_texts(data, left_out)
    texts = cued_texts(data, left_out, load(start), draw) | written_texts(left_out, draw)
    with tempfile.TemporaryDirectory() as folder:
        arguments = [_write(Path(folder, "training"), list(terse_rows(texts | annotated)))]
        # Once more, since no other set has menus, places or many neutral mentions.
        mams = spelled_out(read_set(data, "mams_acsa", "train"))
        arguments += [_write(Path(folder, "again"), mams)] if "mams_acsa" in validation else []
        for name, held_out in validation.items():
            arguments += ["--validation", _write(Path(folder, name), spelled_out(held_out))]
        arguments += ["--from", start, "-o", str(output), *OPTIONS.split()]
        train.main(arguments, standalone_mode=False)


@click.command()
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.argument("output", type=click.Path(path_type=Path))
@click.option("--from", "start", default="default", help="The model whose body it starts from.")
@click.option("--leave-out", type=click.Choice(list(DOMAINS)), help="Train on no row of a domain.")
def main(data: Path, output: Path, start: str, leave_out: str | None) -> None:
    build(data, output, start, leave_out)


def _is_kept(domain: str, left_out: str | None) -> bool:
    """Rows of mixed domains may be of the one that is left out."""
    return not left_out or domain not in (left_out, "mixed")


def _labelled_reviews(
    data: Path, draw: random.Random
) -> Iterator[tuple[str, str, list[tuple[str, str]]]]:
    """A domain, a language, and its polar reviews as text and label, in random order."""
    groups = [
        (domain, read_rows(data, name))
        for domain, names in CUED_SETS.items()
        for name in names.split()
    ]
    written = written_rows()
    groups += [("mixed", [row for row in written if row.language == code]) for code in LANGUAGES]
    for domain, rows in groups:
        polar = [(row.text, row.label) for row in rows if row.label in SENTIMENTS]
        yield domain, rows[0].language, draw.sample(polar, min(len(polar), _MOST_REVIEWS))


def _joined(texts: Texts, language: str, per_text: float, draw: random.Random) -> Texts:
    """Two or three texts as one, which teaches that each aspect has a polarity of its own."""
    joined: Texts = {}
    pool = list(texts)
    for _ in range(round(per_text * len(pool)) if len(pool) >= 3 else 0):
        parts = draw.sample(pool, draw.choice((2, 2, 3)))
        said = {a: [p for part in parts for p in texts[part].get(a, ())] for a in ASPECTS}
        known = {a: each for a, each in said.items() if each or all(a in texts[p] for p in parts)}
        *first, last = (part.rstrip(".!。") for part in parts)
        turns = len({p for each in known.values() for p in each}) > 1
        link = _BUT[language] if turns else ", "
        joined[draw.choice((" ".join(parts), ", ".join(first) + link + last))] = known
    return joined


def terse_rows(texts: Texts) -> Iterator[dict[str, str]]:
    """Rows for the mentioned and the unknown aspects: a fifth as many as with the silent ones."""
    for text, said in texts.items():
        rows = [(a, polarity) for a in ASPECTS for polarity in said.get(a, ["cannot_judge"])]
        # A text needs one row to be read at all.
        for aspect, polarity in rows or [(WHOLE, "cannot_judge")]:
            yield {"text": text, "aspect": aspect, "polarity": polarity}


def _write(stem: Path, rows: list[dict[str, str]]) -> str:
    pq.write_table(pa.Table.from_pylist(rows), path := stem.with_suffix(".parquet"))
    return str(path)


if __name__ == "__main__":
    main()
