"""`siftwell train`."""

import heapq
import zlib
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

import click

from siftwell.cli.labelled_files import cases_option, label_option, read_case_files, read_labelled
from siftwell.cli.options import read_options
from siftwell.cli.terminal import notify, printable
from siftwell.errors import InputError
from siftwell.files import ReadOptions, read_columns, text_column
from siftwell.files.paths import local_copy
from siftwell.models.examples import LabelledFile
from siftwell.models.training.presets import PRESETS, customise
from siftwell.registry.folders import new_folder
from siftwell.registry.lookup import existing_database, open_bundle
from siftwell.store.jobs.sampling import sample_texts

_ORDINARY_REVIEWS = 8_000

# Each heading of the help, by the option that opens it.
_HEADINGS = {
    "output": "Options",
    "validation": "Held-out rows and flags",
    "epochs": "Learning",
    "vectors": "Words",
    "cell": "The network",
    "text_column": "Reading files",
}


class _GroupedCommand(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        groups: dict[str, list[tuple[str, str]]] = {}
        heading = "Options"
        for parameter in self.get_params(ctx):
            heading = _HEADINGS.get(parameter.name or "", heading)
            if record := parameter.get_help_record(ctx):
                groups.setdefault("Options" if parameter.name == "help" else heading, []).append(
                    record
                )
        for heading, records in groups.items():
            with formatter.section(heading):
                formatter.write_dl(records)


@click.command(cls=_GroupedCommand)
@click.argument("files", nargs=-1, required=True)
@click.option("-o", "--output", required=True, metavar="FOLDER", help="The bundle's folder.")
@click.option("--from", "start", metavar="MODEL", help="Fine-tune this model, such as default.")
@click.option("--preset", type=click.Choice(list(PRESETS)), help="Default: bilstm.")
@label_option
@click.option("--labels", metavar="NAMES", default="", help="Your own classes, with commas.")
@click.option("--device", metavar="cpu|cuda", help="Default: a GPU if there is one.")
@click.option("--validation", multiple=True, metavar="FILE", help="Validate on this, not a split.")
@click.option(
    "--unlabelled",
    multiple=True,
    metavar="FILE",
    help="Ordinary reviews to calibrate a fine-tune on.  [default: for verdicts, the stored ones]",
)
@click.option("--validation-share", type=float, help="The share of rows to hold out.")
@click.option("--target-error", type=float, help="The most errors to accept among unflagged rows.")
@click.option("--false-positive-cost", type=float, help="Its cost, where a false negative's is 1.")
@cases_option
@click.option("--epochs", type=int, help="The most passes over the rows.")
@click.option("--patience", type=int, help="Stop after this many validations without a gain.")
@click.option("--learning-rate", type=float, help="At its highest, after the warm-up.")
@click.option("--dropout", type=float, help="The share of features hidden at each step.")
@click.option("--word-dropout", type=float, help="The share of words hidden at each step.")
@click.option("--crop", type=float, help="The share of rows read only in part in each epoch.")
@click.option("--adversarial", type=float, help="How far words are moved against the label.")
@click.option("--balance", type=float, help="0 weighs all rows alike, 1 all classes.")
@click.option("--seed", type=int, help="The same seed gives the same model.")
@click.option("--vectors", metavar="FILE", help="Start from a GloVe or word2vec text file.")
@click.option("--min-count", type=int, help="Rarer words are unknown.")
@click.option("--max-words", type=int, help="The largest vocabulary.")
@click.option("--tokens", metavar="words|characters|nltk", help="What a text is cut into.")
@click.option("--mark-negation", is_flag=True, default=None, help="Up to the end of the clause.")
@click.option("--drop-stop-words", is_flag=True, default=None, help='Never a negation or "but".')
@click.option("--cell", metavar="lstm|gru|rnn", help="The recurrent cell.")
@click.option("--layers", type=int, help="Of that cell.")
@click.option("--units", type=int, help="In each direction of each layer.")
@click.option("--embedding", type=int, help="The size of a word's vector.")
@click.option("--bidirectional/--one-way", default=None, help="Whether it also reads backwards.")
@click.option("--pooling", metavar="attention|last|max", help="How the words' states are joined.")
@click.option("--head", metavar="classes|ordinal|aspects", help="What it answers.")
@read_options
def train(
    files: tuple[str, ...],
    output: str,
    preset: str | None,
    start: str | None,
    vectors: str | None,
    validation: tuple[str, ...],
    unlabelled: tuple[str, ...],
    cases: tuple[str, ...],
    label_column: str | None,
    labels: str,
    device: str | None,
    options: ReadOptions,
    **changes: Any,
) -> None:
    """Train a model on labelled reviews. The same command resumes an interrupted run."""
    with (
        new_folder(output) as folder,
        local_copy(vectors) if vectors else nullcontext() as word_vectors,
    ):
        base = open_bundle(start) if start else None
        settings = customise(preset, changes, base.manifest if base else None)
        if unlabelled and not base:
            raise InputError(
                "--unlabelled is read by the model of --from. Add that, or leave it out."
            )
        extra_cases = read_case_files(cases)
        labelled = read_labelled(files, options, label_column)

        from siftwell.models.evaluation.lines import trained_model_lines
        from siftwell.models.scorer import Scorer
        from siftwell.models.training import run

        bundle, held_out = run.train(
            labelled,
            folder,
            settings,
            validation_files=read_labelled(validation, options, label_column) if validation else (),
            labels=[label for label in labels.split(",") if label.strip()],
            vectors=word_vectors,
            start=base,
            ordinary_texts=_ordinary_texts(labelled, unlabelled, options) if base else (),
            device=device,
            notify=notify,
        )
    click.echo(f"Saved model {bundle.hash} in {output}")
    lines = trained_model_lines(Scorer(bundle, device), held_out, extra_cases)
    click.echo("\n".join(map(printable, lines)))


def _ordinary_texts(
    labelled: Sequence[LabelledFile], paths: Sequence[str], options: ReadOptions
) -> list[str]:
    """A sample of the reviews in these files, or else of the stored ones that verdicts are on."""
    if paths:
        tables = read_columns(paths, [text_column(options)], options, notify)
        sample: list[str] = []
        for table in tables:
            texts = {*sample, *table["text"].drop_null().to_pylist()}
            sample = heapq.nsmallest(_ORDINARY_REVIEWS, texts, key=_lot)
        return sample
    verdicts = [file for file in labelled if file.holds_verdicts]
    if not verdicts:
        return []
    sources = {source for file in verdicts for source in file.column("source")}
    with existing_database() as database:
        return database.fetch(sample_texts, sources, _ORDINARY_REVIEWS) if database else []


def _lot(text: str) -> tuple[int, str]:
    return zlib.crc32(text.encode()), text
