"""`siftwell worker` and `siftwell scheduler`."""

import click

from siftwell.cli.terminal import log_as_service
from siftwell.scheduler.process import check_scheduler, run_scheduler
from siftwell.scheduler.schedules.runs import Runner
from siftwell.service import Service
from siftwell.worker.launcher import check_workers, run_workers
from siftwell.worker.pinning import plan_workers


def _parse_gpus(_context: click.Context, _option: object, text: str | None) -> list[int] | None:
    try:
        return None if text is None else [int(index) for index in text.split(",")]
    except ValueError:
        raise click.BadParameter("Give numbers with commas between them, such as 0,1.") from None


@click.command()
@click.option("--gpus", metavar="0,1", callback=_parse_gpus, help="Workers for these GPUs alone.")
@click.option("--cpus", metavar="N", type=click.IntRange(min=1), help="N workers of a core each.")
@click.option(
    "--check", is_flag=True, help="Start nothing; exit 0 if this host's workers are alive."
)
def worker(gpus: list[int] | None, cpus: int | None, check: bool) -> None:
    """Run and supervise one Celery worker per device: every GPU, or else every core."""
    with Service() as service:
        if check:
            click.echo(f"Workers alive on this host: {check_workers(service)}")
            return
        log_as_service(service.settings)
        run_workers(service, plan_workers(gpus, cpus))


@click.command()
@click.option("--check", is_flag=True, help="Start nothing; exit 0 if this host's one is alive.")
def scheduler(check: bool) -> None:
    """Run the schedules, rescue, webhook delivery and the drift check.

    Workers do the scoring. Several schedulers may run at once.
    """
    with Service() as service:
        if check:
            check_scheduler(service)
            click.echo("The scheduler is alive on this host.")
            return
        log_as_service(service.settings)
        run_scheduler(Runner(service))
