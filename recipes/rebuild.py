"""Rebuild a shipped bundle: python -m recipes.rebuild NAME DATA_FOLDER WORK_FOLDER."""

import random
from collections.abc import Callable
from pathlib import Path

import click
import pyarrow as pa
import pyarrow.parquet as pq

from recipes import derived_rows, taught_rows
from recipes.data import LEFT_OUT, Row, read_rows, written_rows
from recipes.word_vectors import write_word_vectors
from siftwell.cli.train import train
from siftwell.models.manifest import TokenizerSettings
from siftwell.models.text.tokenizer import tokenize
from siftwell.models.text.vocabulary import commonest_words

Sets = dict[str, list[Row]]

_LONG = ("imdb", "amazon24", "amazon_blitzer", "amazon_stars", "tripadvisor_vegas", "flipkart")
_SHORT = ("womens_clothing", "yelp_chain", "apps_threads", "apps_appstore", "cebab", "sst5")
_ALL = (*_LONG, *_SHORT, "sst_phrases", "imdb_cad")
STAR_SETS = ("amazon_stars", "tripadvisor_vegas", "flipkart", *_SHORT)
_DEV = ("amazon24_dev", "sst2_dev")
_SENTENCES = {
    "amazon24": 70_000,
    "amazon_blitzer": 14_000,
    "yelp_chain": 30_000,
    "tripadvisor_vegas": 36_000,
    "womens_clothing": 6_000,
    "imdb": 24_000,
}


def base_sets(data: Path, _work: Path, draw: random.Random) -> tuple[Sets, Sets]:
    return _drawn_sets(data, draw), _validation(data, draw, *_DEV)


def _drawn_sets(data: Path, draw: random.Random) -> Sets:
    sets = {name: read_rows(data, f"{name}_train") for name in _ALL}
    cut = {name: derived_rows.sentences(sets[name]) for name in _SENTENCES}
    phrases = sets.pop("sst_phrases")
    neutral = [row for row in phrases if row["label"] is None]
    polar = [row for row in phrases if row["label"] is not None]
    sets["flipkart"] = draw.sample(sets["flipkart"], 40_000)
    # Short rows cost little, and one epoch is too little for them.
    for name in ("apps_appstore", "cebab", "sst5"):
        sets[name] = sets[name] * 2
    sets["sst_phrases"] = polar + draw.sample(neutral, 25_000)
    for name, size in _SENTENCES.items():
        sets[f"{name}_sentences"] = derived_rows.balanced_sample(cut[name], size, draw)
    every_sentence = [row for rows in cut.values() for row in rows]
    sets["reworded"] = list(derived_rows.reworded(every_sentence, 24_000, draw))
    sets["emoji"] = list(derived_rows.with_emoji(neutral, draw))
    return sets


def middle_sets(data: Path, _work: Path, draw: random.Random) -> tuple[Sets, Sets]:
    """A second pass over most of the base model's rows, now with the written sentences."""
    sets = _replayed(data, draw, seed=1, long_share=0.7) | {"written": written_rows() * 3}
    return _as_others_spell(data, sets, draw)


def default_sets(data: Path, work: Path, draw: random.Random) -> tuple[Sets, Sets]:
    """A third pass, in which a sentence has the teacher's label instead of its review's."""
    sets = _replayed(data, draw, seed=2, long_share=0.45) | {"written": written_rows() * 2}
    for name in taught_rows.SENTENCES:
        taught = taught_rows.taught_sentences(name, data, work, student=work / "base")
        sets[f"{name}_sentences"] = taught * 2
    return _as_others_spell(data, sets, draw)


def _replayed(data: Path, draw: random.Random, seed: int, long_share: float) -> Sets:
    """Without whole reviews, a pass over sentences makes the model worse at them."""
    sets = _drawn_sets(data, random.Random(seed))
    for name in ("imdb", "amazon24", "tripadvisor_vegas"):
        sets[name] = draw.sample(sets[name], round(long_share * len(sets[name])))
    return sets


def _as_others_spell(data: Path, sets: Sets, draw: random.Random) -> tuple[Sets, Sets]:
    validation = _validation(data, draw, *_DEV)
    split = derived_rows.with_split_contractions
    return {name: split(rows, 0.15, draw) for name, rows in sets.items()}, validation


def stars_sets(data: Path, _work: Path, draw: random.Random) -> tuple[Sets, Sets]:
    # Not SST's phrases: so many are neutral that they push the shared thresholds apart.
    sets = {name: read_rows(data, f"{name}_train") for name in STAR_SETS}
    # The default model, which this one starts from, has read all of them already.
    sizes = {"amazon_stars": 6_000, "flipkart": 20_000}
    sets = {n: draw.sample(rows, min(len(rows), sizes.get(n, 11_000))) for n, rows in sets.items()}
    return sets, _validation(data, draw, "sst5_dev")


