"""`siftwell evaluate`."""

import json

import click

from siftwell.cli.labelled_files import cases_option, label_option, read_case_files, read_labelled
from siftwell.cli.options import device_option, model_option, read_options, threshold_option
from siftwell.cli.terminal import notify, printable
from siftwell.errors import InputError
from siftwell.files import ReadOptions, check_folder, whole_file
from siftwell.models.evaluation import run
from siftwell.models.evaluation.lines import evaluation_lines
from siftwell.models.evaluation.report import render_report
from siftwell.models.evaluation.suite import judges_sentiment
from siftwell.models.evaluation.tables import left_out_notes
from siftwell.registry.lookup import open_bundle
from siftwell.registry.naming import title_of


@click.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@model_option
@threshold_option
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object, of fractions.")
@click.option("-o", "--output", metavar="REPORT.html", help="Also write a report with charts.")
@click.option(
    "--baseline-train",
    multiple=True,
    metavar="FILE",
    help="Train the TF-IDF baseline on this.  [default: cross-validate it]",
)
@click.option("--no-baselines", is_flag=True, help="Skip the word-list and TF-IDF baselines.")
@cases_option
@label_option
@device_option
@read_options
def evaluate(
    files: tuple[str, ...],
    model: str | None,
    threshold: float | None,
    as_json: bool,
    output: str | None,
    baseline_train: tuple[str, ...],
    no_baselines: bool,
    cases: tuple[str, ...],
    label_column: str | None,
    device: str | None,
    options: ReadOptions,
) -> None:
    """Measure a model on the labelled reviews in FILE... Nothing is stored."""
    if baseline_train and no_baselines:
        raise InputError("--baseline-train has no use with --no-baselines. Leave one out.")
    if output:
        check_folder(output)
        if not output.lower().endswith((".html", ".htm")):
            raise InputError(f"{output} cannot hold the report. Name a file that ends in .html.")
    bundle = open_bundle(model)
    if cases and not judges_sentiment(bundle.manifest.task):
        raise InputError("The suite needs a model of negative and positive. Leave out --cases.")
    extra_cases = read_case_files(cases)
    labelled = read_labelled(files, options, label_column)
    training = read_labelled(baseline_train, options, label_column) if baseline_train else []
    if baseline_train and not training:
        raise InputError("--baseline-train has no rows. Give other rows, or leave it out.")

    # Imported here so that --help and bad input do not wait for torch.
    from siftwell.models.scorer import Scorer

    evaluation = run.evaluate(
        Scorer(bundle, device),
        labelled,
        title=title_of(bundle.hash, model),
        threshold=threshold,
        extra_cases=extra_cases,
        baselines=not no_baselines,
        baseline_files=training,
    )
    for note in left_out_notes(evaluation):
        notify(note)
    if as_json:
        click.echo(json.dumps(evaluation.as_json(), indent=2, allow_nan=False))
    else:
        click.echo("\n".join(map(printable, evaluation_lines(evaluation))))
    if output:
        with whole_file(output) as stream:
            # A file's name can hold bytes that are not UTF-8.
            stream.write(render_report(evaluation).encode(errors="replace"))
        notify(f"Wrote {output}")
