"""The commands that make jobs, follow them and write their results."""

import json
import shutil
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import asdict
from functools import partial
from pathlib import Path

import click

from siftwell.cli.options import (
    device_option,
    job_argument,
    job_read_options,
    model_option,
    snapshot_option,
    source_option,
    threshold_option,
    wait_option,
)
from siftwell.cli.progress import counted, follow, require_done, shown, summary
from siftwell.cli.terminal import notify, printable
from siftwell.errors import DeviceError, InputError, NotFoundError, UnavailableError
from siftwell.files import ReadOptions, check_output, read_reviews, write_results
from siftwell.files.paths import expand, is_file
from siftwell.files.writing import write_slowly
from siftwell.scheduler.control import (
    cancel_job,
    get_job,
    job_status,
    recent_statuses,
    retry_job,
    watch_job,
)
from siftwell.scheduler.submit import JobRequest, submit_job
from siftwell.service import Service
from siftwell.store.jobs.jobs import Job
from siftwell.store.jobs.refusals import refusal_of_key, standing_refusals
from siftwell.store.jobs.results import (
    DoubtfulReview,
    most_doubtful,
    stream_as_scored,
    stream_results,
)
from siftwell.store.jobs.tables import Queue
from siftwell.store.sources.marks import has_erased_since
from siftwell.store.sources.reading import stream_current
from siftwell.worker.local import local_scorers, score_locally, scoring_early
from siftwell.worker.scorers import ScorerFor

_DOUBTFUL_SHOWN = 5
_ID_WIDTH = 16

OUTPUT_HELP = "A .parquet, .csv, .jsonl or .xlsx file, or - for stdout."


@click.command()
@click.argument("files", metavar="FILE...", nargs=-1)
@click.option("-o", "--output", metavar="OUT", help=OUTPUT_HELP)
@click.option("--resume", metavar="JOB", help="Finish an interrupted job instead of reading files.")
@source_option
@model_option
@threshold_option
@device_option
@snapshot_option
@job_read_options
def score(
    files: tuple[str, ...],
    output: str | None,
    resume: str | None,
    source: str | None,
    model: str | None,
    threshold: float | None,
    device: str | None,
    snapshot: bool,
    options: ReadOptions,
) -> None:
    """Score the reviews in FILE... in this process, and store them as a job.

    With no OUT, show the most doubtful reviews; `siftwell export` can write the results later.
    """
    request = JobRequest(
        model=model,
        threshold=threshold,
        source=source,
        snapshot=snapshot,
        local=True,
        device=device,
    )
    if not files and resume is None:
        raise InputError("There is nothing to score. Give a FILE, or --resume JOB.")
    if resume is not None and (files or request != JobRequest(local=True, device=device)):
        raise InputError("A job keeps its reviews and options. Give --resume only -o or --device.")
    if output is not None:
        check_output(output)
        _refuse_to_overwrite(output, files)

    with Service() as service:
        scorer_for = local_scorers(service, device)
        if resume is None:
            tables = counted(read_reviews(files, options, notify), "Reading")
            early = partial(scoring_early, service, scorer_for)
            job = submit_job(service, tables, request, scoring_early=early)
        else:
            job = get_job(service, resume)
        with _resumable(job), closing(_scoring(service, job, scorer_for, output == "-")) as steps:
            if output is not None and output != "-":
                _write_while_scoring(service, job, steps, output)
            deque(steps, maxlen=0)
        if output is None:
            _show_doubtful(service.database.fetch(most_doubtful, job, _DOUBTFUL_SHOWN))
            click.echo(f"\nAll results: siftwell export {job.id} -o results.csv")
        elif output == "-" or (
            job.kept_columns and service.database.fetch(has_erased_since, job.number)
        ):
            write_job(service, job.id, output)  # After an erasure, early pages may say too much.


def _scoring(
    service: Service, job: Job, scorer_for: ScorerFor, to_stderr: bool
) -> Generator[None, None, None]:
    """Pauses after each batch. It ends by printing the summary, or fails unless the job is done."""
    for status in shown(score_locally(service, job, scorer_for=scorer_for), job.total):
        if status.has_ended:
            require_done(status)
        yield
    click.echo(summary(status), err=to_stderr)


def _write_while_scoring(service: Service, job: Job, steps: Iterator[None], output: str) -> None:
    schema, pages = stream_as_scored(service.database, job, steps)
    try:
        write_slowly(pages, schema, output)
    except InputError:
        deque(steps, maxlen=0)  # The scores are stored all the same, for `export`.
        raise


@contextmanager
def _resumable(job: Job) -> Iterator[None]:
    resuming = f"To go on where it stopped: siftwell score --resume {job.id}"
    try:
        yield
    except KeyboardInterrupt:
        raise click.ClickException(f"Interrupted. {resuming}") from None
    except (DeviceError, UnavailableError) as error:
        raise click.ClickException(printable(f"{error} {resuming}")) from None


