import shutil
from collections.abc import Sequence
from pathlib import Path

import click

from siftwell.cli.export import OUTPUT_HELP, write_job
from siftwell.cli.file_options import read_options
from siftwell.cli.job_options import device_option, model_option, source_option, threshold_option
from siftwell.cli.progress import counted, follow, require_done, summary
from siftwell.cli.terminal import notify, printable
from siftwell.errors import DeviceError, InputError, UnavailableError
from siftwell.files import ReadOptions, check_output, read_reviews
from siftwell.scheduler.control import get_job
from siftwell.scheduler.service import Service
from siftwell.scheduler.submit import JobRequest, submit_job
from siftwell.store.jobs import Job
from siftwell.store.results import DoubtfulReview, most_doubtful
from siftwell.store.status import Status
from siftwell.worker.local import score_locally

_DOUBTFUL_SHOWN = 5
_ID_WIDTH = 16


@click.command()
@click.argument("files", metavar="FILE...", nargs=-1)
@click.option("-o", "--output", metavar="OUT", help=OUTPUT_HELP)
@click.option("--resume", metavar="JOB", help="Finish an interrupted job instead of reading files.")
@source_option
@model_option
@threshold_option
@device_option
@read_options
def score(
    files: tuple[str, ...],
    output: str | None,
    resume: str | None,
    source: str | None,
    model: str | None,
    threshold: float | None,
    device: str | None,
    options: ReadOptions,
) -> None:
    """Score the reviews in FILE... in this process, and store them as a job.

    With no OUT, show the most doubtful reviews; `siftwell export` can write the results later.
    """
    request = JobRequest(model=model, threshold=threshold, source=source, local=True, device=device)
    if not files and resume is None:
        raise InputError("There is nothing to score. Give a FILE, or --resume JOB.")
    if resume is not None and (files or request != JobRequest(local=True, device=device)):
        raise InputError("A job keeps its reviews and options. Give --resume only -o or --device.")
    if output is not None:
        check_output(output)
        _refuse_to_overwrite(output, files)

    with Service() as service:
        if resume is None:
            tables = counted(read_reviews(files, options, notify), "Reading")
            job = submit_job(service, tables, request)
        else:
            job = get_job(service, resume)
        click.echo(summary(score_here(service, job, device)), err=output == "-")
        if output is None:
            _show_doubtful(service.database.fetch(most_doubtful, job, _DOUBTFUL_SHOWN))
            click.echo(f"\nAll results: siftwell export {job.id} -o results.csv")
        else:
            write_job(service, job.id, output)


def score_here(service: Service, job: Job, device: str | None) -> Status:
    resuming = f"To go on where it stopped: siftwell score --resume {job.id}"
    try:
        return require_done(follow(score_locally(service, job, device), job.total))
    except KeyboardInterrupt:
        raise click.ClickException(f"Interrupted. {resuming}") from None
    except (DeviceError, UnavailableError) as error:
        raise click.ClickException(printable(f"{error} {resuming}")) from None


def _refuse_to_overwrite(output: str, files: Sequence[str]) -> None:
    if output != "-" and Path(output).resolve() in (Path(file).resolve() for file in files):
        raise InputError(f"{output} is also an input, and would be lost. Write to another file.")


def _show_doubtful(reviews: Sequence[DoubtfulReview]) -> None:
    if not reviews:
        return
    rows = [("id", "label", "confidence", "text")] + [
        (printable(review.id, _ID_WIDTH), review.label, f"{review.confidence:.3f}", review.text)
        for review in reviews
    ]
    id_width, label_width = (max(len(row[column]) for row in rows) for column in (0, 1))
    width = shutil.get_terminal_size((100, 24)).columns
    click.echo("\nMost doubtful:")
    for review_id, label, confidence, text in rows:
        line = f"  {review_id:{id_width}}  {label:{label_width}}  {confidence:10}  {text}"
        click.echo(printable(line, width))
