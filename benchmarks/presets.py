"""Trains each preset with `siftwell train` and measures it on a test split.

python -m benchmarks.presets DATA_FOLDER WORK_FOLDER [RUN...]

A model that is already in WORK_FOLDER is only measured, and an interrupted one resumes.
"""

import json
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click
import numpy as np
import pyarrow.parquet as pq

from recipes.rebuild import STAR_SETS, stars_arguments

NAMES = ["--text-column", "name", "--label-column", "language"]
TUTORIAL_RNN = "--preset chars --cell rnn --one-way --pooling last --learning-rate 2e-3"


def siftwell(*arguments: object) -> str:
    command = [sys.executable, "-m", "siftwell", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise SystemExit(done.stderr)
    return done.stdout


def train(model: Path, *arguments: object) -> Path:
    if not model.exists():
        start = time.perf_counter()
        siftwell("train", *arguments, "-o", model)
        click.echo(f"{model.name}: trained in {time.perf_counter() - start:.0f} s")
    return model


def evaluate(model: object, test: Path, options: Sequence[object] = ("--no-baselines",)) -> Any:
    return json.loads(siftwell("evaluate", test, "--model", model, "--json", *options))


def show_accuracy(model: Path, test: Path, *options: str) -> None:
    accuracy = evaluate(model, test, [*options, "--no-baselines"])["accuracy"]
    click.echo(f"{model.name}: accuracy {accuracy:.2%} on {test.stem}")


def on_imdb(preset: str) -> Callable[[Path, Path], None]:
    def run(data: Path, work: Path) -> None:
        model = train(work / preset, data / "imdb_train.parquet", "--preset", preset)
        show_accuracy(model, data / "imdb_test.parquet")

    return run


def chars(data: Path, work: Path) -> None:
    model = train(work / "chars", data / "names_train.parquet", "--preset", "chars", *NAMES)
    show_accuracy(model, data / "names_test.parquet", *NAMES)
    # As the PyTorch tutorial splits: at random, with repeated names on both sides.
    names = pq.read_table(data / "names_all.parquet")
    order = np.random.default_rng(0).permutation(len(names))
    sides = work / "names_85.parquet", work / "names_15.parquet"
    for path, rows in zip(sides, np.split(order, [int(0.85 * len(order))]), strict=True):
        pq.write_table(names.take(rows), path)
    model = train(work / "chars-tutorial", sides[0], *TUTORIAL_RNN.split(), *NAMES)
    show_accuracy(model, sides[1], *NAMES)


def stars(data: Path, work: Path) -> None:
    """The shipped model, beside the same recipe with a five-way head, and TF-IDF."""
    recipe = stars_arguments(data, work)
    five_way = train(work / "five-way", *recipe, "--head", "classes", "--labels", "1,2,3,4,5")
    click.echo("Mean absolute error of the label (of the expected stars); accuracy")
    for name in STAR_SETS:
        test = data / f"{name}_test.parquet"
        ours = evaluate("stars", test, ["--baseline-train", data / f"{name}_train.parquet"])
        tf_idf = ours["baselines"]["tf_idf"]["mean_absolute_error"]
        heads = "; ".join(
            f"{head} {found['mean_absolute_error']:.3f} ({found['expected_stars_error']:.3f}), "
            f"{found['accuracy']:.1%}"
            for head, found in (("stars", ours), ("five-way", evaluate(five_way, test)))
        )
        click.echo(f"{name}: {heads}; TF-IDF {tf_idf:.3f}")


def aspects(data: Path, work: Path) -> None:
    recipe = "--preset aspects --from default"
    semeval = train(work / "semeval", data / "semeval14_restaurants_train.parquet", *recipe.split())
    found = evaluate(semeval, data / "semeval14_restaurants_test.parquet")["aspects"]["overall"]
    click.echo(
        f"SemEval: polarity accuracy {found['polarity_accuracy']:.2%}, "
        f"detection F1 {found['detection_f1']:.2%}"
    )


RUNS = {preset: on_imdb(preset) for preset in ("bilstm", "lstm", "rnn")} | {
    run.__name__: run for run in (chars, stars, aspects)
}


@click.command()
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.argument("work", type=click.Path(path_type=Path))
@click.argument("runs", nargs=-1, type=click.Choice(list(RUNS)))
def main(data: Path, work: Path, runs: tuple[str, ...]) -> None:
    work.mkdir(parents=True, exist_ok=True)
    for name in runs or RUNS:
        RUNS[name](data, work)


if __name__ == "__main__":
    main()