def aspects_sets(data: Path, _work: Path, draw: random.Random) -> tuple[Sets, Sets]:
    def read(name: str) -> list[Row]:
        rows = read_rows(data, name)
        # The two sets spell this aspect differently.
        return [
            row | {"aspect": str(row["aspect"]).replace("ambiance", "ambience")} for row in rows
        ]

    names = ("cebab_aspects", "mams_acsa")
    training = {name: read(f"{name}_train") for name in names}
    # MAMS is a quarter of CEBaB's size, and the only one with prices, menus and neutral mentions.
    training |= {f"mams_acsa_{copy}": training["mams_acsa"] for copy in (2, 3)}
    return training, {name: read(f"{name}_dev") for name in names}


_STARTS_FROM = {"middle": "base", "default": "middle"}
# Validation includes single sentences. Its 3.2% is under 2.5% on the sets left out whole.
_LATER_PASS = (
    "--epochs 1 --balance 0.9 --learning-rate 2e-3 --adversarial 0.3 --crop 0.3 "
    "--patience 100 --target-error 0.032"
)
# 12 MB have no room for more words than the middle stage knows.
_NO_NEW_WORDS = "--min-count 1000"
_FROM_DEFAULT = f"--from default {_NO_NEW_WORDS}"
RECIPES: dict[str, tuple[Callable[[Path, Path, random.Random], tuple[Sets, Sets]], str]] = {
    "base": (
        base_sets,
        "--epochs 1 --balance 0.9 --dropout 0.15 --word-dropout 0.05 --crop 0 --patience 100",
    ),
    "middle": (middle_sets, f"{_LATER_PASS} --min-count 10"),
    "default": (default_sets, f"{_LATER_PASS} {_NO_NEW_WORDS}"),
    "stars": (stars_sets, f"--preset stars --epochs 1 --learning-rate 4e-3 {_FROM_DEFAULT}"),
    "aspects": (
        aspects_sets,
        f"--preset aspects --epochs 5 --learning-rate 6e-3 --dropout 0.3 {_FROM_DEFAULT}",
    ),
}


def training_arguments(name: str, data: Path, work: Path) -> list[str]:
    """Write a recipe's rows under `work`, and give the arguments that train on them."""
    gather, options = RECIPES[name]
    training, validation = gather(data, work, random.Random(0))
    arguments = _write(training, work / f"{name}-training")
    for path in _write(validation, work / f"{name}-validation"):
        arguments += ["--validation", path]
    if name == "base":
        arguments += ["--vectors", str(_word_vectors(data, work / "vectors.txt"))]
    if name in _STARTS_FROM:
        arguments += ["--from", str(work / _STARTS_FROM[name])]
    return [*arguments, *options.split()]


@click.command()
@click.argument("name", type=click.Choice(list(RECIPES)))
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.argument("work", type=click.Path(path_type=Path))
def rebuild(name: str, data: Path, work: Path) -> None:
    """Train the bundle NAME on the sets in DATA, into WORK/NAME. An interrupted run resumes."""
    _build(name, data, work)


def _build(name: str, data: Path, work: Path) -> None:
    if (earlier := _STARTS_FROM.get(name)) and not (work / earlier).exists():
        _build(earlier, data, work)
    arguments = [*training_arguments(name, data, work), "-o", str(work / name)]
    train.main(arguments, standalone_mode=False)


def _validation(data: Path, draw: random.Random, *others: str) -> Sets:
    sets = {name: read_rows(data, name) for name in (*(f"{n}_train" for n in LEFT_OUT), *others)}
    return {name: draw.sample(rows, min(len(rows), 2_000)) for name, rows in sets.items()}


def _write(sets: Sets, folder: Path) -> list[str]:
    folder.mkdir(parents=True, exist_ok=True)
    paths = [str(folder / f"{name}.parquet") for name in sets]
    for path, rows in zip(paths, sets.values(), strict=True):
        pq.write_table(pa.Table.from_pylist(rows), path)
    return paths


def _word_vectors(data: Path, path: Path) -> Path:
    if not path.exists():
        texts = ([str(row["text"]) for row in read_rows(data, f"{name}_train")] for name in _ALL)
        tokens = (tokenize(batch, TokenizerSettings()) for batch in texts)
        write_word_vectors(commonest_words(tokens, min_count=2, most=44_000), path)
    return path


if __name__ == "__main__":
    rebuild()