def _refuse_to_overwrite(output: str, files: Sequence[str]) -> None:
    if not is_file(output):
        return
    if Path(output).resolve() in (Path(file).resolve() for file in expand(files, lambda _: None)):
        raise InputError(f"{output} is also an input, and would be lost. Write to another file.")


def _show_doubtful(reviews: Sequence[DoubtfulReview]) -> None:
    if not reviews:
        return
    rows = [("id", "label", "confidence", "text")] + [
        (
            printable(review.id, _ID_WIDTH),
            review.label or "",
            f"{review.confidence:.3f}",
            review.text,
        )
        for review in reviews
    ]
    id_width, label_width = (max(len(row[column]) for row in rows) for column in (0, 1))
    width = shutil.get_terminal_size((100, 24)).columns
    click.echo("\nMost doubtful:")
    for review_id, label, confidence, text in rows:
        line = f"  {review_id:{id_width}}  {label:{label_width}}  {confidence:10}  {text}"
        click.echo(printable(line, width))


@click.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@click.option("--key", help="Submitting the same input with this key again gives the same job.")
@source_option
@wait_option
@model_option
@threshold_option
@snapshot_option
@job_read_options
def submit(
    files: tuple[str, ...],
    key: str | None,
    source: str | None,
    wait: bool,
    model: str | None,
    threshold: float | None,
    snapshot: bool,
    options: ReadOptions,
) -> None:
    """Queue the reviews in FILE... as one job for the workers, and print its id."""
    request = JobRequest(
        model=model, threshold=threshold, key=key, source=source, snapshot=snapshot
    )
    with Service() as service:
        tables = counted(read_reviews(files, options, notify), "Reading")
        job = submit_job(service, tables, request, lambda status: click.echo(status.id))
        if wait:
            notify(summary(require_done(follow(watch_job(service, job), job.total))))


_RECENT_JOBS = 20
_REFUSAL_SECONDS = 7 * 24 * 3600


@click.command()
@click.argument("name", metavar="[JOB]", required=False)
@click.option("--json", "as_json", is_flag=True, help="Print an object, or with no JOB a list.")
def status(name: str | None, as_json: bool) -> None:
    """Show the progress of JOB, an id or a key. With no JOB, show the latest jobs, newest first."""
    with Service() as service:
        if name is None:
            statuses = recent_statuses(service, _RECENT_JOBS)
            _show_refusals(service)
        else:
            statuses = [job_status(service, _job_or_refusal(service, name))]
    if as_json:
        objects = [asdict(each) for each in statuses]
        click.echo(json.dumps(objects if name is None else objects[0], indent=2))
    else:
        click.echo("\n".join(map(summary, statuses)) or "There are no jobs yet.")


def _job_or_refusal(service: Service, name: str) -> Job:
    try:
        return get_job(service, name)
    except NotFoundError:
        if refusal := service.database.fetch(refusal_of_key, name):
            raise NotFoundError(str(refusal)) from None
        raise


def _show_refusals(service: Service) -> None:
    for refusal in service.database.fetch(standing_refusals, _REFUSAL_SECONDS, _RECENT_JOBS):
        notify(str(refusal))


@click.command()
@click.argument("name", metavar="[JOB]", required=False)
@click.option("--source", metavar="NAME", help="Instead of a job: this source's current reviews.")
@click.option("-o", "--output", metavar="OUT", required=True, help=OUTPUT_HELP)
def export(name: str | None, source: str | None, output: str) -> None:
    """Write the results of JOB, which must have ended, in input order; or a source as it is now.

    `final_label` is a person's verdict where there is one, and else the model's label.
    """
    if (name is None) == (source is None):
        raise InputError("Say what to export: give either a JOB or --source NAME.")
    check_output(output)
    with Service() as service:
        if name is not None:
            write_job(service, name, output)
        elif source is not None:
            schema, pages = stream_current(service.database, source)
            write_results(counted(pages, "Writing"), schema, output)


def write_job(service: Service, name: str, output: str) -> None:
    job = get_job(service, name)
    schema, pages = stream_results(service.database, job)
    write_results(counted(pages, "Writing", job.total), schema, output)


@click.command()
@job_argument
def cancel(name: str) -> None:
    """Stop JOB. Its scored rows stay, and the rest get the error `cancelled`."""
    with Service() as service:
        job = get_job(service, name)
        cancel_job(service, job)
        click.echo(summary(job_status(service, job)))


@click.command()
@job_argument
@wait_option
@device_option
def retry(name: str, wait: bool, device: str | None) -> None:
    """Redo the rows of JOB that ended as `scoring_failed` or `cancelled`.

    A job made by `score` is scored here and now, on --device; any other goes to the workers.
    """
    with Service() as service:
        job = get_job(service, name)
        retry_job(service, job)
        if job.queue == Queue.LOCAL:
            with _resumable(job):
                require_done(follow(score_locally(service, job, device), job.total))
        elif wait:
            require_done(follow(watch_job(service, job), job.total))
        click.echo(summary(job_status(service, job)))
